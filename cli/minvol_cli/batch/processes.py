"""A batch on this machine, in a process for each core."""

import traceback
from collections.abc import Callable, Generator

from minvol import MinvolError
from minvol.runtime.processes import cores, report_fraction, spread
from minvol_cli.batch.summary import Row
from minvol_cli.batch.tasks import Task
from minvol_cli.solving import compile_kernels, solve_here
from minvol_cli.terminal import EXPECTED_ERRORS

Report = Callable[[float], None]  # gets the sum of the running solves' fractions


def run_here(tasks: list[Task], workers: int | None, report: Report) -> Generator[Row, None, None]:
    """Yield each task's row as it ends. A process that dies costs only the file that killed it."""
    if tasks:
        compile_kernels()
    if len(tasks) == 1:  # it has no others to spare, and a new process takes seconds to start
        yield _solve(tasks[0], report)
    else:
        yield from spread(_solve, tasks, workers or cores(), if_died=_died, on_progress=report)


def _died(task: Task) -> Row:
    cause = "The process that solved it died, as when memory runs out."
    return Row.failed(task.file, MinvolError(cause))


def _solve(task: Task, report: Report = report_fraction) -> Row:
    def show(_: str, fraction: float | None) -> None:
        report(fraction or 0)

    try:
        return task.finish(solve_here(task.file, task.arguments, show))
    except EXPECTED_ERRORS as error:
        return Row.failed(task.file, error)
    except Exception as error:  # a fault in minvol, which should not cost the other files
        traceback.print_exc()
        return Row.failed(task.file, MinvolError(f"minvol has a fault: {error!r}."))
