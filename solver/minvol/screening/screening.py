"""Which faults are left out, and the notes that name their samples and channels."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.prepare.selection import Selection
from minvol.prepare.wording import join_words, name_samples
from minvol.screening.amounts import odd_shapes

_MOST_OF_ONE = 1 / 3  # of the samples. A "fault" that is commoner may be the channel's nature
_MOST_IN_ALL = 1 / 2
_MOST_NAMED = 8
_CLAUSES = {
    "stuck": "{Channels} {is} stuck at one value on {samples}",
    "saturated": "{Channels} {is} saturated on {samples}",
    "frozen": "Every channel holds one value on {samples}",
    "zero": "Every channel is zero on {samples}",
    "loud": "There are glitches or loud noise{in_channels} on {samples}",
}
_LEFT_OUT = ", which the fit left out."
_KEPT = ". They are too many to leave out. If that is a fault, fit without the channel."


class Fault(NamedTuple):
    """Samples that are not signal, and the channels to blame, if it is not all of them."""

    kind: Literal["stuck", "frozen", "saturated", "zero", "loud"]
    samples: Array  # sorted numbers
    channels: tuple[int, ...] = ()


class Screening:
    """Leaves faults out of `kept`, while `fewest` samples remain, and half but for dropouts."""

    def __init__(self, kept: Selection, fewest: int) -> None:
        self.kept, self._given = kept, kept.shape[1]
        self._fewest = fewest
        self._dropped: list[Fault] = []
        self._tolerated: list[Fault] = []

    def leave_out(self, faults: Sequence[Fault]) -> bool:
        """Their samples are numbered as in `kept`. Returns whether any was left out."""
        before = self.kept
        faults = list(_borne_out(faults, before)) if faults else []
        for fault in sorted(faults, key=lambda fault: (len(fault.samples), fault.kind == "frozen")):
            fault = fault._replace(samples=before.numbers(fault.samples))
            rest = Selection(before.X, np.union1d(self.kept.left_out, fault.samples))
            is_common = len(fault.samples) > _MOST_OF_ONE * self._given
            is_common |= rest.shape[1] < (1 - _MOST_IN_ALL) * self._given
            is_dropout = fault.kind in ("zero", "frozen")
            if (is_common and not is_dropout) or rest.shape[1] < self._fewest:
                self._tolerated += [fault] if fault.kind in ("stuck", "saturated") else []
            elif fault.channels or rest.shape != self.kept.shape:
                self.kept = rest
                self._dropped.append(fault)
        return self.kept is not before

    def notes(self, names: Sequence[str] | None) -> list[str]:
        return [
            *(clause + _LEFT_OUT for clause in _clauses(self._dropped, names)),
            *(clause + _KEPT for clause in _clauses(self._tolerated, names)),
        ]


def _borne_out(faults: Sequence[Fault], X: Selection) -> Iterator[Fault]:
    """Counts rest at zero and have bright pixels, and neither is a fault."""
    odd = odd_shapes(X, np.concatenate([fault.samples for fault in faults]))
    for fault in faults:
        samples = fault.samples if fault.kind == "saturated" else odd(fault.samples)
        if fault.kind == "loud" and len(samples):
            yield fault._replace(samples=samples)
        elif 2 * len(samples) > len(fault.samples):
            yield fault


def _clauses(faults: list[Fault], names: Sequence[str] | None) -> Iterator[str]:
    """One for each stuck channel if they are few, and one for each other kind of fault."""
    stuck = {(fault.channels, len(fault.samples)) for fault in faults if fault.kind == "stuck"}
    groups: dict[tuple[str, object], list[Fault]] = {}
    for fault in faults:
        # A channel that is stuck at its rail is told of once.
        if fault.kind != "saturated" or (fault.channels, len(fault.samples)) not in stuck:
            is_apart = fault.kind == "stuck" and len(stuck) <= _MOST_NAMED
            key = fault.kind, fault.channels if is_apart else bool(fault.channels)
            groups.setdefault(key, []).append(fault)
    for (kind, _), group in groups.items():
        numbers = sorted({channel for fault in group for channel in fault.channels})
        channels = _name_channels(numbers, names) if numbers else ""
        words = {
            "Channels": "C" + channels[1:],
            "in_channels": channels and f" in {channels}",
            "is": "are" if len(numbers) > 1 else "is",
            "samples": name_samples(reduce(np.union1d, (fault.samples for fault in group))),
        }
        yield _CLAUSES[kind].format_map(words)


def _name_channels(numbers: list[int], names: Sequence[str] | None) -> str:
    labels = [str(number) if names is None else names[number] for number in numbers]
    labels = [label if label.isdigit() else repr(label) for label in labels]
    if len(labels) > _MOST_NAMED:
        labels[_MOST_NAMED - 1 :] = [f"{len(labels) - _MOST_NAMED + 1} more"]
    return ("channels " if len(numbers) > 1 else "channel ") + join_words(labels)
