"""A batch on this machine, in a process for each core."""

import multiprocessing
import traceback
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

from threadpoolctl import threadpool_info, threadpool_limits

from minvol import MinvolError
from minvol.runtime.processes import end_with_parent
from minvol_cli.batch.summary import Row
from minvol_cli.batch.tasks import Task
from minvol_cli.solving import compile_kernels, cores, solve_here
from minvol_cli.terminal import EXPECTED_ERRORS

Report = Callable[[float], None]  # gets the sum of the running solves' fractions

_REDRAW_SECONDS = 0.2
_fractions: Any = None  # in a worker: memory shared with the parent, with a place for each worker


def run_here(tasks: list[Task], workers: int | None, report: Report) -> Generator[Row, None, None]:
    """Yield each task's row as it ends. A process that dies costs only the file that killed it."""
    waiting, workers = deque(tasks), min(workers or cores(), len(tasks))
    if waiting:
        compile_kernels()
    while waiting:
        for suspect in (yield from _until_a_death(waiting, workers, report)):
            # By itself it has all the memory, and no other file can be to blame.
            if workers == 1 or (yield from _until_a_death(deque([suspect]), 1, report)):
                died = MinvolError("The process that solved it died, as when memory runs out.")
                yield Row.failed(suspect.file, died)


def _until_a_death(
    waiting: deque[Task], workers: int, report: Report
) -> Generator[Row, None, list[Task]]:
    """Take tasks from `waiting`, and return those that were under way if a process died."""
    context = multiprocessing.get_context("spawn")
    allowed = min((library["num_threads"] for library in threadpool_info()), default=cores())
    fractions, threads = context.RawArray("d", workers), max(1, min(allowed, cores() // workers))
    running: dict[Future[Row], tuple[int, Task]] = {}
    pool = ProcessPoolExecutor(workers, context, _start, (fractions,))
    try:
        while waiting or running:
            for place in set(range(workers)) - {place for place, _ in running.values()}:
                if waiting:
                    running[pool.submit(_solve, waiting[0], place, threads)] = place, waiting[0]
                    waiting.popleft()
            for future in wait(running, _REDRAW_SECONDS, FIRST_COMPLETED).done:
                row, (place, _) = future.result(), running.pop(future)
                fractions[place] = 0
                yield row
            report(sum(fractions))
    except BrokenExecutor:
        return [task for _, task in running.values()]
    finally:
        for process in multiprocessing.active_children() if running else ():
            process.terminate()
        pool.shutdown()
    return []


def _start(fractions: Any) -> None:
    global _fractions
    _fractions = fractions
    end_with_parent()


def _solve(task: Task, place: int, threads: int) -> Row:
    def show(_: str, fraction: float | None) -> None:
        _fractions[place] = fraction or 0

    try:
        with threadpool_limits(threads):
            return task.finish(solve_here(task.file, task.arguments, show))
    except EXPECTED_ERRORS as error:
        return Row.failed(task.file, error)
    except Exception as error:  # a fault in minvol, which should not cost the other files
        traceback.print_exc()
        return Row.failed(task.file, MinvolError(f"minvol has a fault: {error!r}."))
