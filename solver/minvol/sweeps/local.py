"""A whole sweep on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from functools import partial
from itertools import islice
from typing import Any

from minvol.errors import InputError, MinvolError
from minvol.sweeps.cells import Sweep, Trial, summarise
from minvol.sweeps.spec import SweepSpec
from minvol.sweeps.trials import run_piece


def sweep(
    *, workers: int = 1, on_progress: Callable[[float], object] | None = None, **arguments: Any
) -> Sweep:
    """Run a grid of simulations; `SweepSpec` describes the arguments.

    `on_progress` gets the share of the trials that is done. More than one worker means new
    processes, so a script needs the usual `if __name__ == "__main__":`.
    """
    spec = SweepSpec.parse(**arguments)
    if workers < 1:
        raise InputError("workers must be at least 1.", "workers")
    trials: list[Trial] = []
    for piece in _pieces(spec, min(workers, spec.piece_count)):
        trials += piece
        if on_progress:
            on_progress(len(trials) / spec.trial_count)
    return summarise(spec, trials)


def _pieces(spec: SweepSpec, workers: int) -> Iterator[list[Trial]]:
    run, indices = partial(run_piece, spec), range(spec.piece_count)
    if workers == 1:
        yield from map(run, indices)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        # Not `pool.map`, which holds a future for every piece, and can hang if a worker dies.
        waiting = iter(indices)
        running = {pool.submit(run, index) for index in islice(waiting, 2 * workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
            running |= {pool.submit(run, index) for index in islice(waiting, len(done))}
    except BrokenExecutor as error:
        raise MinvolError(
            "A worker process died. If memory ran out, use fewer workers. "
            'In a script, call sweep under `if __name__ == "__main__":`.'
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, and with no traceback
    threading.Thread(target=watch, daemon=True).start()
