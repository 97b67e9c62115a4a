"""The signals of an EDF or BDF file that share a rate, a few records at a time."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol.containers.kinds import REFERENCES, kinds_of, signal_channels
from minvol_formats.channels import Lookup, places_of
from minvol_formats.filetypes.edf.annotations import timing
from minvol_formats.filetypes.edf.records import FIXED_BYTES, Header, header_bytes, si_unit
from minvol_formats.filetypes.edf.writing import write_back
from minvol_formats.format import Declared
from minvol_formats.grid import Grid
from minvol_formats.messages import cut_short, damage_refused, listing, plural, quote
from minvol_formats.recording import Names, Recording, Reference
from minvol_formats.table import Table, Task, as_names, matrix_shape


def declared(start: bytes) -> Declared | None:
    if len(start) < header_bytes(start):
        return None
    header = Header(start[: header_bytes(start)])
    (samples, d), *others = Counter(header.samples[i] for i in header.ordinary).items()
    return None if others else Declared((d, samples * max(0, header.count)), is_exact=False)


def read_edf(task: Task) -> Table:
    with damage_refused("EDF or BDF"), task.path.open("rb") as file:
        start = file.read(FIXED_BYTES)
        header = Header(start + file.read(header_bytes(start) - FIXED_BYTES))
        if not int(start[184:192]) == len(header.raw) == header_bytes(start):
            raise ValueError("its header is not of the size that it claims")
        if min(header.samples) < 1:
            raise ValueError("a signal has no samples")
        count = (task.path.stat().st_size - len(header.raw)) // header.record_bytes
        if count < 1:
            raise ValueError("it holds no whole record")
        task.limits.check("unpacked_bytes", 4 * header.record_bytes, "Save shorter records.")
        signals = header.parse(file.read(header.record_bytes)).signals
        if not signals:
            raise InputError("The file has annotations and no signal. Send the recording itself.")
        labels = _distinct([signal.label for signal in signals])
        rates = [signal.sampling_frequency for signal in signals]
        spelled = [signal.physical_dimension for signal in signals]
        kinds = kinds_of([signal.label for signal in signals], spelled, rates=rates)
        rate = _main_rate(labels, kinds, rates, task)
        used = [index for index, each in enumerate(rates) if each == rate]
        for signal in (signals[index] for index in used if kinds[index] != "stim"):
            if not np.isfinite([*signal.physical_range, *signal.digital_range]).all():
                raise ValueError(f"{signal.label} has no range")  # edfio would give raw counts
        units, factors = zip(*map(si_unit, spelled), strict=True)
        per_record = signals[used[0]].samples_per_data_record
        shape = matrix_shape((len(used), count * per_record), task)
        about = Recording(
            kinds=kinds, units=units, rate=rate, **timing(file, header, count, per_record, rate)
        )

    def window(indices: Sequence[int], start: int, stop: int) -> Array:
        """Of signals that share a rate. The ends count in samples at the main one."""
        with damage_refused("EDF or BDF"), task.path.open("rb") as file:
            file.seek(len(header.raw) + start // per_record * header.record_bytes)
            parsed = header.parse(file.read((stop - start) // per_record * header.record_bytes))
            signals = parsed.signals
            return np.array([signals[i].data * factors[i] for i in indices])

    def resampled(index: int) -> Array:
        from scipy.signal import resample_poly

        step = per_record * max(1, 2**22 // header.record_bytes)
        starts = range(0, shape[1], step)
        values = np.hstack([window([index], at, min(at + step, shape[1]))[0] for at in starts])
        own = signals[index].samples_per_data_record
        return np.asarray(resample_poly(values, per_record, own, padtype="mean"))

    notes = [cut_short(count, header.count, "records")] if count < header.count else []
    if others := [index for index, each in enumerate(rates) if each != rate]:
        notes.append(
            f"Left out {plural(len(others), 'channel')} whose rate is not {rate:g} Hz: "
            f"{listing(quote(labels[index]) for index in others)}."
        )
    if header.annotation_spans:
        notes.append("Left out the annotations, which are no signal.")
    return Table(
        Grid.of_samples(shape, float, partial(window, used), per_record),
        partial(write_back, task.path, header.with_points.with_count(count), used),
        row_names=as_names(labels[index] for index in used),
        label_names=tuple(labels[index] for index in others),
        notes=tuple(notes),
        layout="columns",
        about=about.of_channels(used),
        references=[
            (Reference(name=labels[index], kind=kinds[index]), partial(resampled, index))
            for index in others
            if kinds[index] in REFERENCES
        ],
    )


def _main_rate(labels: Names, kinds: Names, rates: Sequence[float], task: Task) -> float:
    """That of most of the channels to be fitted, and the highest of those."""
    named = Lookup(len(labels), labels).named
    unwanted = {index for item in task.options().exclude or () for index in named(str(item))}
    in_fit = task.channels and places_of(task.channels.names, labels)
    votes = Counter(rates[index] for index in in_fit or signal_channels(kinds, unwanted))
    return max(rates, key=lambda rate: (votes[rate], rate))


def _distinct(labels: Sequence[str]) -> Names:
    """Labels that repeat get -0, -1 and so on, as in MNE."""
    counts, seen = Counter(labels), Counter[str]()
    names = []
    for label in labels:
        names.append(f"{label}-{seen[label]}" if label and counts[label] > 1 else label)
        seen[label] += 1
    return tuple(names)
