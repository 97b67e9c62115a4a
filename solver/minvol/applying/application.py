"""One pass over new samples, which gives the fit's own part of them to a function."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from minvol.applying.baseline import FEWEST, drift_of, level_of, without_drift
from minvol.applying.misfit import check_reference, mend, refuse_flat_channel
from minvol.applying.pieces import Piece
from minvol.arrays import Array


@dataclass(frozen=True, eq=False)
class Application:
    """A `Model`'s fields, with the noise of the new samples and the channels' names as words."""

    A: Array
    W: Array | None
    b: Array
    noise: Array
    density: Array | None
    cutoff: float | None
    names: list[str]

    def centred(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Array, Array | None]]:
        """Each piece as the fit would have seen it, less b, and any drift that it has lost."""
        A, W, level = self.A, self.W, np.zeros((len(self.A), 1))
        is_flat = np.ones(len(A), bool)
        for piece in pieces:
            samples, centred = piece.samples, piece.samples - self.b[:, None]
            # Amounts of spectra have a true zero, and need not be independent.
            is_plain = W is None or self._are_amounts(samples)
            if W is not None and not is_plain:
                is_flat &= check_reference(samples, A, W, self.noise, self.names)
            if self.cutoff and samples.shape[1] >= FEWEST:
                yield piece, centred - (drift := drift_of(centred, self.cutoff)), drift
                continue
            if not piece.own.start:
                level = np.zeros((len(A), 1))
                if not is_plain or self.cutoff is not None:
                    unmixer = np.linalg.pinv(A) if W is None else W
                    level = level_of(centred, A, unmixer, self.density, self.cutoff is not None)
            yield piece, centred - level if level.any() else centred, None
        if is_flat.any() and not is_flat.all():
            raise refuse_flat_channel(self.names[is_flat.argmax()])

    def less(
        self,
        part: Callable[[Array, Array | None], Array],
        pieces: Iterable[Piece],
        notes: list[str],
        on_taken: Callable[[Array], None] = lambda _: None,
    ) -> Iterator[Array]:
        """The samples less `part` of what `centred` gives, taken without any loose channel."""
        loose = set[int]()
        for piece, centred, drift in self.centred(pieces):
            taken = part(centred, drift)
            if self.W is not None and not self._are_amounts(piece.samples):
                mended, found = mend(centred, centred - taken, self._atoms(centred), self.noise)
                if found and not self._is_exact(centred):
                    taken, loose = part(mended, drift), loose | found
            on_taken(taken[:, piece.own])
            yield piece.samples[:, piece.own] - taken[:, piece.own]
        notes += [
            f"Channel {self.names[channel]} strays from the others, as a loose electrode does. "
            "There the components were told without it."
            for channel in sorted(loose)
        ]

    def with_whole_events(self, centred: Array, drift: Array | None) -> Array:
        """The samples with what the high-pass took from the sources, which blurred their zeros."""
        if drift is None or self.W is None or not self.cutoff:
            return centred
        S = self.W @ centred
        return np.asarray(centred + self.A @ (without_drift(S, self.W @ drift, self.cutoff) - S))

    def _are_amounts(self, samples: Array) -> bool:
        is_real = self.A.dtype.kind != "c" and samples.dtype.kind != "c"
        if not is_real or self.b.any() or self.cutoff is not None:
            return False
        return bool(min(M.min() + 0.1 * M.max() for M in (self.A, samples[:, ::16])) >= 0)

    def _atoms(self, centred: Array) -> Array:
        """For sources of mean square 1. Without laws, all that is known is that they are alike."""
        if self.density is None:
            return self.A * float(np.median(np.abs(self._sources(centred)).mean(axis=1)) / 10)
        weights, means, variances = np.hsplit(self.density, 3)
        return np.asarray(self.A * np.sqrt((weights * (means**2 + variances)).sum(axis=1)))

    def _is_exact(self, centred: Array) -> bool:
        sizes = np.abs(self._sources(centred))
        sizes = sizes[:, sizes.any(axis=0)]
        return bool(np.mean(sizes < 1e-6 * sizes.max(axis=0)) > 0.05)

    def _sources(self, centred: Array) -> Array:
        assert self.W is not None
        return np.asarray(self.W @ centred[:, :: centred.shape[1] // 512 + 1])
