"""Can a source be told from its mixtures with another, or with Gaussian noise?

Agreement between refits is not enough: a lone Gaussian source reproduces, and among few sources
chance agreement is common. Two rows cannot be told apart if their joint law is elliptical, as with
Gaussian or heavy-tailed noise, a shared envelope, or a sine and its cosine. Once whitened, such a
pair points in every direction alike at every radius. Independent sources that are not Gaussian
prefer the axes or the diagonals (Comon, 1994), which shows in the harmonics of that direction.
"""

from collections.abc import Callable

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.stable.dependence import spectra
from minvol.kernels.linalg import squared, unit_rows
from minvol.models.gaussianity import is_gaussian

PARTNERS = 2  # each source is tested against those whose loudness follows its own most closely
_SIGNIFICANT = 3.8  # a z-score. Each pair gets a dozen looks
_LEAST_HARMONIC = 0.04  # however many samples there are
_RINGS = 4.0 ** -np.arange(5)  # the shares of the loudest samples that are looked at
_FEWEST = 12  # samples in a ring
_FIRST_LOOK = 1024  # samples, which settle most pairs
_BLOCKS = 16
_TILE, _IN_TILES = 64, 3.3  # cells, and a t-score
_SLACK = 0.02
_BATCH_ENTRIES = 1 << 15
_TINY = 1e-18


