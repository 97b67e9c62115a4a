"""One factorization in this process, and what is written of one from here or from a server."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import typer

import minvol
from minvol import Factorization, InputError, Model
from minvol.arrays import Array
from minvol_cli.files import as_regular_file, check_new_folder, replacing, spare
from minvol_cli.terminal import ShowProgress
from minvol_formats import FactorizeOptions, Grid, Limits, read, result_chunks, write_sound
from minvol_jobs.kinds.base import Work
from minvol_jobs.kinds.factorization import KIND
from minvol_jobs.metadata import Metadata

Json = dict[str, Any]
Arguments = dict[str, Any]  # the flags that were given, as text, but `init` as a matrix
Required = Literal["exact", "stable", "partial"]
ModelT = TypeVar("ModelT", bound=Model)
PlotFormat = Literal["png", "svg"]

OPTIONS = [*FactorizeOptions.model_fields, *Metadata.model_fields]
_VERDICTS = ("unidentified", "partial", "stable", "exact")


@dataclass(frozen=True)
class Solved:
    description: Json  # the JSON result, less its arrays
    arrays: Mapping[str, Array | Grid]  # a long S is a grid, which is computed as it is saved

    def array(self, name: str) -> Array:
        array = self.arrays[name]
        return array.load() if isinstance(array, Grid) else array

    def assemble(self, kind: type[ModelT]) -> ModelT:
        """As a `Model`, or with S as a `Factorization`."""
        arrays = {name: self.array(name) for name in kind.ARRAYS if name in self.arrays}
        return kind.assemble(self.description, arrays)


@dataclass(frozen=True)
class Outputs:
    """Where one fit's files go."""

    result: Path | None = None
    plots: Path | None = None
    plot_format: PlotFormat = "png"
    sources: Path | None = None

    def check_folders(self) -> None:
        for folder in filter(None, (self.plots, self.sources)):
            check_new_folder(folder)

    def spare(self, inputs: list[Path]) -> None:
        for sound in self.sources.glob("source_*.wav") if self.sources else ():
            spare(inputs, sound, "--sources")

    def save(self, solved: Solved) -> None:
        if self.result:
            form: Any = self.result.suffix.lower()[1:]
            chunks = result_chunks(form, solved.arrays, solved.description)
            with replacing(self.result) as partial, partial.open("wb") as file:
                file.writelines(chunks)

    def export(self, solved: Solved) -> None:
        """The plots and the sounds."""
        if not (self.plots or self.sources):
            return
        fit = solved.assemble(Factorization)
        if self.plots:
            from minvol_plots import write_plots

            write_plots(fit, self.plots, self.plot_format)
        if self.sources:
            _write_sounds(fit, self.sources)


def split(arguments: Arguments) -> tuple[Arguments, Metadata]:
    """The options of the solver and the reader, and what is only said about the job."""
    said = {name: arguments[name] for name in Metadata.model_fields if name in arguments}
    return {name: arguments[name] for name in arguments.keys() - said}, Metadata.parse(**said)


def meets(status: str | None, verdict: str | None, required: Required | None) -> bool:
    if required is None:
        return True
    rank = _VERDICTS.index(verdict or "unidentified")
    return status == "converged" and rank >= _VERDICTS.index(required)


def compile_kernels() -> None:
    if not minvol.kernels_cached():
        typer.echo("Compiling the solver's kernels. This happens once.", err=True)
        minvol.warm_up()


def solve_here(file: Path, arguments: Arguments, show: ShowProgress) -> Solved:
    show("reading", None)
    options, metadata = split(arguments)
    with as_regular_file(file) as path:
        reading = read(path, KIND.Spec, options, limits=Limits.for_own_files())
        compile_kernels()
        source = reading.source.model_dump(mode="json") | {"filename": path.name}
        X = {"X": reading.matrix(), **reading.beside()}
        work = Work(X, source, lambda now: show(now.stage, now.fraction), may_stream=True)
        output = KIND.run(reading.options, work)
    said = metadata.model_dump(exclude_defaults=True)
    return Solved(output.describe() | said, {**output.arrays, **output.streamed})


def _write_sounds(fit: Factorization, folder: Path) -> None:
    """A file for each source, each at its own full scale."""
    if not fit.rate:
        raise InputError(
            "--sources needs the samples a second, and the file has none. Give --rate."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for j, source in enumerate(fit.S):
        with replacing(folder / f"source_{j}.wav") as partial:
            write_sound(source[None], partial, fit.rate)
