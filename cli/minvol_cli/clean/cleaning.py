"""One recording of a study: what its files are called, and what is done once it has a fit."""

import hashlib
import shlex
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from minvol import InputError, MinvolError
from minvol.origins.choice import ARTEFACTS, Origin, suggested
from minvol_api.page.report.document import body_of
from minvol_api.page.report.findings import Findings, by_origin
from minvol_cli.batch.summary import Row
from minvol_cli.batch.tasks import Task, distinct, names_of
from minvol_cli.clean.study import Choice, Record, Study
from minvol_cli.files import replacing
from minvol_cli.solving import Arguments, Outputs, Solved
from minvol_cli.terminal import EXPECTED_ERRORS
from minvol_client.batch import as_name
from minvol_formats import (
    FileOptions,
    Limits,
    apply,
    as_list,
    format_for,
    load,
    load_model,
    load_result,
    quote,
    read_result,
)
from minvol_formats.filetypes.fif import OWN_SUFFIXES
from minvol_jobs.metadata import Metadata

_RECORDINGS = (".edf", ".bdf", ".set", ".fif", *OWN_SUFFIXES)
_COMPANIONS = {".fdt": ".set", ".eeg": ".vhdr", ".vmrk": ".vhdr"}


@dataclass(frozen=True, kw_only=True)
class Cleaning(Task):
    study: Study
    output: Path
    choice: Choice | None

    def earlier_row(self, again: bool) -> Row | None:
        record = self.study.record(self.result.name)
        if self.output.exists() and not (record and record.owns(self.output)):
            raise InputError(
                f"{self.output} exists, and was not cleaned into this folder. "
                "Move it away, or give another --output."
            )
        if row := super().earlier_row(again):
            self._clean()
        elif any(isinstance(each, int) for each in self.choice or ()):
            raise InputError(
                "The numbers in --remove are those of an earlier fit, and there is none of this "
                "file with these options. Give the earlier options, or clean it first."
            )
        return row

    def finish(self, solved: Solved) -> Row:
        row = super().finish(solved)
        self._clean()
        return row

    def ending(self, row: Row) -> Record:
        """What became of it in this run. A failure is remembered unless it would hide a result."""
        record = self.study.record(self.result.name)
        if record and not row.error:
            return record
        failure = self._record(findings=Findings(state="failed", concerns=[row.error or ""]))
        if not (record and record.made_from):
            self.study.save(failure)
        return failure

    def _clean(self) -> None:
        try:
            self._bring_up_to_date()
        except EXPECTED_ERRORS:
            raise
        except Exception as error:  # which should not cost the other files, nor every later run
            traceback.print_exc()
            raise MinvolError(f"minvol has a fault: {error!r}.") from error

    def _bring_up_to_date(self) -> None:
        """Write the output and the record, unless they are already those of this fit and choice."""
        description, arrays = read_result(self.result, ["A"])
        made_from = hashlib.sha256(arrays["A"].tobytes() + self.fingerprint.encode()).hexdigest()
        choice, earlier = self.choice, self.study.record(self.result.name)
        was_by_hand = choice is None and earlier is not None and earlier.is_by_hand
        if earlier and earlier.made_from == made_from:
            choice = earlier.choice if was_by_hand else choice
            is_same = (earlier.choice, earlier.file) == (choice, self.study.relative(self.file))
            if is_same and earlier.body and earlier.is_written == self.output.exists():
                return

        fit = load_result(self.result)
        origins = [each for each in choice or () if isinstance(each, str)]
        numbers = fit.check_components(each for each in choice or () if isinstance(each, int))
        unwanted = ARTEFACTS if choice is None else origins
        removed = sorted({*suggested(fit.diagnostics, unwanted), *numbers})
        findings = Findings.of(fit, description, removed, unwanted)
        if was_by_hand and choice is None:
            findings.concerns.append("Its fit is new, so the earlier --remove no longer holds.")
        reading = {k: v for k, v in self.arguments.items() if k in FileOptions.model_fields}
        reading["layout"] = description["input"]["layout"]  # `load` would turn fewer tables
        record = self._record(
            findings=findings,
            made_from=made_from,
            choice=choice,
            command=self._command(removed),
        )
        body = body_of(fit, findings, load(self.file, **reading) if removed else None)
        del fit

        self.study.save(record)  # with no body, it counts as interrupted
        if record.is_written:
            record.notes = self._write(findings, reading)
        else:
            self.output.unlink(missing_ok=True)
        self.study.save(record.model_copy(update={"body": body}))

    def _write(self, findings: Findings, reading: Arguments) -> list[str]:
        components = [each.component for each in findings.removed] or "none"
        arguments = reading | {"components": components}
        arguments["format"] = format_for(self.output, self.file)
        said = f"removed {by_origin(findings.removed) or 'nothing'}"
        model, limits = load_model(self.result), Limits.for_own_files()
        with replacing(self.output) as target:
            done = apply(model, "remove", self.file, arguments, target, limits, history=said)
        return list(done.notes)

    def _record(self, **known: object) -> Record:
        names = {"file": self.study.relative(self.file), "output": self.output.name}
        return Record.model_validate(names | {"fit": self.result.name} | known)

    def _command(self, removed: list[int]) -> str:
        solving = {k: v for k, v in self.arguments.items() if k not in Metadata.model_fields}
        flags = [f"--{name.replace('_', '-')}={text}" for name, text in solving.items()]
        chosen = ["--remove", ",".join(map(str, removed)) or "none"]
        return shlex.join(
            ["minvol", "clean", str(self.file), "-o", str(self.study.folder), *flags, *chosen]
        )


