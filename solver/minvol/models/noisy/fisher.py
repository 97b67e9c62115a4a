"""The likelihood's gradient, and the Fisher information that scales it to a Newton step.

Plain EM freezes at low noise, since the sources that it holds fixed pin A. Scoring does not. The
information for A is taken from second moments alone: a step D costs EE D SS + Q D^H Q, with Q the
expected E S^H. In the canonical coordinates of E and S that falls into 2 x 2 blocks, which
without noise are those of Picard (Ablin, Cardoso and Gramfort, 2018).
"""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate, Moments
from minvol.kernels.linalg import (
    adjoint,
    column_dots,
    column_norms,
    gaussian,
    inverse,
    inverse_cholesky,
    squared,
)

_MOST_COUPLING = 0.9  # it is 1 for two Gaussian sources, whose rotation costs nothing
_NOISE_PRIOR = 0.25  # the precision of a channel's log variance about the mean of all channels'
_NOISE_RIDGE = 0.05
_NOISE_STRETCH = 1.5  # the sites follow the noise, so the true information is less
_LONGEST_STEP = 0.33  # of an atom, whose length is near 1
_LONGEST_NOISE_STEP = 1.2  # of a log variance


class Fisher:
    """At one estimate. A vector of parameters is A, b if learned, then the log noise variances."""

    def __init__(self, at: Estimate, moments: Moments, samples: int) -> None:
        self._at, columns = at, slice(at.k + at.has_offset)
        self._shape = (len(at.A), columns.stop)
        expected, SS = moments.expected[:, columns], moments.SS[columns, columns].copy()
        if at.laws:  # an atom whose source these samples miss has no reason to move
            SS[range(at.k), range(at.k)] = np.maximum(SS.diagonal()[: at.k].real, at.laws.power / 4)
        # A law that is wider than its samples, as a discrete source's is, bends more than EE shows.
        left, right = _inverse_root(moments.K), _inverse_root(SS)
        ratios, basis = np.linalg.eigh(left @ moments.EE @ adjoint(left))
        left = adjoint(basis / np.sqrt(np.maximum(ratios, 1))) @ left
        U, correlations, Vh = np.linalg.svd(left @ expected @ adjoint(right))
        self._left, self._right = adjoint(U) @ left, adjoint(Vh @ right)
        self._coupling = np.minimum(np.outer(correlations, correlations), _MOST_COUPLING)
        # An atom's own scale belongs to its law, so gradients and steps are kept clear of it.
        duals = moments.K @ at.A
        self._duals = duals / column_dots(at.A, duals).real
        slope = _without(moments.ES[:, columns] - expected, self._duals, at.A)
        self.gradient, self._noise_inverse = slope.ravel(), np.zeros((0, 0))
        if at.noise and at.noise.is_learned:
            T, logs = at.noise.loadings * np.sqrt(at.noise.variances), np.log(at.noise.variances)
            seen, prior = adjoint(T) @ moments.K @ T, _NOISE_PRIOR / samples
            excess = column_dots(T, moments.EE @ T).real - seen.diagonal().real
            self.gradient = np.append(self.gradient, excess / 2 - prior * (logs - logs.mean()))
            information = squared(seen) / 2
            information += np.diag(_NOISE_RIDGE * information.diagonal() + prior)
            self._noise_inverse = _NOISE_STRETCH * inverse(information)

    def solve(self, gradient: Array) -> Array:
        """The inverse information times this vector."""
        slope, rest = self._split(gradient)
        step = self._left @ _without(slope, self._duals, self._at.A) @ self._right
        coupling = self._coupling
        paired = step[: len(coupling), : len(coupling)]
        paired[:] = (paired - coupling * adjoint(paired)) / (1 - coupling**2)
        step = _without(adjoint(self._left) @ step @ adjoint(self._right), self._at.A, self._duals)
        return np.append(step, self._noise_inverse @ rest)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, r, k): Gaussian errors of A, with one sample's inverse information."""
        steps, coupling = gaussian(rng, (count, *self._shape), self._left), self._coupling
        paired = steps[:, : len(coupling), : len(coupling)]
        even, odd = (paired + adjoint(paired)) / 2, (paired - adjoint(paired)) / 2
        paired[:] = even / np.sqrt(1 + coupling) + odd / np.sqrt(1 - coupling)
        steps = (adjoint(self._left) @ steps @ adjoint(self._right))[:, :, : self._at.k]
        return np.asarray(steps - self._at.A * column_dots(self._duals, steps)[:, None])

    def bounded(self, step: Array) -> Array:
        """The step, shortened to where the information can be believed."""
        atoms, logs = self._split(step)
        atoms = atoms / max(1, column_norms(atoms).max() / _LONGEST_STEP)
        return np.append(atoms, np.clip(logs, -_LONGEST_NOISE_STEP, _LONGEST_NOISE_STEP))

    def moved(self, step: Array) -> Estimate:
        at, (atoms, logs) = self._at, self._split(step)
        noise = at.noise
        if noise and len(logs):
            noise = replace(noise, variances=noise.variances * np.exp(logs)).bounded()
        b = at.b + atoms[:, -1] if at.has_offset else at.b
        return replace(at, A=at.A + atoms[:, : at.k], b=b, noise=noise)

    def _split(self, vector: Array) -> tuple[Array, Array]:
        size = self._shape[0] * self._shape[1]
        return vector[:size].reshape(self._shape), vector[size:].real


def _without(columns: Array, along: Array, measured_by: Array) -> Array:
    """The first k columns less their part along `along`, as `measured_by` sees it."""
    columns, k = columns.copy(), along.shape[1]
    columns[:, :k] -= along * column_dots(measured_by, columns[:, :k])
    return columns


def _inverse_root(gram: Array) -> Array:
    """An L with L gram L^H = I. A direction that the samples miss is given a little weight."""
    scales = np.sqrt(np.abs(gram.diagonal().real) + 1e-300)
    even = gram / np.outer(scales, scales)
    try:
        return np.asarray(inverse_cholesky(even) / scales)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(even)
        return np.asarray(adjoint(vectors / np.sqrt(np.abs(values) + 1e-12)) / scales)
