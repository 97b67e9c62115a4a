"""Non-negative problems with a known answer. Each gives the atoms A and the amounts S."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import linear_sum_assignment


def degrees(A_true, A):
    """The mean angle between paired atoms. A wrong sign counts."""
    cosines = (A_true / np.linalg.norm(A_true, axis=0)).T @ (A / np.linalg.norm(A, axis=0))
    paired = cosines[linear_sum_assignment(cosines, maximize=True)]
    return float(np.degrees(np.arccos(paired.clip(-1, 1))).mean())


def with_noise(X, snr_db, rng):
    return X + np.sqrt(np.mean(X**2)) * 10 ** (-snr_db / 20) * rng.standard_normal(X.shape)


def bands(d, k, rng, baseline=0.0):
    """Smooth spectra, of three bands each."""
    heights, centres, widths = (
        rng.uniform(*ends, (k, 3)) for ends in ((0.3, 1), (0, 1), (0.05, 0.2))
    )
    offsets = (np.linspace(0, 1, d)[:, None, None] - centres) / widths
    return baseline + (heights * np.exp(-(offsets**2) / 2)).sum(axis=2)


def shares(k, n, rng, concentration=1.0, largest=1.0):
    """Amounts that sum to one, without the samples that are purer than `largest`."""
    S = rng.dirichlet(np.full(k, concentration), n).T
    return S[:, S.max(axis=0) <= largest]


def peaks(k, n, rng, apart=2.0):
    """Elution profiles, whose centres lie so many standard deviations apart."""
    width = n / (8 + apart * (k - 1))
    offsets = np.arange(n) - n / 2 - apart * width * (np.arange(k)[:, None] - (k - 1) / 2)
    widths = width * rng.uniform(0.85, 1.15, (k, 1))
    return rng.uniform(0.4, 1, (k, 1)) * np.exp(-((offsets / widths) ** 2) / 2)


def patches(k, side, rng, sharpness=3.0):
    """A scene's materials, which blend at their borders, under uneven light."""
    fields = gaussian_filter(rng.standard_normal((k, side, side)), (0, 2.5, 2.5)).reshape(k, -1)
    S = np.exp(sharpness * fields / fields.std())
    return S / S.sum(axis=0) * rng.lognormal(0, 0.2, side**2)


def varying(A, S, share, rng):
    """A S, where each material's spectrum varies smoothly from sample to sample by this share."""
    changes = (bands(len(A), 5, rng) @ rng.standard_normal((5, S.shape[1])) for _ in S)
    parts = zip(A.T, S, changes, strict=True)
    return sum(np.outer(a, s) * (1 + share * change / change.std()) for a, s, change in parts)


def expression(k, n, rng):
    """Tissues' genes. Most are alike in all, and one in a hundred marks each tissue."""
    S = rng.lognormal(0, 1.3, n) * rng.lognormal(0, 1, (k, n)) ** rng.uniform(0, 1.2, n)
    markers = np.arange(k * (n // 100))
    S[:, markers] *= 3 * np.eye(k)[:, markers % k] + 0.02
    return S[:, rng.permutation(n)]
