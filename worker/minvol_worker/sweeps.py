"""Running one piece of a sweep."""

from minvol.sweeps import SweepSpec, run_piece
from minvol_formats import versions
from minvol_worker.work import Outcome, Work


def run_sweep_piece(work: Work) -> Outcome:
    assert work.piece is not None
    trials = run_piece(SweepSpec.parse(**work.spec), work.piece, work.on_progress)
    records = [trial.model_dump(mode="json", exclude_none=True) for trial in trials]
    return Outcome({"trials": records, "versions": versions()})
