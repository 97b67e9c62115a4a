"""The folder of a study, which remembers what was done to each recording."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from minvol import InputError
from minvol_api.page.report.document import SIGNATURE, Part, document
from minvol_api.page.report.findings import Findings
from minvol_cli.files import check_new_folder, replacing

Choice = list[int | str]  # numbers and origins


class Record(BaseModel):
    """What became of one recording."""

    file: str  # the input, from the folder
    fit: str
    output: str
    findings: Findings
    made_from: str = ""  # which fit; empty for a failure
    choice: Choice | None = None
    notes: list[str] = []  # the writer's
    command: str | None = None
    body: str = ""  # its part of the report, once all is done

    @property
    def is_written(self) -> bool:
        return self.findings.state in ("cleaned", "unchanged")

    @property
    def is_by_hand(self) -> bool:
        """Such a choice outlasts a run that makes none."""
        return self.choice == [] or any(isinstance(each, int) for each in self.choice or ())

    def owns(self, output: Path) -> bool:
        return bool(self.made_from) and self.output == output.name

    def as_part(self) -> Part:
        findings, choice = self.findings, self.choice
        if self.made_from and not self.body:
            findings = Findings(state="failed", concerns=["It was not finished. Clean it again."])
        said = None if choice is None else ",".join(map(str, choice)) or "none"
        return Part(self.output, findings, self.body, said, self.command)


@dataclass(frozen=True)
class Study:
    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def _records(self) -> Path:
        return self.folder / ".minvol"

    def open(self, inputs: Sequence[Path]) -> None:
        """Make the folder, unless writing in it could cost the user a file."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"--output must be a folder, but {self.folder} is a file.")
        for file in inputs if self.folder.exists() else ():
            places = file.parent, file.resolve().parent
            if any(place.is_dir() and place.samefile(self.folder) for place in places):
                raise InputError(
                    f"{file} is in {self.folder}, where the cleaned file would replace it. "
                    "Give another --output."
                )
        if self.report.exists() and SIGNATURE.encode() not in self.report.read_bytes()[:1000]:
            raise InputError(f"{self.report} is not minvol's. Move it, or give another --output.")
        check_new_folder(self.folder)
        self._records.mkdir(parents=True, exist_ok=True)

    def relative(self, file: Path) -> str:
        return Path(os.path.relpath(file.resolve(), self.folder.resolve())).as_posix()

    def records(self) -> list[Record]:
        found = (self.record(path.stem) for path in sorted(self._records.glob("*.json")))
        return [record for record in found if record]

    def record(self, fit: str) -> Record | None:
        try:
            return Record.model_validate_json((self._records / f"{fit}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, record: Record) -> None:
        with replacing(self._records / f"{record.fit}.json") as partial:
            partial.write_text(record.model_dump_json(), encoding="utf-8")

    def write_report(self, latest: Sequence[Record]) -> None:
        """Of this run's recordings, and of those from earlier runs that still count."""
        records = {
            record.file: record
            for record in self.records()
            if (self.folder / (record.fit if record.made_from else record.file)).exists()
        }
        for record in latest:
            earlier = records.setdefault(record.file, record)
            if earlier.body and not record.body:
                why = " ".join(record.findings.concerns)
                earlier.findings.concerns.append(f"This is from an earlier run. The last: {why}")
            else:
                records[record.file] = record
        parts = [record.as_part() for record in records.values()]
        with replacing(self.report) as partial:
            text = document(f"Cleaning report: {self.folder.resolve().name}", parts)
            partial.write_text(text, encoding="utf-8", errors="replace")
