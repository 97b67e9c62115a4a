"""A fit applied to a file: `transform`, `remove`, `encode` and `denoise`, a block at a time."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, StrictInt, model_validator

from minvol import InputError, Model
from minvol.arrays import Array
from minvol_formats.blockwise import Operation, mapped
from minvol_formats.channels import places_of
from minvol_formats.limits import Limits
from minvol_formats.messages import CUT_SHORT, listing, plural, quote
from minvol_formats.options import FileOptions, as_list
from minvol_formats.reading import Reading, read
from minvol_formats.recording import Recording, Source
from minvol_formats.rewriting import ORIGINAL, Written, write_array, write_back, write_signals
from minvol_formats.table import Channels
from minvol_formats.writing import MEDIA_TYPES

_Word = Annotated[str, Field(max_length=20, examples=["eye"])]  # the fit says if it is an origin


def _whole_numbers(value: Any) -> Any:
    items = as_list(value)
    if not isinstance(value, str):
        return items
    return [int(item) if re.fullmatch(r"-?[0-9]{1,18}", item) else item for item in items]


class TransformOptions(FileOptions):
    """How to read the new samples, and how to write the answer."""

    format: str | None = Field(
        None,
        pattern=r"^[a-z0-9]{1,8}$",
        description="npy, csv, json, edf or wav; for remove and denoise also original, which is "
        "the file as it came. By default a recording or workbook is original, and the rest npy.",
    )
    labels: bool = Field(True, description="Whether a CSV has the channels' names, if any.")
    match: Literal["names", "position"] = Field(
        "names", description="How to pair the channels with the fit's, where both have names."
    )
    rate: float | None = Field(
        None, gt=0, description="Samples a second, for EDF or WAV. By default the file's or fit's."
    )
    breaks: (
        Annotated[list[Annotated[int, Field(ge=0, lt=2**53)]], BeforeValidator(as_list)] | None
    ) = Field(None, description="The samples at which a new stretch starts. By default the file's.")


class RemoveOptions(TransformOptions):
    """How to read the new samples, and what to take out of them."""

    components: Annotated[list[StrictInt | _Word], BeforeValidator(_whole_numbers)] = Field(
        description="The components to take out, separated by commas: numbers from 0, origins "
        "such as eye, or none."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_components(cls, given: dict[str, Any]) -> dict[str, Any]:
        if as_list(given.get("components")) in (None, []):
            raise InputError("Say what to remove, as in components=0,3.", "components")
        return given


class NoiseOptions(TransformOptions):
    """How to read the new samples, and how noisy they are."""

    noise: Annotated[list[NonNegativeFloat], BeforeValidator(as_list)] | None = Field(
        None,
        description="The standard deviation of their sensor noise: one for all channels, or one "
        "for each of the fit's, separated by commas. By default the fit's.",
    )


OPERATIONS: dict[str, type[TransformOptions]] = {
    "transform": TransformOptions,
    "remove": RemoveOptions,
    "encode": NoiseOptions,
    "denoise": NoiseOptions,
}


@dataclass(frozen=True)
class Applied:
    suffix: str
    media_type: str
    notes: tuple[str, ...]  # the reader's and the writer's
    source: Source
    companions: Sequence[Path]  # the other files that were read
    is_as_it_came: bool


def apply(
    model: Model,
    operation: str,
    path: Path,
    arguments: Mapping[str, Any],
    target: Path,
    limits: Limits | None = None,
    *,
    about: Recording | None = None,
    history: str | None = None,
) -> Applied:
    """Write to `target` what one of the `OPERATIONS` makes of the samples in a file.

    Channels are matched by name where the file and the model both have names, so give the model
    none if its own are only numbers. After an error `target` may hold part of a file.
    `about` is as in `read`. `history` is what the file is to say was done, in place of the usual.
    """
    by_name = arguments.get("match") != "position"
    channels = Channels(len(model.A), model.channel_names if by_name else None)
    admit = partial(_refuse_misfit, channels.count)
    spec = OPERATIONS[operation]
    reading = read(
        path, spec, arguments, limits=limits, admit=admit, channels=channels, about=about
    )
    options, source = reading.options, reading.source
    by_name = source.has_names and options.match == "names"
    order = _places(source.channel_names if by_name else None, channels)
    model.check_acquisition(source.acquisition)
    keywords, rate, remarks = _keywords(options, model), options.rate or model.rate, list[str]()
    in_file = source.breaks if options.breaks is None else options.breaks
    breaks = source.breaks_in_matrix(in_file, source.shape[1])
    keeps_channels = operation in ("remove", "denoise")

    def run(blocks: Iterable[Array]) -> Iterable[Array]:
        in_order = blocks if order is None else (block[np.argsort(order)] for block in blocks)
        answers = model.in_blocks(operation, in_order, breaks, notes=remarks, **keywords)
        return (each[order] for each in answers) if order and keeps_channels else answers

    work = Operation(run, is_complex=model.A.dtype.kind == "c")
    if keeps_channels:
        is_recording = (
            reading.table.about.rate or source.image_shape or reading.format.name == "xlsx"
        )
        form = options.format or (ORIGINAL if is_recording and reading.table.write else "npy")
        done = f"minvol: {history or _history(options, model)}"
        written = write_back(reading, work, target, form, rate, options.labels, done)
    elif options.format == "edf" or options.format == "wav":
        sources = mapped(reading.selection, work, model.A.shape[1])
        names = [f"component {j}" for j in range(sources.shape[0])]
        written = write_signals(sources, target, options.format, rate, names)
    elif (shape := source.image_shape) and not source.dropped and options.format in (None, "npy"):
        maps = mapped(reading.selection, work, model.A.shape[1]).load().reshape(-1, *shape)
        with target.open("wb") as file:
            np.save(file, np.ascontiguousarray(np.moveaxis(maps, 0, source.channel_axis or 0)))
        written = Written(".npy", MEDIA_TYPES["npy"])
    else:
        sources = mapped(reading.selection, work, model.A.shape[1])
        sources = sources.transposed() if options.layout == "rows" else sources
        written = write_array(sources, target, options.format or "npy")
    notes = source.notes if written.holds == "X" else tuple(_unchanged(reading, written))
    notes += (*dict.fromkeys(remarks), *written.notes)  # a writer may take two passes
    if isinstance(options, RemoveOptions) and any(isinstance(c, str) for c in options.components):
        notes += (f"{_history(options, model).capitalize()}.",)
    others, is_same = reading.table.companions, written.holds == "file"
    return Applied(written.suffix, written.media_type, notes, source, others, is_same)


def _unchanged(reading: Reading[Any], written: Written) -> Iterator[str]:
    """In place of the reader's notes, since what it left out of X is still in the answer."""
    selection, table = reading.selection, reading.table
    names = selection.names
    others = [quote(names[i]) if names else i for i in np.flatnonzero(selection.excluded)]
    if written.holds == "file":
        others += [quote(name) for name in table.label_names if name]
        yield from (note for note in table.notes if note.startswith(CUT_SHORT))
    else:
        yield from table.notes
    if others:
        yield f"Kept {plural(len(others), 'other channel')} unchanged: {listing(others)}."
    if count := np.count_nonzero(selection.dropped):
        yield f"Kept {plural(int(count), 'sample')} with missing values unchanged."


