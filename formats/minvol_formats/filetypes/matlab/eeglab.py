"""EEGLAB's .set: a .mat file with the struct EEG, or with that struct's fields as variables.

It is read within the limits of any .mat: MNE's reader opens whatever file a .set names.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol.containers.kinds import kinds_of
from minvol.containers.marks import marked
from minvol_formats.filetypes.matlab import hdf5
from minvol_formats.filetypes.matlab.v5 import MatFile
from minvol_formats.grid import Grid
from minvol_formats.messages import cut_short, damage_refused, quote
from minvol_formats.recording import Recording, as_places
from minvol_formats.table import Replacement, Table, Task, as_names, matrix_shape

Fields = Mapping[str, Any]

_NEEDED = {"data", "srate", "nbchan"}
_READ = {*_NEEDED, "pnts", "trials", "xmin", "chanlocs", "event", "history"}
# These name or describe the old samples. EEGLAB works out the activations again when it needs them.
_STALE = ("datfile", "icaact", "specdata", "specicaact")
_VOLTS = 1e-6  # EEGLAB's unit
_HEAD_RADIUS = 0.095  # metres; EEGLAB's positions have no fixed unit
_TYPES = {"eeg", "eog", "ecg", "emg", "seeg", "ecog", "dbs", "resp", "gsr", "stim", "misc", "bio"}


def is_set(task: Task) -> bool:
    if _wants_a_matrix(task):
        return False
    file = MatFile.open(task.path)
    by_name = {variable.name: variable for variable in file.elements}
    if "EEG" in by_name and by_name["EEG"].kind == "struct" and "X" not in by_name:
        return b"nbchan\0" in file.start_of(by_name["EEG"])  # the fields' names come first
    return by_name.keys() >= _NEEDED and "X" not in by_name


def is_hdf5_set(task: Task) -> bool:
    return not _wants_a_matrix(task) and hdf5.has_fields(task.path, "EEG", _NEEDED)


def _wants_a_matrix(task: Task) -> bool:
    """With `variable`, the user asks for one matrix of a plain .mat."""
    return bool(task.arguments.get("variable")) or task.name != "X"


def read_set(task: Task) -> Table:
    file = MatFile.open(task.path)
    by_name = {variable.name: variable for variable in file.elements}
    used = ["EEG"] if "EEG" in by_name else sorted(by_name.keys() & _READ)
    task.limits.check("unpacked_bytes", sum(file.elements[by_name[name]].size for name in used))
    fields = {name: file.load(by_name[name], simplify_cells=True) for name in used}
    if "EEG" in fields:
        return _table(
            task, fields["EEG"], partial(file.rewrite_fields, by_name["EEG"]), fields["EEG"]
        )
    return _table(task, fields, file.rewrite, by_name)


def read_hdf5_set(task: Task) -> Table:
    fields, present = hdf5.read_fields(task, "EEG", _READ)
    return _table(task, fields, partial(hdf5.rewrite_fields, task.path, "EEG"), present)


def _table(
    task: Task, fields: Fields, rewrite: Callable[[Path, Fields], None], present: Any
) -> Table:
    """`rewrite` copies the file with some fields changed, and `present` are all that it has."""
    with damage_refused("EEGLAB"):
        d, rate, stored = int(fields["nbchan"]), float(fields["srate"]), fields["data"]
        trials, companions, notes = int(fields.get("trials", 1)), [], []
        if isinstance(stored, str):
            companions.append(_companion(task, stored))
            stored = _samples_in(companions[0], d, int(fields["pnts"]), trials)
        stored = np.asarray(stored)
        trials = stored.shape[2] if stored.ndim == 3 else 1 if companions else trials
        samples = stored.reshape(d, -1, order="F")
        n, length = samples.shape[1], samples.shape[1] // trials
        if companions and n < (claimed := int(fields["pnts"] * fields.get("trials", 1))):
            notes.append(cut_short(n, claimed, "samples"))
        locations = _structs(fields.get("chanlocs"))
        locations = locations if len(locations) == d else []
        labels = [_text(location.get("labels")) for location in locations]
        types = [_text(location.get("type")).lower() for location in locations]
        types = [kind if kind in _TYPES else "eeg" for kind in types] or ["eeg"] * d
        about = Recording(
            kinds=kinds_of(labels or [""] * d, types=types),
            units=("V",) * d,
            positions=as_places(_positions(locations)),
            rate=rate,
            **marked(_events(fields, n, length), n),
        )
    matrix_shape(samples.shape, task)

    def write(new: Replacement, target: Path) -> Sequence[str]:
        data = samples.astype(new.dtype)
        np.copyto(data, new.grid.load() / _VOLTS, where=np.outer(*new.masks))
        changes: dict[str, Any] = {name: np.zeros((0, 0)) for name in _STALE if name in present}
        changes["data"] = data.reshape((d, length, trials)[: 2 + (trials > 1)], order="F")
        said = ["The samples are now in the .set itself."] if companions else []
        if notes:  # cut short, so that it lists samples and epochs that it lacks
            changes |= {name: np.zeros((0, 0)) for name in ("times", "epoch") if name in present}
            changes |= {"data": data, "trials": 1.0, "pnts": float(n)}
            changes |= {"xmin": 0.0, "xmax": (n - 1) / rate}
            if fields.get("trials", 1) > 1:
                said.append(f"Its epochs of {length} samples are now one continuous recording.")
        if new.history:
            changes["history"] = f"{_text(fields.get('history'))}\n% {new.history}".strip()
        rewrite(target, changes)
        return said

    return Table(
        Grid.of(samples.astype(np.result_type(samples, np.float32)) * _VOLTS),
        write,
        row_names=as_names(labels),
        notes=(*notes, *[f"Joined {trials} epochs end to end."] * (trials > 1)),
        layout="columns",
        about=about,
        companions=companions,
    )


def _structs(value: Any) -> list[Fields]:
    """SciPy gives one struct bare, several as a list, and none as an empty array."""
    return [value] if isinstance(value, dict) else value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return "\n".join(map(str, np.ravel("" if value is None else value))).strip()


def _number(value: Any) -> float:
    return float(np.ravel(value)[0]) if np.size(value) == 1 and np.isrealobj(value) else np.nan


def _events(fields: Fields, n: int, length: int) -> Iterator[tuple[str, float, float]]:
    """Latencies count from 1, and a boundary lies half a sample before the new stretch."""
    yield from (("boundary", start, start) for start in range(length, n, length))
    for event in _structs(fields.get("event")):
        text, start = _text(event.get("type")), _number(event.get("latency", ())) - 1
        if np.isfinite(start):
            start, text = np.floor(start + 0.5), "boundary" if text in ("-99", "-99.0") else text
            yield text, start, start + np.nan_to_num(_number(event.get("duration", ())))


def _companion(task: Task, name: str) -> Path:
    if not task.limits.other_files:
        raise InputError(
            f"This .set keeps its samples in another file, {quote(name)}, which a server never "
            "opens. Give the .set to the minvol command, or save it as one file: in EEGLAB, "
            "pop_saveset(EEG, 'savemode', 'onefile')."
        )
    # Pairs are often renamed without the name inside the .set.
    named = task.path.with_name(Path(name.replace("\\", "/")).name)
    for path in (task.path.with_suffix(named.suffix), named):
        if path.is_file() and path != task.path:
            return path
    raise InputError(f"The samples of this .set are in {quote(name)}. Put that file beside it.")


def _samples_in(path: Path, d: int, length: int, trials: int) -> Array:
    """Single floats: sample after sample in a .fdt, and channel after channel in a .dat."""
    values = np.fromfile(path, "<f4")
    if len(values) > d * length * trials:
        raise ValueError(f"{path.name} holds more samples than the .set says")
    if path.suffix.lower() == ".dat":
        values = values.reshape(d, length * trials).T.ravel()
    unit = (d, length) if trials > 1 else (d,)
    whole = len(values) // np.prod(unit)
    return values[: whole * np.prod(unit)].reshape((*unit, whole), order="F")


def _positions(locations: list[Fields]) -> Array | None:
    """EEGLAB's X points to the nose and its Y to the left ear."""
    found = np.array([[_number(each.get(axis, ())) for axis in "YXZ"] for each in locations])
    radii = np.linalg.norm(found := found.reshape(-1, 3) * [-1, 1, 1], axis=1)
    return found * _HEAD_RADIUS / np.median(radii[radii > 0]) if (radii > 0).any() else None
