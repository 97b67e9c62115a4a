"""The steps from X to the fitted columns, in their order, and the notes that tell of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.exact.descent import Descend
from minvol.exact.driver import Plan
from minvol.exact.iterate import Iterate
from minvol.exact.offset import SmallOffset, on_both
from minvol.exact.problem import Problem
from minvol.exact.rotation import Rotate
from minvol.exact.snap import Snap
from minvol.exact.solve import solve
from minvol.options import Options
from minvol.prepare.columns import Columns
from minvol.prepare.highpass import Highpassed
from minvol.prepare.quiet_cells import at_the_floor, sensor_noise
from minvol.prepare.ranges import samples_in
from minvol.prepare.selection import Selection
from minvol.prepare.stretches import Levelled, levelled
from minvol.prepare.time_frequency import Spectra, sparsest_frame
from minvol.prepare.validation import check_finite, check_rate
from minvol.runtime.context import Context
from minvol.runtime.threads import BlockPool
from minvol.screening.held import held_samples
from minvol.screening.loud import loud_junk
from minvol.screening.screening import Screening

_ROUNDS = 3  # of the search for loud junk, one kind of which may hide another
_MEAN_ENTRIES = 1 << 22
_DEVIATIONS = 4.5
_SAME = 0.1  # a leak between the sources of two answers
_DESCEND = Descend(widths=(0.3, 0.1, 0.03), settled=1e-4, on_subsample=True)
_TO_ZEROS: Plan = (*on_both(Rotate(), _DESCEND, Snap()), SmallOffset(Snap()))


@dataclass(frozen=True, eq=False)
class Preprocessed:
    """What is fitted in place of X."""

    columns: Columns
    options: Options  # for the solve of `columns`
    kept: Selection
    notes: tuple[str, ...]
    breaks: Array  # between the samples of `waveforms`
    cutoff: float | None = None  # as in `Model`
    level: Array | None = None  # (d,), what a filter or a transform took from X
    frame: int | None = None  # of the transform
    skipped: Array = field(default_factory=lambda: np.zeros(0, int))  # columns of noise alone

    @property
    def informative(self) -> Columns:
        """The columns that the solve reads."""
        return _plain(Selection(self.columns, self.skipped))

    def for_all_columns(self, answer: Iterate) -> Iterate:
        """The solve's answer, with laws and noise that allow for the skipped columns."""
        if answer.model is None or not len(self.skipped):
            return answer
        share = len(self.skipped) / self.columns.shape[1]
        noise = sensor_noise(self.columns, self.skipped)
        return replace(answer, model=answer.model.more_often_zero(share, noise))

    @property
    def waveforms(self) -> Columns:
        """`columns` before any transform."""
        return self.columns.X if isinstance(self.columns, Spectra) else self.columns


