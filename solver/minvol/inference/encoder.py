"""A model's sources in noisy samples, in X's units: what `encode` and `denoise` are made of."""

import numpy as np

from minvol.arrays import Array
from minvol.inference.by_sample import sources_by_sample
from minvol.inference.decoder import Decoder
from minvol.inference.mixture import Mixtures
from minvol.inference.pursuit import exact_codes
from minvol.kernels.linalg import adjoint, row_norms, squared

_LEAST_NOISE = 1e-6  # of a channel's signal; the covariances square it
_GUESSING_NOISE = 0.01  # what the guess at an exact code allows for
_SETTLED = 0.02
_DAMPING = 0.8
# At a given gain: weights, means and variances. Without its faint part it fails at low noise.
_SPARSE_LAW = np.array([[0.6, 0.33, 0.05, 0.02], [0, 0, 0, 0], [0, 0.1, 3, 41]])
_UNLIKELY = 0.03  # a gain with less than this chance is not tried on a sample
# The directions in which a sample may be decoded again. In 2 it fails on speech; above, it is slow.
_BY_SAMPLE = range(3, 33)
_UNEXPLAINED = 2  # times the power of the noise
_BLOCK_ENTRIES = 1 << 16


class Encoder:
    """For atoms (d, k), their `Model.density` and `gains`, and each channel's noise."""

    def __init__(self, A: Array, density: Array, noise: Array, gains: Array | None = None) -> None:
        laws = Mixtures.of(density)
        self._sizes = np.sqrt(laws.power)
        A = A * self._sizes
        peaks = np.abs(A).max(axis=1) + 1e-300  # squares of the user's units may not fit float64
        self._is_exact = not noise.any()
        least = _GUESSING_NOISE if self._is_exact else _LEAST_NOISE
        noise = np.maximum(noise, least * peaks * row_norms(A / peaks[:, None])) + 1e-300
        # With the noise made white, only the span of the atoms says anything of the sources.
        span, ratios, atoms = np.linalg.svd(A / noise[:, None], full_matrices=False)
        seen = ratios > 1e-9 * ratios[0]
        self._atoms, self._project = atoms[seen], adjoint(span[:, seen] / ratios[seen]) / noise
        self._noise, self._laws = ratios[seen] ** -2, laws.scaled(1 / self._sizes)
        self._rounding = max(np.sqrt(self._laws.parts[2, :, 0].max()), 1e-11)
        self._gains = None if self._is_exact else gains
        self._decoders: dict[float | None, Decoder] = {}

    def sources(self, centred: Array, sparse: bool) -> Array:
        """The posterior means, (k, n), of the sources in the samples X - b.

        If `sparse`, a source that is more likely inactive is 0, and any other is its mean given
        that it is active.
        """
        k, n = len(self._sizes), centred.shape[1]
        S, width = np.empty((k, n), self._project.dtype), _BLOCK_ENTRIES // k + 1
        for start in range(0, n, width):
            at = slice(start, start + width)
            Z = self._project @ centred[:, at]
            if self._gains is not None and not sparse:
                S[:, at] = self._means_over_gains(Z, *self._gains) * self._sizes[:, None]
                continue
            means, inactive = self._decoder(None).sources(Z)
            if self._is_exact:
                means = exact_codes(self._atoms, Z, means, self._rounding)
            else:
                if (
                    len(Z) < k
                    and len(Z) in _BY_SAMPLE
                    and (again := self._missed(Z, means, inactive)).any()
                ):
                    means[:, again], inactive[:, again] = sources_by_sample(
                        self._atoms, self._noise, self._laws, Z[:, again]
                    )
                means = _codes(means, inactive) if sparse else means
            S[:, at] = means * self._sizes[:, None]
        return S

    def _missed(self, Z: Array, means: Array, inactive: Array) -> Array:
        """Which samples' codes leave more than noise, or are too dense for that to tell."""
        codes = _codes(means, inactive)
        left = (squared(Z - self._atoms @ codes) / self._noise[:, None]).mean(axis=0)
        return np.asarray((left > _UNEXPLAINED) | (2 * np.count_nonzero(codes, axis=0) > len(Z)))

    def _means_over_gains(self, Z: Array, gains: Array, chances: Array) -> Array:
        """Averaged over each sample's gain, whose chances are judged as if it were Gaussian."""
        variances = gains[:, None] ** 2 + self._noise
        misfit = np.log(variances).sum(axis=1, keepdims=True) + (1 / variances) @ squared(Z)
        logs = np.log(chances)[:, None] - misfit * (1 if Z.dtype.kind == "c" else 0.5)
        weights = np.exp(logs - logs.max(axis=0))
        weights *= weights > _UNLIKELY * weights.sum(axis=0)
        means = np.zeros((len(self._sizes), Z.shape[1]), Z.dtype)
        for gain, shares in zip(gains, weights / weights.sum(axis=0), strict=True):
            if (likely := shares > 0).any():
                means[:, likely] += shares[likely] * self._decoder(gain).sources(Z[:, likely])[0]
        return means

    def _decoder(self, gain: float | None) -> Decoder:
        """For the learned laws, or for the sparse law at this gain."""
        if gain not in self._decoders:
            laws, k = self._laws, len(self._sizes)
            if gain is not None:
                laws = Mixtures(np.repeat(_SPARSE_LAW[:, None], k, axis=1)).scaled(np.full(k, gain))
            self._decoders[gain] = Decoder(
                self._atoms, np.diag(self._noise), laws, self._atoms.dtype, _SETTLED, _DAMPING
            )
        return self._decoders[gain]


def _codes(means: Array, inactive: Array) -> Array:
    return np.where(inactive > 0.5, 0, means / np.maximum(1 - inactive, 0.5))
