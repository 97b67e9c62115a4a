"""What a stretch's sources ride on: a level of its own, or drift under a cut-off."""

import numpy as np

from minvol.arrays import Array

FEWEST = 32  # samples that tell anything of a baseline
_PROBE = 2048
_AMPLE = 200
_OUT_OF_REACH = 10  # times the size of a law's widest part
_UNUSUAL = 0.4  # the share of entries that are above the usual size
_EVENT, _GLITCH = 2.0, 100.0  # times that size
_ROUNDS = 12


def level_of(centred: Array, A: Array, W: Array, density: Array | None, is_due: bool) -> Array:
    """The level, (d, 1), of these samples of X - b. Unless one `is_due`, 0 if they show none.

    A level takes most sources away from their zero for good, or one further than it ever went.
    """
    samples = centred[:, :: centred.shape[1] // _PROBE + 1]
    S, m = W @ samples, samples.shape[1]
    low, high = _quantiles(S, 0.1)
    gaps = np.abs(_nearest(low, high, 0 * low))
    away = gaps > 1e-6 * np.abs(S).mean()
    is_far = False
    if density is not None:
        weights, means, variances = np.hsplit(density, 3)
        reach = np.sqrt(means**2 + variances).max(axis=1, keepdims=True)
        is_far = bool(np.any(gaps > _OUT_OF_REACH * reach))
        usual = (weights * means).sum(axis=1, keepdims=True) * (A.dtype.kind != "c")
        away &= _nearest(low, high, usual + 0 * low) != usual
    if not ((is_far and m > 4) or (is_due and m >= FEWEST) or (m >= _AMPLE and away.mean() > 0.3)):
        return np.zeros((len(A), 1))
    # Halfway between the quartiles is a sparse source's zero, and a binary one's centre.
    return np.asarray((A @ sum(_quantiles(S, 0.25)) + sum(_quantiles(samples - A @ S, 0.25))) / 2)


def drift_of(samples: Array, cutoff: float) -> Array:
    """What the fit's high-pass takes from these channels, but that no glitch rings in it."""
    rough = _running_median(samples, cutoff)
    return _lowpassed(rough + _damped(samples - rough, _GLITCH), cutoff)


def without_drift(fast: Array, drift: Array, cutoff: float) -> Array:
    """Sources from their two parts, with the slow part of their events: half a blink is under 1 Hz.

    Their drift is found again as what they do between events, by iterative reweighting.
    """
    whole, drift = fast + drift, drift + _running_median(fast, cutoff)
    before = drift
    for step in range(_ROUNDS):
        ahead = drift + step / (step + 3) * (drift - before)  # Nesterov's momentum
        before, drift = drift, _lowpassed(ahead + _damped(whole - ahead, _EVENT), cutoff)
    return np.asarray(whole - drift)


def _lowpassed(samples: Array, cutoff: float) -> Array:
    """The complement of `Highpassed`, with each row mirrored about its trend."""
    from scipy.fft import dct, idct, next_fast_len  # not at start-up: most fits have no drift

    m = samples.shape[1]
    time = np.linspace(-1, 1, m)
    trend = np.outer(samples @ time / (time @ time), time)
    length = next_fast_len(m, real=True)
    if length > m:  # far enough that the new end is not felt
        length = next_fast_len(m + min(m, int(2 / cutoff)), real=True)
    spectra = dct(np.pad(samples - trend, ((0, 0), (0, length - m)), "symmetric"))
    ratios = np.tan(np.pi / 2 * np.arange(length) / length) / np.tan(np.pi * cutoff)
    return np.asarray(trend + idct(spectra / (1 + ratios**8))[:, :m])


def _running_median(rows: Array, cutoff: float) -> Array:
    """Straight lines between the medians of periods of the cut-off."""
    m = rows.shape[1]
    count = max(1, min(int(m * cutoff), m // 16))
    length = m // count
    periods = rows[:, : count * length].reshape(len(rows) * count, length)[:, :: length // 64 + 1]
    medians, centres = sum(_quantiles(periods, 0.5)) / 2, (np.arange(count) + 0.5) * length
    return np.array([np.interp(np.arange(m), centres, y) for y in np.reshape(medians, (-1, count))])


def _damped(rest: Array, times_usual: float) -> Array:
    """The further an entry is beyond that many times its row's usual size, the less of it."""
    sizes = np.abs(rest)
    usual = _quantiles(sizes[:, :: sizes.shape[1] // _PROBE + 1], _UNUSUAL)[1]
    limit = times_usual * usual + 1e-300
    return np.asarray(rest * (limit / np.maximum(sizes, limit)) ** 2)


def _quantiles(rows: Array, share: float) -> tuple[Array, Array]:
    """This far from either end, each (rows, 1), of the real and of the imaginary parts."""
    at = int(share * rows.shape[1])
    ordered = np.sort(rows.real)
    ordered = ordered + 1j * np.sort(rows.imag) if rows.dtype.kind == "c" else ordered
    return ordered[:, [at]], ordered[:, [-1 - at]]


def _nearest(low: Array, high: Array, value: Array) -> Array:
    """The point of each range that is nearest to `value`."""
    real = np.clip(value.real, low.real, high.real)
    return np.asarray(real + 1j * np.clip(value.imag, low.imag, high.imag))
