"""Samples that a fit does not describe: another reference, or an electrode that came loose."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.kernels.linalg import adjoint, squared

_FEWEST = 100  # samples
_PROBE = 1024
_MOST_CHANNELS = 1024  # more are no electrodes
_CANCELLED, _PRESENT = 1e-3, 3e-2  # the power of a sum of channels, over the sum of their powers
_WINDOW = 2048
_WORSE = 1.3  # times a channel's power
_LOOSE = 9  # times the power of what the other channels cannot predict of one
_FIX = "Give it the fit's reference, or factorize it anew."


def check_reference(
    samples: Array, A: Array, W: Array, noise: Array, names: Sequence[str]
) -> Array:
    """Refuse a reference that makes channels cancel in X and not in the fit, or the reverse.

    Returns which channels are, or may be, flat without the fit expecting it.
    """
    probe = samples[:, :: samples.shape[1] // _PROBE + 1]
    if probe.shape[1] < _FEWEST or len(A) > _MOST_CHANNELS:
        return np.ones(len(A), bool)
    is_flat = (probe == probe[:, :1]).all(axis=1)  # whole numbers in a range, as in EDF, miss 0
    is_positive = probe.dtype.kind != "c" and probe.min() >= 0
    probe = probe - probe.mean(axis=1, keepdims=True)
    unit = np.abs(probe).max() + 1e-300
    # What the channels would be if their sources, as strong as they are here, were independent.
    atoms = A / unit * np.sqrt(squared(W @ probe).mean(axis=1))
    seen, meant = (
        (M @ adjoint(M)).real + 1e-100 * np.eye(len(A))
        for M in (probe / unit / np.sqrt(probe.shape[1]), atoms)
    )
    common, expected = seen.sum() / seen.trace(), meant.sum() / meant.trace()
    if common < _CANCELLED and expected > _PRESENT and not is_positive:
        raise InputError(f"X has an average reference, which the fit had not. {_FIX}", "X")
    if (
        expected < _CANCELLED
        and common > _PRESENT
        and seen.sum() > 10 * squared(noise / unit).sum()
    ):
        raise InputError(f"The fit had an average reference, which X has not. {_FIX}", "X")
    pairs, meant_pairs = (
        1 + 2 * M / np.add.outer(M.diagonal(), M.diagonal()) for M in (seen, meant)
    )
    if len(linked := np.argwhere((pairs < _CANCELLED / 10) & (meant_pairs > 10 * _PRESENT))):
        first, second = (names[channel] for channel in linked[0])
        raise InputError(
            f"X has the mean of channels {first} and {second} as its reference, which the fit had "
            f"not. {_FIX}",
            "X",
        )
    return np.asarray(is_flat & (meant.diagonal() > _CANCELLED * np.median(meant.diagonal())))


def refuse_flat_channel(name: str) -> InputError:
    return InputError(
        f"Channel {name} is flat in X, and was not in the fit: it is X's reference, or dead. "
        f"{_FIX}",
        "X",
    )


def mend(centred: Array, after: Array, atoms: Array, noise: Array) -> tuple[Array, set[int]]:
    """The samples with their loose channels, which are also returned, as the others predict them.

    Only where `after`, which is what the fit made of them, is louder in some other channel:
    taking out what is there cannot do that. `atoms` are those of sources of variance 1.
    """
    (d, m), mended, found = centred.shape, centred, set[int]()
    if m < _FEWEST or d > _MOST_CHANNELS:
        return mended, found
    scale = np.abs(atoms).max(axis=1, keepdims=True) + noise[:, None] + 1e-300
    precision = None
    for start, stop in pairwise(np.linspace(0, m, m // _WINDOW + 2, dtype=int)):
        before, later = (_power(M[:, start:stop], scale) for M in (centred, after))
        if not (is_worse := later > _WORSE * before + 1e-12).any():
            continue
        if precision is None:
            covariance = (atoms / scale) @ adjoint(atoms / scale)
            precision = np.linalg.inv(covariance + np.diag(squared(noise / scale[:, 0]) + 1e-6))
        window = centred[:, start:stop] / scale
        loose = _loose(window @ adjoint(window) / window.shape[1], precision)
        if loose and np.delete(is_worse, loose).any():
            mended = mended.astype(after.dtype, copy=mended is centred)
            excess = np.linalg.solve(precision[np.ix_(loose, loose)], precision[loose] @ window)
            mended[loose, start:stop] -= excess * scale[loose]
            found.update(loose)
    return mended, found


def _power(samples: Array, scale: Array) -> Array:
    scaled = samples * (1 / scale)
    return np.asarray(np.vecdot(scaled, scaled).real / samples.shape[1])


def _loose(covariance: Array, precision: Array) -> list[int]:
    """The channels that stray far from what the others predict, while those agree."""
    d, worst, count = len(precision), list[int](), 0
    while len(worst) < max(1, d // 3):
        weighted = precision @ covariance
        strays = np.vecdot(precision, weighted).real / np.maximum(precision.diagonal().real, 1e-9)
        strays[worst] = 0
        worst.append(i := int(strays.argmax()))
        rest = (weighted.trace().real - strays[i]) / (d - len(worst))
        count = len(worst) if strays[i] > _LOOSE * max(rest, 1) else count
        precision = precision - np.outer(precision[:, i], precision[i]) / precision[i, i]
    return worst[:count]
