"""Whether a population of loud samples came through A, told from where they point."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, squared, unit_rows
from minvol.screening.gauge import Gauge, lengths

_BACKGROUND = 2  # usual lengths: what the other sources add to a loud sample
_BLUR = 0.1  # radians
_NOT_GAUSSIAN = 1.15  # times a Gaussian's ratio of the ninth decile to the median, in modulus
_MIXED = 0.3  # a correlation between channels
_GAP = 10  # between the powers of the last source's direction and the next


def are_sources(gauge: Gauge, numbers: Array, calm: Array, rank: int) -> bool:
    """Most of a source's loud samples lie on its line, and those of a few in a few dimensions.

    Glitches point anywhere, or else all one way, for which the `calm` samples leave no room.
    """
    loud, _ = gauge.read(numbers[:: len(numbers) // min(256 + 8 * rank, 1024) + 1])
    views = loud / gauge.usual_size, gauge.whitener @ loud / gauge.usual_length
    is_on = np.logical_and(*(_is_near(squared(adjoint(Y / lengths(Y)) @ Y), Y) for Y in views))
    if is_on.mean(axis=1).max() > 0.8:
        spread = np.median(lengths(views[0] - views[0][:, [is_on.sum(axis=1).argmax()]]))
        is_repeat = spread < _BACKGROUND * (np.mean(np.diff(numbers) > 1) > 0.5) + 1e-9
        return not is_repeat and _has_room(loud, calm, rank)
    is_left = np.ones(loud.shape[1], bool)
    for _ in range(rank):
        if (counts := np.count_nonzero(is_on[:, is_left], axis=1)).max() < 2:
            break
        is_left &= ~is_on[counts.argmax()]
    alike = np.abs((rows := unit_rows(calm + 1e-100)) @ adjoint(rows) - np.eye(len(calm)))
    if alike.max(axis=1).mean() > _MIXED:  # then a source would reach more than one sensor
        is_left |= np.abs(loud).max(axis=0) > 0.97 * lengths(loud)
    span = np.linalg.svd(loud / lengths(loud), full_matrices=False)[0][:, : min(loud.shape) // 2]
    is_within = _is_near(squared(adjoint(span) @ views[0]).sum(axis=0), views[0])
    return bool(is_left.mean() < 0.5 or is_within.mean() > 0.9)


def _is_near(along: Array, Y: Array) -> Array:
    """Whether each sample of Y is near a line or a span, given its power along it."""
    sizes = lengths(Y)
    return np.asarray(sizes**2 - along < (_BACKGROUND + _BLUR * sizes) ** 2)


def _has_room(loud: Array, calm: Array, rank: int) -> bool:
    """For a source on this line: the calm samples have fewer than `rank`, and only noise there."""
    line = np.linalg.svd(loud, full_matrices=False)[0][:, 0].conj()
    kept = calm = calm - calm.mean(axis=1, keepdims=True)
    for _ in range(3):  # the source's own faint samples are trimmed away
        values, vectors = np.linalg.eigh(kept @ adjoint(kept))
        if values[0] < 1e-9 * values[-1]:
            return True
        moduli = np.abs(line @ vectors / values @ adjoint(vectors) @ calm)
        kept = calm[:, moduli < np.quantile(moduli, 0.97)]
    if rank < len(values) and values[-rank] > _GAP * values[-rank - 1]:
        return False
    gaussian = 1.82 if calm.dtype.kind == "c" else 2.44
    return bool(np.quantile(moduli, 0.9) < _NOT_GAUSSIAN * gaussian * np.median(moduli))
