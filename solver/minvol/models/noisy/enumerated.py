"""The exact posterior of a few sources: a sum over every choice of one part from each law.

This is Attias's independent factor analysis (1999). Expectation propagation underrates atoms that
are closer than the noise blurs them, by up to 0.7 nats a sample, and so cannot judge those.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate, Moments
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import adjoint, column_dots
from minvol.model import Model
from minvol.models.noisy.posterior import Posterior, Sites

PARTS = {2: 6, 3: 4, 4: 3, 5: 3}  # of each law, for so many sources
# Weights, means and variances. The first is the spike, and fewer parts are the first of these.
_FIRST_LAW = np.array(
    [[1, 0.5, 0.5, 0.1, 0.2, 0.01], [0, 0.9, -0.9, 0, 0, 0], [0, 0.4, 1.2, 5, 0.1, 30]]
)
_LEAST_NOISE = 1e-6  # in any white direction, or rounding could pass for likelihood
_NARROWEST = 2e-3  # of a source's power
_BLOCK = 400  # samples, whose chances stay in the cache
_STRETCH = 1.2  # on the laws' steps
_INERTIA = 0.05  # in samples; no part dies


class Enumerated(Posterior):
    """Given its parts a sample is Gaussian, so every sum over samples is one of second moments."""

    @cached_property
    def _products(self) -> list[Array]:
        """Of each pair of entries of a sample with a last entry of 1, in blocks."""
        Z = np.vstack([self.Z, np.ones(self.samples)])
        first, second = np.triu_indices(len(Z))
        blocks = np.array_split(Z, self.samples // _BLOCK + 1, axis=1)
        return [block[first] * block[second].conj() for block in blocks]

    def evaluate(self, at: Estimate, sites: Sites | None) -> tuple[Estimate, Moments, Sites | None]:
        assert at.noise is not None
        A, (r, k), half = at.A, at.A.shape, 1.0 if at.A.dtype.kind == "c" else 0.5
        laws = at.laws or _first_laws(A)
        picks = np.flatnonzero(laws.parts[0, 0])[np.indices([PARTS[k]] * k).reshape(k, -1).T]
        weights, means, variances = laws.parts[:, np.arange(k), picks]
        spread = A * variances[:, None]
        K = np.linalg.inv(spread @ adjoint(A) + at.noise.covariance + _LEAST_NOISE * np.eye(r))

        # For each choice, these map a sample with a last entry of 1 to z - mean, to E and to S.
        centred = np.eye(r, r + 1) - (means @ A.T + at.b)[:, :, None] * np.eye(r + 1)[r]
        E = K @ centred
        S = np.zeros((len(K), k + 1, r + 1), A.dtype)
        S[:, :k], S[:, k, r] = adjoint(spread) @ E, 1
        S[:, :k, r] += means
        forms = -half * (adjoint(centred) @ E).conj()
        forms[:, r, r] += np.log(weights).sum(axis=1) + half * np.linalg.slogdet(K)[1]
        likelihood, C = self._shared_out(forms)

        shares, EC, KA = C[:, r, r].real, E @ C, K @ A
        EE, seen = EC @ adjoint(E), column_dots(A, KA).real
        held, pull = np.broadcast_to(shares[:, None], seen.shape), (EC[:, :, r] @ A.conj()).real
        terms = [held, pull * (half < 1), held * seen, column_dots(A, EE @ A).real, held * seen**2]
        sums = np.einsum("tqj,qjc->tjc", terms, np.eye(laws.parts.shape[2])[picks])
        moments = Moments(
            likelihood=likelihood + half * r,
            ES=(EC @ adjoint(S)).sum(axis=0),
            expected=np.tensordot(shares, KA * variances[:, None], 1) @ np.eye(k, k + 1),
            EE=EE.sum(axis=0),
            SS=(S @ C @ adjoint(S)).sum(axis=0),
            K=np.tensordot(shares, K, 1),
            negentropy=np.zeros(k),
            tau=np.zeros(k),
        )
        return replace(at, laws=_scored(laws, sums, _INERTIA / self.samples)), moments, None

    def _shared_out(self, forms: Array) -> tuple[float, Array]:
        """The mean log of the sum of these forms' exponentials, and each one's share of Z Z^H."""
        pairs = np.triu_indices(forms.shape[1])
        packed = forms[:, *pairs] * (1 + (pairs[0] < pairs[1]))
        total, sums = 0.0, np.zeros_like(packed)
        for products in self._products:
            logs = (packed @ products).real
            chances = np.subtract(logs, top := logs.max(axis=0), out=logs).astype(np.float32)
            np.exp(np.maximum(chances, -40, out=chances), out=chances)
            totals = chances.sum(axis=0)
            total += np.sum(top + np.log(totals))
            sums += chances.astype(float) @ (products / totals).T
        moments = np.empty_like(forms)
        moments[:, *pairs[::-1]], moments[:, *pairs] = sums.conj(), sums
        return float(total / self.samples), moments / self.samples


def posterior_of(model: Model) -> type[Posterior]:
    """The one that fitted this model with noise, as the parts of its laws show."""
    assert model.density is not None
    used = Mixtures.of(model.density).parts[0] > 0
    is_exact = len(used) in PARTS and np.array_equal(used, _first_laws(model.A).parts[0] > 0)
    return Enumerated if is_exact else Posterior


def _first_laws(A: Array) -> Mixtures:
    k = A.shape[1]
    return Mixtures.like(_FIRST_LAW[:, : PARTS[k]], k, A.dtype.kind == "c")


def _scored(laws: Mixtures, sums: Array, inertia: float) -> Mixtures:
    """After a step of Fisher scoring on each part by itself.

    `sums` is (5, k, c): each part's share of the samples, the slope and information of its mean,
    and, for its variance, the squared slopes and the information.
    """
    (weights, means, variances), (held, pull, seen, power, bend) = laws.parts, sums
    held = (held + inertia) * (weights > 0)
    held *= np.clip(held / (weights + 1e-300), 0.5, 2) ** 0.7
    moved = variances + _STRETCH * (power - seen) / (bend + 1e-3 * inertia)
    moved = np.clip(moved, variances / 2, 2 * variances).clip(_NARROWEST * laws.power[:, None])
    means = means + _STRETCH * pull / (seen + inertia)
    parts = np.array([held / held.sum(axis=1, keepdims=True), means, moved])
    parts[1:, :, 0] = 0
    return Mixtures(parts)