def _history(options: TransformOptions, model: Model) -> str:
    if isinstance(options, RemoveOptions):
        numbers = ",".join(map(str, _removed(options, model)))
        return f"removed components {numbers}" if numbers else "removed nothing"
    return "removed sensor noise"


def _removed(options: RemoveOptions, model: Model) -> list[int]:
    return model.check_components(each for each in options.components if each != "none")


def _keywords(options: TransformOptions, model: Model) -> dict[str, Any]:
    if isinstance(options, RemoveOptions):
        return {"components": _removed(options, model)}
    if isinstance(options, NoiseOptions) and options.noise is not None:
        return {"noise": np.squeeze(options.noise)}
    return {}


def _refuse_misfit(count: int, d: int, n: int, is_complex: bool, options: FileOptions) -> None:
    if d != count:
        fix = " Send the same channels, or leave out the others with exclude."
        if n == count:
            fix = f" Its samples seem to be {'columns' if options.layout == 'rows' else 'rows'}"
            fix += f": give layout={fix.split()[-1]}."
        raise InputError(
            f"The matrix was read as {d} channels x {n} samples, but the fit has {count} "
            f"channels.{fix}",
            "X",
        )


def _places(names: Sequence[str] | None, fit: Channels) -> list[int] | None:
    """For each channel that was sent, its place in the fit. None if that is its own."""
    if not names or not fit.names or list(names) == list(fit.names):
        return None
    if places := places_of(fit.names, tuple(names)):
        return list(np.argsort(places))
    raise InputError(
        f"The channels sent ({listing(map(quote, names), 8)}) are not the fit's "
        f"({listing(map(quote, fit.names), 8)}). Send the same ones, or give match=position "
        "if only their names differ.",
        "match",
    )
