"""The ways in which one A may fail to fit a recording: what to call each, and its cure."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from minvol.arrays import Array


class Kind(Enum):
    """The reason that is given for a component, the cause, and its cure."""

    RAMP = (
        "a ramp, such as a clock",
        "There is a ramp, like a clock or a counter, in {where}",
        "leave that out of X",
    )
    WIRING = (
        "a bridged or dead channel",
        "For a while there is no signal of its own in {where}, as when electrodes are bridged",
        "leave out that stretch",
    )
    STEPS = (
        "spoilt by steps in the level",
        "The level steps at {where}, as where recordings were joined",
        "give each part its own level",
    )
    RANK = (
        "holds a source that was left out",
        "The rank is too low, so sources that it leaves out leak into these",
        "ask for more components",
    )
    SPARE = (
        "an atom that is unused or a duplicate",
        "The rank is too high, so some atoms are unused or duplicates",
        "ask for fewer components",
    )
    ALONE = (
        "may hold several sources",
        "Few directions of X rise above the noise, and any number of sources may share them",
        "record with less noise, or with sensors that differ more",
    )
    CHANGE = (
        "its mixing changes over time",
        "The mixing changes over time, as when a sensor moves, fails or changes its gain",
        "fit the samples on one side of the change alone",
    )
    ECHO = (
        "a delayed or filtered copy of others",
        "The sources are out of phase with one another, as when the mixing has delay or echo",
        "align the channels in time, or use a method for convolutive mixtures",
    )
    FILTER = (
        "mixed with others at some frequencies",
        "Some frequencies are mixed unlike others, as when the channels are filtered differently",
        "filter all the channels alike, to the band that they share",
    )
    EXTRA = (
        "holds a source that has no component",
        "The sources are correlated, as with more sources than components, or sensors that "
        "saturate",
        "ask for more components, unless the sensors saturate",
    )
    UNREACHED = (
        "not bounded by any samples",
        "Few samples lack a component altogether, so the true atoms may lie farther apart",
        "add purer samples",
    )
    UNSCATTERED = (
        "not the only cone that holds the samples",
        "The samples are not sufficiently scattered, as where peaks overlap",
        "add mixtures in other proportions",
    )


@dataclass(frozen=True, eq=False)
class Cause:
    """A sign that the model does not fit."""

    kind: Kind
    leaks: Array  # (k,): the squared leak that it may give each source
    where: str = ""  # if it is seen in X itself
    options: dict[str, Any] = field(default_factory=dict)  # that would cure it

    @property
    def reason(self) -> str:
        return str(self.kind.value[0])

    @property
    def sentence(self) -> str:
        return f"{self.kind.value[1].format(where=self.where)}: {self.kind.value[2]}."
