"""A whole sweep on this machine."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Never

from minvol.runtime.processes import spread
from minvol.simulation import Distribution, NumberField
from minvol.sweeps.cells import Sweep, Trial, summarise
from minvol.sweeps.spec import SweepOptions, SweepSpec
from minvol.sweeps.trials import run_piece

_DEFAULT_OPTIONS = SweepOptions()


def sweep(
    *,
    k: int | Sequence[int] = 20,
    n: int | Sequence[int] = range(100, 1001, 100),
    p: float | Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    trials: int = 10,
    distribution: Distribution = "laplace",
    field: NumberField = "real",
    seed: int = 0,
    d: int | None = None,
    snr_db: float | None = None,
    condition_number: float | None = None,
    options: Mapping[str, Any] | SweepOptions = _DEFAULT_OPTIONS,
    workers: int = 1,
    on_progress: Callable[[float], object] | None = None,
    **misspelt: Never,
) -> Sweep:
    """Simulate, factorize and score every combination of k, n and p, several times each.

    The defaults give Figure 1 of Sun and Huang, "Improved Identifiability and Sample Complexity
    Analysis of Complete Dictionary Learning".

    Args:
        k: The numbers of components.
        n: The numbers of samples.
        p: The chances that an entry of S is not zero.
        trials: The trials in each cell of the grid.
        distribution: As for `simulate`.
        field: As for `simulate`.
        seed: Every trial's seed follows from this.
        d: As for `simulate`.
        snr_db: As for `simulate`.
        condition_number: As for `simulate`.
        options: Those of `factorize`, but by default `method="ladmm"` and `diagnostics="none"`.
        workers: More than one means new processes, so a script needs the usual
            `if __name__ == "__main__":`.
        on_progress: Hears the share of the trials that is done.

    Returns:
        Every trial, and a summary of each cell.
    """
    spec = SweepSpec.parse(
        k=k,
        n=n,
        p=p,
        trials=trials,
        distribution=distribution,
        field=field,
        seed=seed,
        d=d,
        snr_db=snr_db,
        condition_number=condition_number,
        options=options,
        **misspelt,
    )
    done: list[Trial] = []
    for piece in spread(partial(run_piece, spec), range(spec.piece_count), workers):
        done += piece
        if on_progress:
            on_progress(len(done) / spec.trial_count)
    return summarise(spec, done)
