"""Forty seconds of the tutorial's EEG."""

from functools import cache

import edfio
import numpy as np

from examples.practice_eeg import PLACES, RATE, practice_eeg

NAMES = list(PLACES)


@cache
def parts(seed=0):
    """The recording without its blinks, and the blinks, in microvolts."""
    return tuple(part[:, : 40 * RATE] for part in practice_eeg(seed))


def write_edf(path, X, names=NAMES):
    path.parent.mkdir(exist_ok=True)
    rows = zip(names, X, strict=True)
    signals = [edfio.EdfSignal(x, RATE, label=name, physical_dimension="uV") for name, x in rows]
    edfio.Edf(signals).write(path)


def blinks_left(cleaned, seed=0):
    """As a share of their amplitude. It goes by steps, of which drift has little."""
    rest, blinks = map(np.diff, parts(seed))
    return abs(np.vdot(np.diff(cleaned) - rest, blinks)) / np.vdot(blinks, blinks)
