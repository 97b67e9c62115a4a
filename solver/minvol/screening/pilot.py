"""Rough fits on which no sample has much influence, to tell loud junk from loud signal."""

import numpy as np

from minvol.arrays import Array
from minvol.exact.solve import refit
from minvol.kernels.linalg import adjoint, row_norms, unit_rows
from minvol.progress import ProgressScope
from minvol.screening.gauge import FAR, Gauge, lengths, usual_sizes

_LEAK = 0.06  # of a sample's loudest component: what a rough fit may spill into each other one
_LEAK_IN_CHANNELS = 0.2  # the same, by what each adds to the channels. A weak one adds little
_NOT_GAUSSIAN = 0.06  # the mean modulus falls short of a Gaussian's by this share of the spread
_ONE_LINE = 0.8  # of the power of their directions
_MOST_FITTED = 1024
_BLOCK_ENTRIES = 1 << 20


def unexplained(gauge: Gauge, numbers: Array, level: float, rank: int) -> Array:
    """Which of these samples, whose remoteness is above `level`, no source accounts for.

    They get a say in the atoms, since they may be all that a rare source has to show. But one more
    line is no source if the other samples already show `rank` sparse ones.
    """
    calm = gauge.probe[:, gauge.remoteness(gauge.probe) <= level]
    loud, _ = gauge.read(numbers[:: len(numbers) // _MOST_FITTED + 1])
    others = calm[:, :: max(1, calm.shape[1] // max(loud.shape[1], 8 * len(gauge.whitener)))]
    W = _unmixing(gauge, np.hstack([loud, others]))
    found = _broad_or_alone(gauge, W, numbers, len(W), fewest=3)
    directions = unit_rows((gauge.whitener @ loud).T)
    if found.any() or np.linalg.norm(directions, 2) ** 2 < _ONE_LINE * len(directions):
        return found
    calm = calm[:, :: max(1, calm.shape[1] // max(_MOST_FITTED, 16 * len(calm)))]
    W = _unmixing(gauge, calm)
    gaussian = np.sqrt(np.pi / 4 if calm.dtype.kind == "c" else 2 / np.pi)
    is_full = np.sum(np.abs(W @ calm).mean(axis=1) < gaussian - _NOT_GAUSSIAN) >= rank
    return _broad_or_alone(gauge, W, numbers, rank, fewest=1) if is_full else found


def _unmixing(gauge: Gauge, scaled: Array) -> Array:
    """A W for the scaled channels, from these samples, shortened. It gives them a spread of 1."""
    white, longest = gauge.whitener @ scaled, FAR * gauge.usual_length
    white *= longest / np.maximum(lengths(white), longest)
    values, vectors = np.linalg.eigh(white @ adjoint(white))
    W = adjoint(vectors[:, values > 1e-8 * values[-1]])
    if 1 < len(W) < white.shape[1]:
        W = refit(W @ white, np.random.default_rng(0), ProgressScope(), zero_below=0.0) @ W
    return np.asarray(W / row_norms(W @ white)[:, None] * np.sqrt(white.shape[1]) @ gauge.whitener)


def _broad_or_alone(gauge: Gauge, W: Array, numbers: Array, k: int, fewest: int) -> Array:
    """Which samples are loud in over k / 2 components, or in one that leads fewer than `fewest`.

    None are, unless they are many beyond the coincidences of independent sources.
    """
    moduli = np.abs(W @ gauge.probe)
    usual = np.maximum(usual_sizes(moduli), 1e-3 * moduli.mean())[:, None]
    atoms = lengths(np.linalg.pinv(W))[:, None]

    def judged(Y: Array) -> Array:
        """Each sample's loudest component, or -1 if most are loud; and its length."""
        heard = atoms * Y
        leak = np.minimum(_LEAK * Y.max(axis=0), _LEAK_IN_CHANNELS * heard.max(axis=0) / atoms)
        is_loud = Y - leak > 2 * usual
        is_broad = 2 * np.count_nonzero(is_loud, axis=0) > k
        return np.array([np.where(is_broad, -1, Y.argmax(axis=0)), lengths(Y)])

    parts = np.array_split(numbers, len(numbers) * gauge.X.shape[0] // _BLOCK_ENTRIES + 1)
    rows, sizes = np.hstack([judged(np.abs(W @ gauge.read(part)[0])) for part in parts])
    # Copies of one sample count once: a source varies in size.
    distinct = np.unique(np.array([rows, sizes], np.float32), axis=1)[0].astype(int)
    found = (rows < 0) | (np.bincount(distinct + 1)[rows.astype(int) + 1] < fewest)
    rows, shuffled = judged(np.random.default_rng(0).permuted(moduli, axis=1))
    by_chance = np.mean((rows < 0) & (shuffled >= sizes.min())) * gauge.X.shape[1]
    return np.asarray(found & (found.sum() > by_chance + 0.4 * len(numbers)))
