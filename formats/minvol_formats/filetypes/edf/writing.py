"""New samples in an EDF or BDF file, and signals as a new EDF. Ranges widen, so nothing clips."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import IO, Any
from unicodedata import normalize

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.filetypes.edf.records import Header, si_unit
from minvol_formats.grid import Grid
from minvol_formats.messages import listing, plural, quote
from minvol_formats.table import Replacement

_FIELD = 8  # characters of a number in the header
_MOST_SIGNALS, _MOST_RECORDS = 9998, 99_999_999


def write_back(
    source: Path, header: Header, used: Sequence[int], new: Replacement, target: Path
) -> list[str]:
    """Every byte of `header` and the records stays, but for new samples, history and ranges."""
    replaced = [used[channel] for channel in np.flatnonzero(new.channels).tolist()]
    for index in replaced if new.history else ():
        header = header.with_history(index, new.history)

    def attempt(header: Header) -> Array:
        with source.open("rb") as old, target.open("wb") as file:
            old.seek(len(header.raw))
            blocks = (block[new.channels] for block in new.blocks())
            return _write(file, header, replaced, blocks, old)

    signals, wider, widened = _signals(header), header, []
    for index, (low, high) in zip(replaced, attempt(header), strict=True):
        signal = signals[index]
        first, last = signal.physical_range
        slack = abs(last - first) / abs(signal.digital_max - signal.digital_min) / 2
        if low < min(first, last) - slack or high > max(first, last) + slack:
            wider = wider.with_range(index, *_range(min(low, first, last), max(high, first, last)))
            widened.append(quote(signal.label))
    if not widened:
        return []
    attempt(wider)
    return [f"Widened the range of {listing(widened)}, so that no sample is clipped."]


def write_edf(
    grid: Grid,
    target: Path,
    rate: float,
    names: Sequence[str],
    units: Sequence[str],
    history: str = "",
) -> list[str]:
    """Channels x samples as a new file, each channel with 16 bits over its own range."""
    import edfio

    d, n = grid.shape
    if not 1e-6 <= rate <= 1e9:  # its header has eight digits for a record's samples and seconds
        raise InputError(f"EDF cannot state a rate of {rate:g} Hz. Check rate, or use npy.", "rate")
    per_record, duration = _record(rate, n)
    if d > _MOST_SIGNALS or n > _MOST_RECORDS * per_record:
        raise InputError(f"EDF cannot hold {d:,} channels of {n:,} samples. Use npy.", "format")
    labels, notes = [_ascii(name, 16) for name in names], []
    if labels != list(names):
        notes.append("EDF's labels hold 16 ASCII characters, so some names were changed.")
    signals = [
        edfio.EdfSignal(
            np.zeros(per_record),
            per_record / duration,
            label=label.replace("EDF Annotations", "Annotations"),
            physical_dimension="uV" if unit == "V" else _ascii(unit, _FIELD),
        )
        for label, unit in zip(labels, units, strict=True)
    ]
    template = io.BytesIO()
    edfio.Edf(signals, data_record_duration=duration).write(template)
    header = Header(template.getvalue()[: 256 * (d + 1)]).with_count(-(-n // per_record))

    low, high = np.full(d, np.inf), np.full(d, -np.inf)
    for channels, _, values in grid.tiles():
        low[channels] = np.minimum(low[channels], values.min(axis=1))
        high[channels] = np.maximum(high[channels], values.max(axis=1))
    for index, signal in enumerate(signals):
        factor = si_unit(signal.physical_dimension)[1]
        header = header.with_range(index, *_range(low[index] / factor, high[index] / factor))
        header = header.with_history(index, history)
    with target.open("wb") as file:
        _write(file, header, range(d), grid.column_blocks())
    if padding := -n % per_record:
        notes.append(f"Repeated the last sample {plural(padding, 'time')}, to fill EDF's records.")
    if abs(per_record / duration / rate - 1) > 1e-9:
        notes.append(f"The nearest rate that EDF can state is {per_record / duration:.9g} Hz.")
    return notes


def _signals(header: Header) -> Any:
    return header.parse(bytes(header.record_bytes)).signals


def _write(
    file: IO[bytes],
    header: Header,
    indices: Sequence[int],
    blocks: Iterable[Array],
    old: IO[bytes] | None = None,
) -> Array:
    """Blocks of these signals, among the others of `old`. Returns each one's least and greatest."""
    signals = _signals(header)
    extremes = np.tile([np.inf, -np.inf], (len(indices), 1))
    spans = [header.span(index) for index in indices]
    per_record = signals[indices[0]].samples_per_data_record
    file.write(header.raw)
    for block in _in_records(blocks, per_record):
        size = block.shape[1] // per_record * header.record_bytes
        records = np.frombuffer(bytearray(old.read(size) if old else size), np.uint8)
        records = records.reshape(-1, header.record_bytes)
        for index, span, values, seen in zip(indices, spans, block, extremes, strict=True):
            signal = signals[index]
            physical = values.astype(float) / si_unit(signal.physical_dimension)[1]
            seen[:] = min(seen[0], physical.min()), max(seen[1], physical.max())
            (first, last), (bottom, top) = signal.physical_range, signal.digital_range
            if first == last or bottom == top:
                raise InputError(
                    f"Channel {quote(signal.label)} has no range. Exclude it.", "exclude"
                )
            digital = np.rint(bottom + (physical - first) * ((top - bottom) / (last - first)))
            digital = digital.clip(min(bottom, top), max(bottom, top))
            records[:, span] = header.encode(digital.reshape(-1, per_record))
        file.write(records.data)
    return extremes


def _in_records(blocks: Iterable[Array], per_record: int) -> Iterator[Array]:
    """The same samples in whole records, the last filled with the last sample."""
    rest = np.empty((0, 0))
    for block in blocks:
        joined = np.hstack([rest, block]) if rest.size else block
        whole = joined.shape[1] // per_record * per_record
        rest = joined[:, whole:]
        if whole:
            yield joined[:, :whole]
    if rest.size:
        yield np.pad(rest, ((0, 0), (0, per_record - rest.shape[1])), mode="edge")


def _record(rate: float, n: int) -> tuple[int, float]:
    """Samples and seconds in a record: one that states the rate, then one that needs no filling."""

    def seconds(samples: int) -> float:
        return float(f"{samples / rate:.6f}"[:_FIELD])

    def cost(samples: int) -> tuple[float, int, float]:
        error = abs(seconds(samples) * rate / samples - 1)
        return max(error, 1e-12), -n % samples, abs(np.log(samples / rate))

    # Python spells shorter times with an exponent, which edfio would put in the header.
    shortest = int(np.ceil(1e-4 * rate))
    samples = min(range(shortest, shortest + min(n, 10_000)), key=cost)
    return samples, seconds(samples)


def _range(low: float, high: float) -> tuple[str, str]:
    """As the header spells numbers, rounded outwards."""
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(low) or 1)
    return _spelled(low, ROUND_FLOOR), _spelled(high, ROUND_CEILING)


def _spelled(value: float, rounding: str) -> str:
    """Plainly where that keeps three digits, since not every reader knows exponents."""
    exact = Decimal(repr(float(value)))
    rounded = [Context(digits, rounding).normalize(exact) for digits in range(_FIELD, 0, -1)]
    spellings = [*(f"{each:f}" for each in rounded[:-2]), *(f"{each:e}" for each in rounded)]
    return next(text for text in spellings if len(text) <= _FIELD)


def _ascii(text: str, most: int) -> str:
    return re.sub(r"[^ -~]", "", normalize("NFKD", text.replace("µ", "u")))[:most]
