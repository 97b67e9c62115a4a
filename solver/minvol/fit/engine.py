"""Choosing a source model for inexact data, and fitting it.

A family of models is a ladder, from a smooth one that any real recording bears to a sharp one that
is far more accurate where its assumptions hold. Each rung is fitted on two halves of the data, and
the one whose halves agree best is then fitted on all of it.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from minvol.errors import InputError
from minvol.fit.halves import Halves, Trial
from minvol.fit.in_frames import InFrames, has_sensor_floor
from minvol.model import Model
from minvol.models.base import Fit, SourceModel
from minvol.models.laws import Laws
from minvol.models.likelihood import Likelihood
from minvol.models.samples import Samples
from minvol.models.spectral import Spectral, frame_of
from minvol.options import Method

SHARP_SPECTRAL = Spectral(blur=1e-7, freedom=2.0)
_RESOLVED = 0.03  # a leak. Above it a smooth model's blur is not what limits the answer
_TIED = 1.4  # a ratio of leaks that chance alone gives
_SHARPER = 10  # times better agreement, which a sharp model without noise owes on a recording
_FEWEST_PER_SOURCE = 10  # samples, for halves to say anything


@dataclass(frozen=True, eq=False)
class Choice:
    source: SourceModel
    fit: Fit
    why: str
    trial: Trial | None = None  # of that model, if it had to face rivals


@dataclass(frozen=True)
class Family:
    applies: Callable[[Samples], bool]
    ladder: Callable[[Samples], Iterable[SourceModel]]  # from smooth to sharp


def _spectral(samples: Samples) -> Iterator[SourceModel]:
    yield Spectral()
    if has_sensor_floor(samples):
        yield InFrames()
    yield SHARP_SPECTRAL


FAMILIES: dict[str, Family] = {
    "likelihood": Family(lambda samples: True, lambda samples: (Laws(), Likelihood())),
    "spectral": Family(lambda samples: bool(samples.is_ordered and frame_of(samples)), _spectral),
}


def choose(samples: Samples, method: Method, start: Model | None, init: Model | None) -> Choice:
    """`start` is the volume's answer. A model that has no use for that begins at `init`."""
    named = [FAMILIES[method]] if method in FAMILIES else []
    families = named or [family for family in FAMILIES.values() if family.applies(samples)]
    first = None
    if len(families) == 1 and method != "spectral" and not samples.is_ordered:
        # Most such data is simulated, or is just what the sharpest model expects.
        *smoother, source = families[0].ladder(samples)
        first = Choice(source, source.search(samples, start), "no other suits samples in no order")
        if first.fit.is_decisive or not smoother or samples.context.halted:
            return first
    halves = Halves.of(samples)
    judged = samples.part(halves.at)
    trials = [trial for each in families for trial in _climb_ladder(each.ladder(judged), halves)]
    if not trials:
        source = next(iter(families[0].ladder(samples)))
        return first or Choice(source, source.search(samples, start), "the samples are few")
    least = min(trial.leak for trial in trials)
    best = next(trial for trial in trials if trial.leak <= _TIED * least)  # the plainest
    source, why = best.source, "two halves of the data agreed best on that"
    if first and source == first.source:
        return Choice(source, first.fit, why, best)
    start = start if source == Likelihood() else init or best.fits[0].model
    return Choice(source, source.search(samples, start), why, best)


def _climb_ladder(ladder: Iterable[SourceModel], halves: Halves) -> list[Trial]:
    """The trials that count. Halves cannot see a bias, so a model that must have one does not."""
    trials, trial, whole = list[Trial](), None, halves.whole
    with suppress(InputError, np.linalg.LinAlgError):  # a half may be short, or miss a source
        for source in ladder if whole.n >= 2 * _FEWEST_PER_SOURCE * whole.k else ():
            below, trial = trial, halves.trial(source, trial)
            has_noise = any(fit.model.noise.any() for fit in trial.fits)
            if source == InFrames() and has_noise:  # which its quiet cells have shown too
                return [trial]
            if not below or has_noise or not whole.is_ordered or trial.leak * _SHARPER < below.leak:
                trials.append(trial)
            if trial.leak > _RESOLVED or whole.context.halted:
                break
    return trials
