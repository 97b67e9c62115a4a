"""Can a source be told from its mixtures with another, or with Gaussian noise?

Agreement between refits is not enough: a lone Gaussian source reproduces, and among few sources
chance agreement is common. Two rows cannot be told apart if their joint law is elliptical, as with
Gaussian or heavy-tailed noise, a shared envelope, or a sine and its cosine. Once whitened, such a
pair points in every direction alike at every radius. Independent sources that are not Gaussian
prefer the axes or the diagonals (Comon, 1994), which shows in the harmonics of that direction.
"""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import gaussian, single, squared

PARTNERS = 2  # each source is tested against those whose loudness follows its own most closely
_SIGNIFICANT = 3.8  # a z-score. Each pair gets a dozen looks
_LEAST_HARMONIC = 0.04  # however many samples there are
_RINGS = 4.0 ** -np.arange(5)  # the shares of the loudest samples that are looked at
_FEWEST = 12  # samples in a ring
_BLOCKS = 16
_TINY = 1e-18


def judge_shapes(Y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Which rows of Y, (k, m), are not Gaussian, and which pairs, (k, k), cannot be told apart."""
    k, m = Y.shape
    Y = _standardised(single(Y[:, : m - m % _BLOCKS]))
    logs = np.log(np.abs(Y) + 1e-3)
    logs -= logs.mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.vecdot(logs, logs)) + _TINY
    closeness = np.abs(logs @ logs.T) / np.outer(sizes, sizes) - np.eye(k) * 2
    partners = np.argsort(-closeness, axis=1)[:, : min(PARTNERS, k - 1)]
    inflation, noise = _serial_inflation(Y), single(gaussian(rng, (1, Y.shape[1]), Y))
    is_shaped, alike = np.zeros(k, bool), np.zeros((k, k), bool)
    for j, others in enumerate(partners):
        # Complex noise may be anything from circular to real, so it takes the row's proportions.
        like = noise.real * Y[j].real.std()
        like = like + 1j * noise.imag * Y[j].imag.std() if Y.dtype.kind == "c" else like
        most = np.maximum(inflation[j], np.append(1, inflation[others]))
        differs, is_mixed = _test_pairs(Y[j], np.vstack([_scaled(like), Y[others]]), most)
        is_shaped[j], alike[j, others] = differs[0], ~differs[1:] | is_mixed[1:]
    return is_shaped, alike


def _test_pairs(row: Array, others: Array, inflation: Array) -> tuple[Array, Array]:
    """For each of `others`: whether the pair is not elliptical, and whether it is unseparated."""
    u, v = _scaled(row + others), _scaled(row - others)
    a, b = (u + v) * 0.5**0.5, (u - v) * 0.5**0.5
    powers = [squared(part) for part in (a, b, u, v)]
    radii, m = powers[0] + powers[1] + _TINY, len(row)
    A, B, U, V = (power / radii for power in powers)
    harmonics = [U - V, 4 * (U * V - A * B)]  # sin 2 t and cos 4 t, for a real pair at the angle t
    if row.dtype.kind != "c":  # cos 3 t and sin 3 t show skew
        harmonics += [a * (A - 3 * B) / np.sqrt(radii), b * (3 * A - B) / np.sqrt(radii)]
    counts = np.unique(np.maximum(_RINGS * m, min(_FEWEST, m)).astype(int))
    inside = radii[:, None, :] >= np.sort(radii, axis=1)[:, m - counts, None]

    def in_blocks(rows: Array) -> Array:
        return rows.reshape(*rows.shape[:2], _BLOCKS, -1).swapaxes(1, 2)

    weights = in_blocks(inside).astype(np.float32)
    sums = weights @ in_blocks(np.stack(harmonics, axis=1)).mT  # (pair, block, ring, harmonic)
    sizes = weights.sum(axis=(1, 3))[:, :, None]
    # Each harmonic has a variance of 1/2 at most. Either allowance for correlation is safe.
    by_blocks = sums.var(axis=1, ddof=1) * _BLOCKS * 2
    variances = np.clip(by_blocks, sizes / 2, inflation[:, None, None] * sizes / 2)
    needed = np.maximum(_SIGNIFICANT * np.sqrt(variances), _LEAST_HARMONIC * sizes)
    # Mixtures of flat or discrete sources are not elliptical, but one is loud where the
    # other is quiet.
    own, turned = _loudness_link(row[None], others), _loudness_link(u, v)
    is_mixed = -own > np.abs(turned) + 3 * np.sqrt(inflation / m)
    totals = sums.sum(axis=1)
    # Whitening noise that the two share turns their loud samples off the axes. This undoes that.
    totals[:, :, 1] += totals[:, :, 0] ** 2 / sizes[:, :, 0]
    return (np.abs(totals) > needed)[:, :, 1:].any(axis=(1, 2)), is_mixed


def _loudness_link(first: Array, second: Array) -> Array:
    """The correlation between the moduli of two rows."""
    a, b = np.abs(first), np.abs(second)
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    return np.asarray(np.vecdot(a, b) / (np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)) + _TINY))


def _standardised(Y: Array) -> Array:
    """About each row's median, at a common scale, and with its major axis real."""
    parts = [np.median(part, axis=1, keepdims=True) for part in (Y.real, Y.imag)[: Y.itemsize // 4]]
    if Y.dtype.kind != "c":
        return _scaled(Y - parts[0])
    Y = Y - (parts[0] + 1j * parts[1])
    return _scaled(Y * np.exp(-0.5j * np.angle((np.sign(Y) ** 2).mean(axis=1, keepdims=True))))


def _scaled(Y: Array) -> Array:
    """By a measure of size that neither heavy tails nor many zeros upset."""
    return np.asarray(Y / (np.sqrt(np.abs(Y)).mean(axis=1, keepdims=True) ** 2 + _TINY))


def _serial_inflation(Y: Array) -> Array:
    """How many neighbouring samples are worth one, for a statistic of the third order or above."""
    Y = Y - Y.mean(axis=1, keepdims=True)
    fft = np.fft
    forward, back = (fft.fft, fft.ifft) if Y.dtype.kind == "c" else (fft.rfft, fft.irfft)
    correlations = np.abs(
        back(squared(forward(Y / (np.abs(Y).max(axis=1, keepdims=True) + _TINY))))
    )
    return np.asarray(
        np.maximum(1, ((correlations / (correlations[:, :1] + _TINY)) ** 3).sum(axis=1))
    )
