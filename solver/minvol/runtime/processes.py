"""Independent calls, spread over new processes of this machine: trials, matrices or files."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any, TypeVar

from threadpoolctl import threadpool_info, threadpool_limits

from minvol.errors import InputError, MinvolError

T = TypeVar("T")
R = TypeVar("R")

_REPORT_SECONDS = 0.2
# In a worker: memory shared with the parent, with a place for each call under way, and its own.
_fractions: Any = [0.0]
_place = 0


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(
    call: Callable[[T], R],
    items: Iterable[T],
    workers: int,
    *,
    if_died: Callable[[T], R] | None = None,
    on_progress: Callable[[float], object] = lambda _: None,
) -> Generator[R, None, None]:
    """`call(item)` for each item, as they finish.

    With `if_died`, a process that dies costs only the item that killed it, which gets that answer.
    Without it a death is an error, and one worker is this process. `on_progress` hears the sum of
    what the calls under way have told `report_fraction`.
    """
    waiting = deque(items)
    if workers < 1:
        raise InputError("workers must be at least 1.", "workers")
    workers = min(workers, len(waiting))
    if workers == 1 and not if_died:
        yield from map(call, waiting)
        return
    places = workers if if_died else 2 * workers  # so that short calls leave no worker idle
    while waiting:
        for suspect in (yield from _until_a_death(call, waiting, workers, places, on_progress)):
            if not if_died:
                raise MinvolError(
                    "A worker process died. If memory ran out, use fewer workers. "
                    'In a script, make this call under `if __name__ == "__main__":`.'
                )
            # By itself it has all the memory, and no other item can be to blame.
            alone = _until_a_death(call, deque([suspect]), 1, 1, on_progress)
            if workers == 1 or (yield from alone):
                yield if_died(suspect)


def report_fraction(fraction: float) -> None:
    """From inside a call: how much of it is done."""
    _fractions[_place] = fraction


def _until_a_death(
    call: Callable[[T], R],
    waiting: deque[T],
    workers: int,
    places: int,
    on_progress: Callable[[float], object],
) -> Generator[R, None, list[T]]:
    """Take items from `waiting`, and return those that were under way if a process died."""
    context = multiprocessing.get_context("spawn")
    allowed = min((library["num_threads"] for library in threadpool_info()), default=cores())
    fractions, threads = context.RawArray("d", places), max(1, min(allowed, cores() // workers))
    running: dict[Future[R], tuple[int, T]] = {}
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, context, _start, (fractions, threads))
    try:
        while waiting or running:
            for place in set(range(places)) - {place for place, _ in running.values()}:
                if waiting:
                    running[pool.submit(_call_at, place, call, waiting[0])] = place, waiting[0]
                    waiting.popleft()
            for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                answer, (place, _) = future.result(), running.pop(future)
                fractions[place] = 0
                yield answer
            on_progress(sum(fractions))
    except BrokenExecutor:
        return [item for _, item in running.values()]
    finally:
        for process in set(multiprocessing.active_children()) - others if running else ():
            process.terminate()
        pool.shutdown()
    return []


def _start(fractions: Any, threads: int) -> None:
    global _fractions
    _fractions = fractions
    threadpool_limits(threads)
    for library in ("OMP", "OPENBLAS", "MKL"):  # for those that are loaded later
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, and with no traceback
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call_at(place: int, call: Callable[[T], R], item: T) -> R:
    global _place
    _place = place
    return call(item)
