"""Where each file's fit goes, and whether it is there already."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from minvol import InputError
from minvol_cli.batch.summary import Row
from minvol_cli.files import STDIN
from minvol_cli.solving import Arguments, Json, Outputs, Solved, split
from minvol_client.batch import as_name
from minvol_client.upload import packed_if_spanning
from minvol_formats import FactorizeOptions, read_result


@dataclass(frozen=True)
class Task:
    file: Path
    result: Path
    outputs: Outputs
    arguments: Arguments
    fingerprint: str = ""  # of the data and the options; the saved fit keeps it

    def identified(self) -> Self:
        """With its fingerprint, which takes reading the file."""
        options, _ = split(self.arguments)
        given = FactorizeOptions.parse(**options).model_dump_json(exclude_defaults=True)
        digest = hashlib.sha256(given.encode())
        if "variable" not in options and (packed := packed_if_spanning(self.file)):
            for chunk in packed.chunks():
                digest.update(chunk)
        elif self.file.is_file():
            with self.file.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        else:
            raise InputError(
                "It is not a file." if self.file.exists() else "There is no such file."
            )
        return replace(self, fingerprint=digest.hexdigest())

    def earlier_row(self, again: bool) -> Row | None:
        """The row of a fit that is done. Refuses to replace anything but this file's own fit."""
        if not self.result.exists():
            return None
        description = _description_in(self.result)
        made = description.get("made_from") or {}
        if made.get("fingerprint") == self.fingerprint:
            return None if again else self._kept(description)
        if made.get("file") != self._relative_file():
            raise InputError(
                f"{self.result} exists, and was not made from this file by a run into this folder. "
                "Move it away, or give another --output."
            )
        return None

    def finish(self, solved: Solved) -> Row:
        """Save the fit, and make its plots and sounds."""
        made = {"file": self._relative_file(), "fingerprint": self.fingerprint}
        self.outputs.save(replace(solved, description=solved.description | {"made_from": made}))
        self._export(solved)
        return Row.of(self.file, self.result, solved.description)

    def _kept(self, description: Json) -> Row | None:
        if not all(mark.is_file() and mark.read_text() == self.fingerprint for mark in self._marks):
            if self.result.suffix == ".mat":  # which cannot be opened as a fit
                return None
            self._export(Solved(*read_result(self.result)))
        return Row.of(self.file, self.result, description, is_kept=True)

    @property
    def _marks(self) -> list[Path]:
        """Files that say which fit a folder's plots or sounds are of, once all are there."""
        folders = {self.outputs.plot_format: self.outputs.plots, "wav": self.outputs.sources}
        return [folder / f".{format}-of" for format, folder in folders.items() if folder]

    def _export(self, solved: Solved) -> None:
        for mark in self._marks:
            mark.unlink(missing_ok=True)
        self.outputs.export(solved)
        for mark in self._marks:
            mark.write_text(self.fingerprint)

    def _relative_file(self) -> str:
        return Path(os.path.relpath(self.file.resolve(), self.result.parent.resolve())).as_posix()


def plan(files: list[Path], folders: Outputs, format: str, arguments: Arguments) -> list[Task]:
    """A task for each distinct file, named so that no two share a fit."""
    if STDIN in files:
        raise InputError("Standard input goes by itself, with -o FILE.npz or -o FILE.mat.")
    files, tasks = distinct(files), []
    for file, name in zip(files, names_of(files), strict=True):
        assert folders.result
        result = folders.result / f"{name}.{format}"
        plots, sources = (each and each / name for each in (folders.plots, folders.sources))
        outputs = replace(folders, result=result, plots=plots, sources=sources)
        outputs.spare(files)
        tasks.append(Task(file, result, outputs, {"name": as_name(name)} | arguments))
    return tasks


def distinct(files: list[Path]) -> list[Path]:
    return list({file.resolve(): file for file in reversed(files)}.values())[::-1]


def names_of(files: list[Path]) -> list[str]:
    """Each file's stem or, where stems collide, as much more of its path as tells them apart."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 - links keep their names
    top = Path(os.path.commonpath([path.parent for path in paths]))
    longer: list[Callable[[Path], str]] = [
        lambda path: "_".join(path.relative_to(top).with_suffix("").parts),
        lambda path: "_".join(path.relative_to(top).parts),
        lambda path: f"{path.name}_{paths.index(path)}",
    ]
    names = [path.stem for path in paths]
    for name_of in longer:
        counts = Counter(name.casefold() for name in names)
        names = [
            name if counts[name.casefold()] == 1 else name_of(path)
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def _description_in(result: Path) -> Json:
    """Empty for a file that is not a saved fit."""
    try:
        if result.suffix == ".npz":
            return read_result(result, names=())[0]
        from scipy.io import loadmat

        wanted = ["made_from", "status", "diagnostics", "job"]
        found: dict[str, Any] = loadmat(result, variable_names=wanted, simplify_cells=True)
    except Exception:  # SciPy raises many kinds on a stranger's file
        return {}
    return found