def judge_shapes(Y: Array, is_hopeful: Array, in_cells: bool) -> tuple[Array, Array]:
    """Which rows of Y, (k, m), are not Gaussian, and which pairs, (k, k), cannot be told apart.

    Only the hopeful rows get partners. With `in_cells`, what differs over time and frequency
    differs too, as Gaussian rhythms do.
    """
    (k, m), inflation = Y.shape, serial_inflation(Y)
    is_shaped, even = ~is_gaussian(Y, _SLACK, inflation), _standardised(Y)
    logs = np.log(np.abs(even[:, :: m // (4 * _FIRST_LOOK) + 1]) + 1e-3)
    steps = sorted({max(1, m // _FIRST_LOOK), 1}, reverse=True)
    looks: list[tuple[Callable[[Array, Array, Array], Array], Array]]
    looks = [(_differ, _in_blocks(even[:, ::step]).reshape(k, -1)) for step in steps]
    if in_cells and (cells := spectra(even)).shape[2] >= _BLOCKS:
        is_shaped |= ~is_gaussian(cells.swapaxes(0, 1).reshape(k, -1), _SLACK, 2)
        cells /= np.abs(cells).mean(axis=(1, 2), keepdims=True) + _TINY  # each frequency counts
        cells = _scaled(_in_blocks(cells).transpose(1, 2, 0, 3).reshape(k, -1))
        logs = np.log(np.abs(cells) + 1e-3)
        looks.insert(0, (_differ_in_tiles, cells))
    logs = unit_rows(logs - logs.mean(axis=1, keepdims=True) + _TINY)
    partners = np.argsort(np.eye(k) * 2 - np.abs(logs @ logs.T), axis=1)[:, : min(PARTNERS, k - 1)]
    alike = np.zeros((k, k), bool)
    np.put_along_axis(alike, partners, (is_shaped & is_hopeful)[:, None], axis=1)
    alike |= alike.T
    for test, rows in looks:
        pairs, batch = np.argwhere(np.triu(alike)), _BATCH_ENTRIES // rows.shape[1] + 1
        for start in range(0, len(pairs), batch):
            i, j = pairs[start : start + batch].T
            most = np.maximum(inflation[i], inflation[j])
            alike[i, j] = alike[j, i] = ~test(rows[i], rows[j], most)
    return is_shaped, alike


def _differ_in_tiles(first: Array, second: Array, _: Array) -> Array:
    """Whether a pair's shares of a tile's power vary more than those of its sum and difference."""
    u, v = _scaled(first + second), _scaled(first - second)
    width = len(first.T) // _BLOCKS
    starts = np.arange(0, width, tile := min(_TILE, width // 4))[: width // tile]
    A, B, U, V = (
        np.add.reduceat(squared(part).reshape(-1, _BLOCKS, width), starts, axis=2)
        for part in ((u + v) * 0.5**0.5, (u - v) * 0.5**0.5, u, v)
    )
    shares = (np.stack([A - B, U - V]) / (A + B + _TINY)).reshape(2, len(A), -1, 2, len(starts))
    shares -= shares.mean(axis=(2, 4), keepdims=True)  # the blocks alternate between two fits
    excess = (shares[0] ** 2 - shares[1] ** 2).mean(axis=3).reshape(len(A), -1)
    return np.asarray(excess.mean(axis=1) > _IN_TILES * excess.std(axis=1, ddof=1) / _BLOCKS**0.5)


def _differ(first: Array, second: Array, inflation: Array) -> Array:
    """For each pair of rows, whether it is separated and not elliptical."""
    u, v = _scaled(first + second), _scaled(first - second)
    a, b = (u + v) * 0.5**0.5, (u - v) * 0.5**0.5
    powers = [squared(part) for part in (a, b, u, v)]
    radii, m = powers[0] + powers[1] + _TINY, first.shape[1]
    A, B, U, V = (power / radii for power in powers)
    harmonics = [U - V, 4 * (U * V - A * B)]  # sin 2 t and cos 4 t, for a real pair at the angle t
    if first.dtype.kind != "c":  # cos 3 t and sin 3 t show skew
        harmonics += [a * (A - 3 * B) / np.sqrt(radii), b * (3 * A - B) / np.sqrt(radii)]
    counts = np.unique(np.maximum(_RINGS * m, _FEWEST).astype(int))
    inside = radii[:, None, :] >= np.sort(radii, axis=1)[:, m - counts, None]

    weights = _in_blocks(inside).swapaxes(1, 2).astype(np.float32)
    sums = weights @ _in_blocks(np.stack(harmonics, axis=1)).transpose(0, 2, 3, 1)
    sizes, totals = counts[:, None], sums.sum(axis=1)  # (pair, ring, harmonic)
    # Each harmonic has a variance of 1/2 at most. Either allowance for correlation is safe.
    by_blocks = sums.var(axis=1, ddof=1) * _BLOCKS * 2
    variances = np.clip(by_blocks, sizes / 2, inflation[:, None, None] * sizes / 2)
    needed = np.maximum(_SIGNIFICANT * np.sqrt(variances), _LEAST_HARMONIC * sizes)
    # Whitening noise that the two share turns their loud samples off the axes. This undoes that.
    totals[:, :, 1] += totals[:, :, 0] ** 2 / counts
    # Mixtures of flat or discrete sources are not elliptical, but one is loud where the
    # other is quiet.
    own, turned = _loudness_link(first, second), _loudness_link(u, v)
    is_mixed = -own > np.abs(turned) + 3 * np.sqrt(inflation / m)
    return np.asarray((np.abs(totals) > needed)[:, :, 1:].any(axis=(1, 2)) & ~is_mixed)


def _in_blocks(Y: Array) -> Array:
    return Y[..., : Y.shape[-1] // _BLOCKS * _BLOCKS].reshape(*Y.shape[:-1], _BLOCKS, -1)


def _loudness_link(first: Array, second: Array) -> Array:
    a, b = (np.abs(rows) for rows in (first, second))
    a, b = (unit_rows(rows - rows.mean(axis=1, keepdims=True) + _TINY) for rows in (a, b))
    return np.asarray(np.vecdot(a, b))


def _standardised(Y: Array) -> Array:
    """About a centre that neither heavy tails nor two levels upset, with the major axis real."""
    probe = Y[:, :: Y.shape[1] // _FIRST_LOOK + 1]
    for part, unit in [(probe.real, 1), (probe.imag, 1j)][: Y.itemsize // 4]:
        ordered, tail = np.sort(part, axis=1), part.shape[1] // 4
        Y = Y - unit * ordered[:, tail:-tail].mean(axis=1, keepdims=True)
    if Y.dtype.kind == "c":
        Y = Y * np.exp(-0.5j * np.angle((np.sign(Y) ** 2).mean(axis=1, keepdims=True)))
    return _scaled(Y)


def _scaled(Y: Array) -> Array:
    """By a measure of size that neither heavy tails nor many zeros upset."""
    return np.asarray(Y / (np.sqrt(np.abs(Y)).mean(axis=1, keepdims=True) ** 2 + _TINY))


def serial_inflation(Y: Array) -> Array:
    """How many neighbouring samples are worth one, for a statistic of the third order or above."""
    from scipy import fft  # not at start-up, since exact data has no use for it

    Y = Y[:, : 4 * _FIRST_LOOK] - Y.mean(axis=1, keepdims=True)
    lags = np.abs(fft.ifft(squared(fft.fft(Y / (np.abs(Y).max(axis=1, keepdims=True) + _TINY)))))
    lags /= lags[:, :1] + _TINY
    return np.asarray(np.maximum(1, np.vecdot(lags, lags * lags)))
