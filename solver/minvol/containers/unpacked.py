"""A matrix that came out of a container, and the matching of channels by name."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minvol.arrays import Array
from minvol.containers.sensors import Sensors
from minvol.errors import InputError
from minvol.prepare.validation import as_numeric

_MOST_NAMED = 5


def _as_it_is(values: Array) -> Array:
    return values


@dataclass(frozen=True, eq=False)
class Unpacked:
    """A matrix, what its container knew about it, and the way back into such a container.

    Attributes:
        matrix: (d, n). Trials are joined end to end.
        channel_names: d labels, or None.
        options: The options of `factorize` that the container implies: `rate`, `ignore`, `breaks`.
        positions: (d, 3). The sensors' places in metres, NaN where unknown; or None.
        notes: What was left out, in sentences.
        as_channels: Gives the container again, with a new (d, n) matrix in place of `matrix`.
        as_sources: Gives a container of the same kind for (k, n) sources or codes.
        acquisition: As in `Model`.
        sensors: Gives what tells the components' origins. Only a fit needs it.
        image_shape: The height and width of an image, whose pixels are the samples; or None.
    """

    matrix: Array
    channel_names: tuple[str, ...] | None = None
    options: dict[str, Any] = field(default_factory=dict)
    positions: Array | None = None
    notes: tuple[str, ...] = ()
    as_channels: Callable[[Array], Any] = _as_it_is
    as_sources: Callable[[Array], Any] = _as_it_is
    sensors: Callable[[], Sensors] = Sensors
    acquisition: dict[str, str] = field(default_factory=dict)
    image_shape: tuple[int, int] | None = None

    def with_options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The user's options, with the container's where the user gave none."""
        return given | {
            name: value for name, value in self.options.items() if given.get(name) is None
        }


def from_trials(trials: Array) -> Unpacked:
    """Trials x channels x samples, joined into one matrix."""
    count, d, length = trials.shape

    def as_trials(values: Array) -> Array:
        return np.ascontiguousarray(values.reshape(len(values), count, length).swapaxes(0, 1))

    matrix = as_numeric(trials.swapaxes(0, 1).reshape(d, count * length))
    options = {"breaks": list(range(length, count * length, length)) or None}
    return Unpacked(matrix, options=options, as_channels=as_trials, as_sources=as_trials)


def joined(parts: Sequence[Unpacked]) -> Unpacked:
    """Several recordings end to end, with a break between them and the first one's channels."""
    first, ends = parts[0], np.cumsum([0, *(part.matrix.shape[1] for part in parts)]).tolist()
    for number, part in enumerate(parts):
        check_settings(first.acquisition, part.acquisition, "recording 0", f"recording {number}")
        if len(part.matrix) != len(first.matrix):
            raise InputError(
                f"Recording {number} has {len(part.matrix)} channels, but recording 0 has "
                f"{len(first.matrix)}. Give each the same channels, as rows.",
                "X",
            )
    if len(rates := {part.options.get("rate") for part in parts} - {None}) > 1:
        listed = " and ".join(f"{rate:g}" for rate in sorted(filter(None, rates)))
        raise InputError(f"The recordings have {listed} samples a second. Resample them.", "X")

    def shifted(name: str) -> list[Any]:
        own = ((part.options.get(name), start) for part, start in zip(parts, ends, strict=False))
        return [item for items, start in own if items for item in np.add(items, start).tolist()]

    def apart(values: Array) -> Iterator[tuple[Unpacked, Array]]:
        return zip(parts, np.hsplit(values, ends[1:-1]), strict=True)

    breaks = sorted(ends[1:-1] + shifted("breaks")) or None
    return replace(
        first,
        matrix=np.hstack([part.matrix for part in parts]),
        options={"rate": next(iter(rates), None), "ignore": shifted("ignore"), "breaks": breaks},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        as_channels=lambda values: [part.as_channels(own) for part, own in apart(values)],
        as_sources=lambda values: [part.as_sources(own) for part, own in apart(values)],
        sensors=lambda: Sensors.joined([part.sensors() for part in parts]),
    )


def check_settings(
    first: Mapping[str, str], second: Mapping[str, str], one: str, other: str
) -> None:
    """Refuse two recordings whose sensors, being set differently, see a source differently."""
    for name, value in first.items():
        if second.get(name, value) != value:
            raise InputError(
                f"The {name} is {value} in {one}, but {second[name]} in {other}. Make them the "
                "same, or factorize each by itself.",
                "X",
            )


def match_channels(found: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each of a fit's channels is among those of X, or an `InputError`."""
    if tuple(found) == tuple(wanted):
        return list(range(len(found)))
    if not set(wanted) <= set(found):  # programs differ on Fp1 and FP1
        spellings = {name.casefold(): name for name in found} | {name: name for name in found}
        wanted = [spellings.get(name) or spellings.get(name.casefold(), name) for name in wanted]
    counts, places = Counter(found), {name: place for place, name in enumerate(found)}
    if missing := [name for name in wanted if name not in places]:
        raise InputError(
            f"X lacks the fit's channel {list_names(missing)}. "
            f"Channels are matched by name, and X has {list_names(found)}.",
            "X",
        )
    if repeated := [name for name, uses in Counter(wanted).items() if uses * counts[name] > 1]:
        raise InputError(
            f"More than one channel is called {list_names(repeated)}, so they cannot be matched "
            "by name. Give the channels in the fit's order.",
            "X",
        )
    return [places[name] for name in wanted]


def list_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more