def preprocess(
    X: Columns,
    options: Options,
    names: Sequence[str] | None,
    pool: BlockPool,
    cutoff: float | None = None,
) -> Preprocessed:
    """Leave out the ignored and the bad samples, then filter the rest, then transform it.

    So no bad sample rings through the filter. But drift hides glitches, so they are looked for
    again in a filtered copy. `cutoff`, in cycles a sample, is a high-pass if the options have none.
    """
    check_rate(options)
    if options.highpass and options.rate:
        cutoff = options.highpass / options.rate
    kept = Selection(X, samples_in(options.ignore or []))
    rank = options.atoms or X.shape[0]
    screening = Screening(kept, fewest=2 * min(rank, kept.shape[1] // 3))
    drops = options.outliers == "drop" and options.method != "ladmm"
    if len(kept.left_out) or (not drops and (cutoff or options.domain != "samples")):
        check_finite(X)  # while a message can still give the sample's own number
    if drops:
        screening.leave_out(held_samples(_plain(kept), pool))
    if drops and cutoff:
        screening.leave_out(loud_junk(_plain(screening.kept), rank, pool))
    columns = _steady(screening.kept, options, cutoff, pool)
    for _ in range(_ROUNDS if drops else 0):
        if not screening.leave_out(loud_junk(columns, rank, pool)):
            break
        columns = _steady(screening.kept, options, cutoff, pool)
    kept, notes = screening.kept, screening.notes(names)
    breaks = kept.renumbered(options.breaks or [])
    solved = options
    if isinstance(columns, Levelled):  # a one-sided source's zero is not at its level
        cutoff, solved = 0.0, options.model_copy(update={"offset": "fit"})
        notes.append(f"The {len(breaks) + 1} stretches differ in level, so each had its own.")
    if cutoff is None and options.domain == "samples":
        return Preprocessed(columns, options, kept, tuple(notes), breaks)

    level = _level(kept, options)
    if cutoff:
        where = f"{cutoff * options.rate:.6g} Hz" if options.rate else f"{cutoff:g} cycles a sample"
        notes.append(f"The fit was made on a copy high-passed at {where}.")
    if options.domain == "samples":
        return Preprocessed(columns, solved, kept, tuple(notes), breaks, cutoff, level)
    left = level if cutoff is None else np.zeros_like(level)
    spectra = Spectra(columns, left, frame := sparsest_frame(columns, left))
    notes.append(f"The fit was made in time and frequency, in frames of {frame} samples.")
    skipped = np.zeros(0, int) if options.method == "ladmm" else at_the_floor(spectra, pool)
    options = options.model_copy(update={"offset": "none"})
    return Preprocessed(spectra, options, kept, tuple(notes), breaks, cutoff, level, frame, skipped)


def _plain(kept: Selection) -> Columns:
    return kept if len(kept.left_out) else kept.X


def _steady(kept: Selection, options: Options, cutoff: float | None, pool: BlockPool) -> Columns:
    """Each stretch high-passed, or less its level if they differ in that, or else as it is."""
    X, breaks = _plain(kept), kept.renumbered(options.breaks or [])
    if cutoff:
        return Highpassed(X, cutoff, breaks, pool.pulse)
    if not len(breaks) or options.offset == "none" or options.method in ("ladmm", "nonnegative"):
        return X
    rest = levelled(X, breaks, pool)
    return X if rest is None or _is_exact_as_it_is(rest, options, pool) else rest


def _is_exact_as_it_is(rest: Levelled, options: Options, pool: BlockPool) -> bool:
    """Whether X has exact sources, whose bursts made the levels seem to differ.

    A source that has no zeros in some stretch may be a level, unless `rest` has it too.
    """

    def answer(columns: Columns) -> Iterate:
        context = Context(options, pool, np.random.default_rng(options.seed))
        return solve(_TO_ZEROS, Problem.of(columns, options, pool), context)

    with suppress(InputError):
        if not (plain := answer(rest.X)).exact_rows:
            return False
        white, probe = plain.whitening, np.arange(0, n := rest.shape[1], n // 8192 + 1)
        sizes = np.abs((rows := plain.W[: white.k]) @ white.coordinates(rest.X.read(probe)))
        starts = np.unique(np.searchsorted(probe, [0, *rest.breaks]).clip(max=len(probe) - 1))
        is_zero = sizes < 1e-3 * np.quantile(sizes, 0.99, axis=1, keepdims=True)
        has_zeros = np.add.reduceat(is_zero - 0.05, starts, axis=1) > 0
        if has_zeros.all() or has_zeros.any(axis=0).mean() < 0.9:
            return bool(has_zeros.all())
        other = answer(rest)
        leaks = np.sort(np.abs(white.unmixer(rows) @ other.whitening.dictionary(other.W)))
        return bool(np.all(leaks[:, -2] < _SAME * leaks[:, -1]))
    return False


def _level(kept: Selection, options: Options) -> Array:
    """X's mean, if it is to have an offset: a filter or a transform hides where its zero is."""
    samples = kept.spaced(max(_MEAN_ENTRIES // kept.shape[0], 256))
    mean = samples.mean(axis=1)
    error = np.abs(samples - mean[:, None]).mean(axis=1) / np.sqrt(samples.shape[1])
    is_clear = options.offset == "auto" and np.any(np.abs(mean) > _DEVIATIONS * error)
    return np.asarray(mean if is_clear or options.offset == "fit" else np.zeros_like(mean))