def parse_choice(given: Sequence[str]) -> Choice:
    """The words of `--remove`."""
    words = {word.lower() for word in as_list(",".join(given))}
    if unknown := sorted(w for w in words - {"none", *Origin} if not w.isdecimal()):
        raise InputError(
            f"--remove takes {', '.join(Origin)}, none, or the numbers of components, "
            f"unlike {quote(unknown[0])}."
        )
    return [int(word) if word.isdecimal() else word for word in sorted(words - {"none"})]


def plan(
    given: list[Path], study: Study, choice: Choice | None, arguments: Arguments
) -> list[Cleaning]:
    """A task for each recording, with names of its own. One that the folder knows keeps them."""
    files = distinct(list(_recordings(given)))
    if files[1:] and any(isinstance(each, int) for each in choice or ()):
        raise InputError("Each file numbers its own components, so give one, or only origins.")
    study.open(files)
    known = {record.file: record for record in study.records() if record.made_from}
    absent = known.keys() - set(map(study.relative, files))
    others = [path for file in sorted(absent) if (path := (study.folder / file).resolve()).exists()]
    uses = Counter(_written_as(file).casefold() for file in files + others)
    tasks = []
    for file, name in zip(files, names_of(files + others), strict=False):
        output, suffix = _written_as(file), Path(_written_as(file)).suffix
        if uses[output.casefold()] > 1:
            output = name.removesuffix(suffix) + suffix
        fit = f"{name}-fit.npz" if suffix.lower() == ".npz" else f"{name}.npz"
        if record := known.get(study.relative(file)):
            output, fit = record.output, record.fit
        result, named = study.folder / fit, {"name": as_name(name)} | arguments
        cleaned, outputs = study.folder / output, Outputs(result)
        tasks.append(
            Cleaning(file, result, outputs, named, study=study, output=cleaned, choice=choice)
        )
    return tasks


def _recordings(given: list[Path]) -> Iterator[Path]:
    """A folder stands for those in it, and `study/*` has files that only go with another."""
    for path in given:
        if path.is_dir() and not path.name.lower().endswith(OWN_SUFFIXES):
            found = sorted(f for f in path.glob("[!.]*") if f.name.lower().endswith(_RECORDINGS))
            if not found:
                raise InputError(f"{path} is a folder with no recording in it.")
            yield from found
        elif not (owner := _COMPANIONS.get(path.suffix)) or path.with_suffix(owner) not in given:
            yield path


def _written_as(file: Path) -> str:
    """A maker's own format is read through MNE, and comes back as FIF."""
    suffix = next((each for each in OWN_SUFFIXES if file.name.lower().endswith(each)), None)
    return f"{file.name[: -len(suffix)]}.fif" if suffix else file.name
