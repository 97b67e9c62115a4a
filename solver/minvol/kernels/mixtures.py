"""Mixtures of Gaussians seen through Gaussian noise, evaluated and fitted on a few knots.

A real part is a Gaussian about its mean. A complex part is a circular Gaussian about a ring with
the mean as its radius, which gives the modulus a Rice law.
"""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.jit import inlined, kernel
from minvol.kernels.tables import KNOTS_PER_OCTAVE

CENTRED = 6  # parts, of which the first is a spike
_INERTIA = 0.05  # in samples; no part dies
_RESOLVED = 2  # times the noise's variance: a narrower centred part would stand in for the spike
_OVERRELAXED = 1.7  # EM's step, stretched; below 2 it still converges (Salakhutdinov and Roweis)
_UNEARNED_VARIANCE = 0.1  # of a source's mean square: the least of a part that holds few samples
_NEGLIGIBLE = -20.0  # a log share
LOG_DENSITY, SCORE, SLOPE, SPIKE_SHARE = range(4)


@inlined
def _bessel(z: float) -> tuple[float, float]:
    """exp(-z) I0(z) and I1(z) / I0(z), to five digits."""
    if z > 9.0:
        u = 1.0 / (8.0 * z)
        first = 1.0 + u * (1.0 + u * (4.5 + u * 37.5))
        return first / np.sqrt(2 * np.pi * z), (1.0 - u * (3.0 + u * (7.5 + u * 52.5))) / first
    term, zeroth, first, order = 1.0, 1.0, 1.0, 0.0
    while term > 1e-7 * zeroth:
        order += 1.0
        term *= 0.25 * z * z / (order * order)
        zeroth += term
        first += term / (order + 1.0)
    return zeroth * np.exp(-z), 0.5 * z * first / zeroth


@inlined
def _exp(x: float) -> float:
    """For x <= 0, in a form that vectorises. It is good to 1e-7 near 0 and to 1e-5 further out."""
    u = max(x, _NEGLIGIBLE) / 64
    y = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120 + u * (1 / 720))))))
    y = (y * y) * (y * y)
    y = (y * y) * (y * y)
    return (y * y) * (y * y) if x > _NEGLIGIBLE else 0.0


@inlined
def _expect(
    x: Array, law: Array, noise: float, is_complex: bool, shares: Array, along: Array, out: Array
) -> None:
    """Each part's posterior share at each x, and x times its mean cosine with a ring's point.

    `law` is (3, parts). The log density is out[0] + log(out[1]).
    """
    top, total, exponent, m = out[0], out[1], 1.0 if is_complex else 0.5, len(x)
    top[:m], total[:m] = -1e300, 0.0
    for c in range(law.shape[1]):
        mean, precision, share = law[1, c], 1.0 / (law[2, c] + noise + 1e-300), shares[c]
        height = np.log(law[0, c] + 1e-300) + exponent * np.log(exponent * precision / np.pi)
        height, precision = (height, exponent * precision) if law[0, c] > 0 else (-1e300, 0.0)
        for i in range(m):
            share[i] = height - (x[i] - mean) ** 2 * precision
            top[i] = max(top[i], share[i])
    for c in range(law.shape[1]):
        share, projected = shares[c], along[c]
        for i in range(m):
            share[i], projected[i] = _exp(share[i] - top[i]), x[i]
        if is_complex and law[1, c] > 0:
            for i in range(m):
                if share[i] > 0:
                    ring, cosine = _bessel(2 * x[i] * law[1, c] / (law[2, c] + noise + 1e-300))
                    share[i], projected[i] = share[i] * ring, x[i] * cosine
        for i in range(m):
            total[i] += share[i]
    for i in range(m):
        out[2, i] = 1.0 / total[i]
    for c in range(law.shape[1]):
        for i in range(m):
            shares[c, i] *= out[2, i]


