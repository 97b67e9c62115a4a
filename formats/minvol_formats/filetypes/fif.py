"""FIF through MNE, and, on the user's own machine, the other recordings that MNE reads."""

import os
import shutil
import struct
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol.containers.kinds import kinds_of
from minvol_formats.format import Format
from minvol_formats.grid import Grid
from minvol_formats.messages import cut_short, damage_refused
from minvol_formats.recording import Recording, as_places
from minvol_formats.table import Replacement, Table, Task, as_names, matrix_shape

_QUIET = "error"  # MNE's level of logging
_TAG = struct.Struct(">iiii")  # its kind, type and size, and where the next one is
# Most of these span several files, so only their names tell them apart.
OWN_SUFFIXES = (
    *(".vhdr", ".ahdr", ".ds", ".mff", ".cnt", ".cdt", ".gdf", ".con", ".sqd", ".lay", ".nxe"),
    *(".snirf", ".fif.gz"),
)
_UNITS = {107: "V", 112: "T", 201: "T/m", 6: "mol/L"}  # by FIF's codes


def read_fif(task: Task) -> Table:
    import mne

    class OneFile(mne.io.Raw):  # type: ignore[misc]
        """MNE has no public way not to go on to the file that a split recording names."""

        def _read_raw_file(self, *arguments: Any, **keywords: Any) -> Any:
            part, next_file, buffer_seconds = super()._read_raw_file(*arguments, **keywords)
            if next_file is not None and not task.limits.other_files:
                raise InputError(
                    "This FIF recording goes on in another file, which a server never opens. "
                    "Give its first file to the minvol command, or save a part that fits in one."
                )
            return part, next_file, buffer_seconds

    path = task.path
    with damage_refused("FIF"):
        whole = _whole_tags(task.path)
        if whole or path.suffix in ("", ".gz"):  # MNE goes by the suffix, and an upload has none
            path = Path(tempfile.mkdtemp(prefix="minvol-"), "raw.fif")
            weakref.finalize(task, shutil.rmtree, path.parent, ignore_errors=True)
        if whole:
            os.truncate(shutil.copyfile(task.path, path), whole)
        elif path != task.path:
            path.symlink_to(task.path.absolute())
        try:
            raw = OneFile(path, allow_maxshield="yes", verbose=_QUIET)
        except ValueError as error:
            if whole or not str(error).startswith("No raw data"):
                raise
            raise InputError(
                "This FIF file holds no continuous recording. Send the raw one, or give epochs "
                "to minvol's Python library or client."
            ) from None
        table = _table(raw, task)
    # Gaps are stored as their lengths alone.
    if (size := raw.n_times * len(raw.ch_names) * 2) > task.path.stat().st_size:
        task.limits.check("unpacked_bytes", 4 * size)
    notes = (cut_short(raw.n_times, None, "samples"),) if whole else ()
    return replace(table, notes=notes, companions=raw.filenames[1:])


def _whole_tags(path: Path) -> int | None:
    """Where the last whole tag ends, if the file is cut short inside the next.

    MNE would follow a circle of tags for ever, and take a file cut short for a short one.
    """
    position, seen, end = 0, set(), path.stat().st_size
    with path.open("rb") as file:
        while 0 <= position < end:
            file.seek(position)
            _, _, size, following = _TAG.unpack(file.read(_TAG.size).ljust(_TAG.size, b"\0"))
            if position in seen or size < 0:
                raise ValueError("a tag is not where or what it claims")
            if position + _TAG.size + size > end:
                return position
            seen.add(position)
            position = following or position + _TAG.size + size
    return None


def _is_own_recording(task: Task) -> bool:
    return task.limits.other_files and task.path.name.lower().endswith(OWN_SUFFIXES)


def _read_own_recording(task: Task) -> Table:
    import mne

    try:
        is_neuroscan = task.path.suffix.lower() == ".cnt" and _starts(task.path, b"Version")
        raw = (mne.io.read_raw_cnt if is_neuroscan else mne.io.read_raw)(task.path, verbose=_QUIET)
    except Exception as error:
        raise InputError(
            f"MNE cannot read {task.path.name} ({error}). Export it as EDF from the program that "
            "recorded it, or open it with MNE's own reader and options, and save it as FIF."
        ) from error
    return replace(_table(raw, task), companions=[task.path, *filter(None, raw.filenames)])


def _starts(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _table(raw: Any, task: Task) -> Table:
    def window(start: int, stop: int) -> Array:
        with damage_refused(task.path.suffix[1:].upper() or "FIF"):
            values: Array = raw.get_data(None, start, stop, verbose=_QUIET)
        return values

    shape = matrix_shape((len(raw.ch_names), int(raw.n_times)), task)
    dtype = window(0, 1).dtype
    if raw.orig_format == "single":  # the solver needs to know of that rounding
        dtype = np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
    return Table(
        Grid.of_samples(shape, dtype, window),
        partial(_write_back, raw, task),
        row_names=as_names(raw.ch_names),
        layout="columns",
        about=_about(raw),
    )


def _about(raw: Any) -> Recording:
    from minvol.containers.mne_objects import acquisition, marks_of, sensor_positions

    info = raw.info
    return Recording(
        kinds=kinds_of(raw.ch_names, types=raw.get_channel_types()),
        units=tuple(_UNITS.get(channel["unit"], "") for channel in info["chs"]),
        positions=as_places(sensor_positions(info)),
        bads=tuple(info["bads"]),
        acquisition=acquisition(info),
        rate=info["sfreq"],
        **marks_of(raw),
    )


def _write_back(raw: Any, task: Task, new: Replacement, target: Path) -> Sequence[str]:
    size = 8 * len(new.channels) * len(new.samples)
    task.limits.check("unpacked_bytes", size, "Ask for npy, which is written in pieces.")
    cleaned, channels = raw.copy().load_data(verbose=_QUIET), np.flatnonzero(new.channels)
    for _, samples, values in new.grid.tiles():
        cleaned[channels, samples] = values[channels]
    if new.history:
        cleaned.info["description"] = f"{raw.info['description'] or ''}\n{new.history}".strip()
    # Single floats hold every short, but not every code of a 32-bit trigger.
    precision = "single" if raw.orig_format in ("single", "short") else "double"
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        cleaned.save(Path(folder, "raw.fif"), fmt=precision, verbose=_QUIET)
        first, *others = Path(folder).iterdir()
        if others:
            raise InputError(
                "The answer is past the 2 GB of one FIF file. Use edf or npy.", "format"
            )
        first.replace(target)
    return ()


_TYPE = "application/x-fif"
FORMATS = [
    Format("fif", [".fif"], _TYPE, rb"\0\0\0\x64\0\0\0\x1f\0\0\0\x14", read_fif),
    Format("mne", [".fif"], _TYPE, b"", _read_own_recording, claims=_is_own_recording),
]
