"""The origins, and which components to remove."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Protocol


class Origin(StrEnum):
    """What a component of EEG is: the classes of ICLabel, in its order."""

    BRAIN = "brain"
    MUSCLE = "muscle"
    EYE = "eye"
    HEART = "heart"
    LINE = "line"
    CHANNEL = "channel"
    OTHER = "other"


ARTEFACTS = (Origin.EYE, Origin.MUSCLE, Origin.HEART, Origin.LINE, Origin.CHANNEL)
STRONG = 0.8  # the least probability at which an origin is acted on

Label = tuple[Origin | None, float | None]  # an origin and its probability


class _Labelled(Protocol):
    @property
    def origin(self) -> Origin | None: ...
    @property
    def origin_probability(self) -> float | None: ...


class _Report(Protocol):
    @property
    def components(self) -> Sequence[_Labelled]: ...


def labels_of(diagnostics: _Report | None) -> tuple[Label, ...]:
    components = diagnostics.components if diagnostics else ()
    return tuple((each.origin, each.origin_probability) for each in components)


def strongly(labels: Sequence[Label], origins: Collection[str]) -> list[int]:
    """The components for which there is strong evidence of one of these origins."""
    return [j for j, (origin, p) in enumerate(labels) if origin in origins and (p or 0) >= STRONG]


def suggested(diagnostics: _Report | None, origins: Collection[str] = ARTEFACTS) -> list[int]:
    """The components that `minvol clean` removes, and that the page ticks."""
    return strongly(labels_of(diagnostics), origins)