@inlined
def _maximise(
    x: Array,
    counts: Array,
    shares: Array,
    along: Array,
    law: Array,
    noise: float,
    gap: float,
    earning: float,
) -> None:
    """A step of EM on `law`, in place. `gap` is that between the knots at zero."""
    power, samples, total = 0.0, counts.sum(), 0.0
    for c in range(law.shape[1]):
        power += law[0, c] * (law[1, c] ** 2 + law[2, c])
    for c in range(law.shape[1]):
        count = first = second = 0.0
        for i in range(len(x)):
            held = counts[i] * shares[c, i]
            count += held
            first += held * along[c, i]
            second += held * x[i] ** 2
        weight, old = law[0, c], law[2, c] + noise + 1e-300
        mean = (first + _INERTIA * law[1, c]) / (count + _INERTIA) if c >= CENTRED else 0.0
        scatter = max(second - 2 * mean * first + count * mean**2, 0.0)
        width, share = (scatter + _INERTIA * old) / (count + _INERTIA), (count + _INERTIA) / samples
        width *= min(max(width / old, 0.5), 2.0) ** (_OVERRELAXED - 1)
        share *= min(max(share / (weight + 1e-300), 0.5), 2.0) ** (_OVERRELAXED - 1)
        earned = _UNEARNED_VARIANCE * power * np.exp(-((count / earning) ** 1.5))
        least = max(earned, (abs(mean) / KNOTS_PER_OCTAVE + gap) ** 2) - noise
        least = max(earned + 1e-26, _RESOLVED * noise) if c < CENTRED else max(least, 0.0)
        law[0, c], law[1, c] = share if weight > 0 else 0.0, mean
        law[2, c] = max(width - noise, least) if c else 0.0
        total += law[0, c]
    for c in range(law.shape[1]):
        law[0, c] /= total


@kernel
def fit_mixtures(
    knots: Array,
    counts: Array,
    mixtures: Array,
    noise: Array,
    is_complex: bool,
    steps: int,
    earning: float,
) -> tuple[Array, Array]:
    """k mixtures, (3, k, c), after `steps` of EM on histograms of source plus noise, and tables.

    The tables, (4, k, knots), are filled where there is a count: the log density, the score
    -d log p / dr, its slope, and the share of part 0. A narrow part must hold `earning` samples.
    """
    _, k, size = mixtures.shape
    fitted, tables = np.empty((3, k, size)), np.zeros((4, k, knots.shape[1]))
    shares, along = np.empty((size, knots.shape[1])), np.empty((size, knots.shape[1]))
    out = np.empty((5, knots.shape[1]))
    for j in range(k):
        seen, law = np.flatnonzero(counts[j] > 0), mixtures[:, j].copy()
        x, held = knots[j][seen], counts[j][seen]
        gap = knots[j, 1 if is_complex else knots.shape[1] // 2 + 1]
        for step in range(steps + 1):
            _expect(x, law, noise[j], is_complex, shares, along, out)
            if step < steps:
                _maximise(x, held, shares, along, law, noise[j], gap, earning)
        score, slope = out[3], out[4]
        score[:], slope[:] = 0.0, 0.0
        for c in range(size):
            mean, precision = law[1, c], 1.0 / (law[2, c] + noise[j] + 1e-300) if law[0, c] else 0.0
            for i in range(len(x)):
                cosine = along[c, i] / x[i] if x[i] else 0.0 if is_complex else 1.0
                distance = (x[i] - mean) ** 2 + 2 * mean * (x[i] - along[c, i])
                score[i] += shares[c, i] * (x[i] - mean * cosine) * precision
                slope[i] += shares[c, i] * precision * (1.0 - distance * precision)
        for i, knot in enumerate(seen):
            tables[LOG_DENSITY, j, knot] = out[0, i] + np.log(out[1, i])
            tables[SCORE, j, knot], tables[SLOPE, j, knot] = score[i], slope[i] + score[i] ** 2
            tables[SPIKE_SHARE, j, knot] = shares[0, i]
        for row in range(3):
            for c in range(size):
                fitted[row, j, c] = law[row, c]
    return fitted, tables
