"""Many files in one command: a fit for each in a folder, one progress bar and one summary."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from minvol import InputError
from minvol_cli.batch.summary import Row, exit_code, print_summary
from minvol_cli.batch.tasks import Task, plan
from minvol_cli.files import check_new_folder
from minvol_cli.solving import Arguments, Outputs, Required
from minvol_cli.terminal import EXPECTED_ERRORS, progress_bar
from minvol_formats import ResultFormat


@dataclass(frozen=True)
class Batch:
    folders: Outputs  # each file gets a fit in the first, and a folder in each of the others
    format: ResultFormat
    arguments: Arguments
    url: str | None
    workers: int | None
    again: bool

    def run(self, files: list[Path], require: Required | None, as_json: bool) -> int:
        """Solve what is not done, print the summary, and return the exit code."""
        folder = self.folders.result
        if folder is None or (folder.suffix.lower() in (".npz", ".mat") and not folder.is_dir()):
            raise InputError("Several files need a folder for their fits. Give -o FOLDER.")
        check_new_folder(folder)
        tasks = plan(files, self.folders, self.format, self.arguments)
        folder.mkdir(parents=True, exist_ok=True)
        rows: dict[Path, Row] = {}
        try:
            solve_all(tasks, rows, self.url, self.workers, self.again)
        finally:  # what was done before an interruption or an outage is worth telling too
            print_summary([rows[task.file] for task in tasks if task.file in rows], folder, as_json)
        return exit_code(rows.values(), require)


def solve_all(
    tasks: list[Task], rows: dict[Path, Row], url: str | None, workers: int | None, again: bool
) -> None:
    """Give each task its row in `rows`, which keeps those that ended if this is interrupted."""
    with progress_bar() as show:

        def report(under_way: float) -> None:
            show(f"{len(rows)} of {len(tasks)} files", (len(rows) + under_way) / len(tasks))

        waiting = []
        for task in tasks:
            report(0)
            try:
                identified = task.identified()
                if row := identified.earlier_row(again):
                    rows[task.file] = row
                else:
                    waiting.append(identified)
            except EXPECTED_ERRORS as error:
                rows[task.file] = Row.failed(task.file, error)
        if url:
            from minvol_cli.batch.server import run_on_server

            finished = run_on_server(url, waiting, again, report)
        else:
            from minvol_cli.batch.processes import run_here  # which loads the solver

            finished = run_here(waiting, workers, report)
        with closing(finished):
            for row in finished:
                rows[row.file] = row
