"""Samples that lack the fit's sensor noise, from which `denoise` would take the signal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from minvol.applying.pieces import Piece
from minvol.arrays import Array
from minvol.errors import InputError

_FEWEST = 100  # samples
_PROBE = 1024
_WEAKEST = 0.3  # of the noise, which the strongest channel must reach
_UNLIKELY, _MOST = 4, 0.25  # times the noise, and the share of entries that may exceed that


@dataclass
class NoiseCheck:
    """A tally over the whole of X, so that no quiet or troubled part of it decides."""

    noise: Array  # the fit's; all 0 where there is nothing to check
    is_of_x: bool  # rather than replaced by the user's
    _samples: int = 0
    _strongest: float = 0.0
    _unlikely: float = 0.0

    def watched(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """The same pieces, and then a refusal if they, or what was `taken`, were unlike the fit."""
        for piece in pieces:
            self._samples += piece.own.stop - piece.own.start
            spread = self._relative(piece.samples).std(axis=1).max(initial=0)
            self._strongest = max(self._strongest, spread)
            yield piece
        if self._samples < _FEWEST:
            return
        if 0 < self._strongest < _WEAKEST:
            raise InputError(
                f"X is {1 / self._strongest:,.0f} times weaker than the fit's sensor noise, as "
                "when it has other units. Give it the fit's, or factorize it anew.",
                "X",
            )
        if self.is_of_x and self._unlikely > _MOST * self._samples:
            raise InputError(
                "What the fit cannot explain of X is far more than its sensor noise: X has other "
                "units, other channels or sources, or new drift. Factorize it anew or, if it only "
                "has more noise, give noise.",
                "X",
            )

    def taken(self, noise: Array) -> None:
        """Count what was taken from some samples as their noise."""
        if (sizes := np.abs(self._relative(noise))).size:
            self._unlikely += noise.shape[1] * float(np.mean(sizes > _UNLIKELY))

    def _relative(self, samples: Array) -> Array:
        is_noisy = self.noise > 0.1 * np.median(self.noise)
        probe = samples[:, :: samples.shape[1] // _PROBE + 1]
        return np.asarray(probe[is_noisy] / self.noise[is_noisy, None])
