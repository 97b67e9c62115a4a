"""Independent calls, spread over new processes of this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

from minvol.errors import InputError, MinvolError

T = TypeVar("T")
R = TypeVar("R")


def spread(call: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`call(item)` for each item, as they finish. One worker is this process."""
    if workers < 1:
        raise InputError("workers must be at least 1.", "workers")
    if workers == 1:
        yield from map(call, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start)
    try:
        # Not `pool.map`, which holds a future for every item, and can hang if a worker dies.
        waiting = iter(items)
        running = {pool.submit(call, item) for item in islice(waiting, 2 * workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
            running |= {pool.submit(call, item) for item in islice(waiting, len(done))}
    except BrokenExecutor as error:
        raise MinvolError(
            "A worker process died. If memory ran out, use fewer workers. "
            'In a script, make this call under `if __name__ == "__main__":`.'
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    end_with_parent()
    threadpool_limits(1)  # the processes are the parallelism


def end_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, and with no traceback
    threading.Thread(target=watch, daemon=True).start()
