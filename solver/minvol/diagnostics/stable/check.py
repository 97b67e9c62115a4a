"""The standing of components without exact zeros: their error bars, their groups, and why.

A source is trusted if it is not Gaussian, can be told from its mixtures with others, and little
can leak into it: by chance, by what refits on separate halves show, or by a misfit of the model.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.causes import Cause, Kind
from minvol.diagnostics.report import MOST_LEAK, Evidence
from minvol.diagnostics.samples import fresh_samples
from minvol.diagnostics.scattered.cone import check_cone
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.bounds import Bounds, bound_errors, with_bias, with_blur
from minvol.diagnostics.stable.groups import MOST_JOINED, trusted_sets
from minvol.diagnostics.stable.misfit import Misfits
from minvol.diagnostics.stable.reading import Reading
from minvol.diagnostics.stable.shapes import PARTNERS, judge_shapes, serial_inflation
from minvol.diagnostics.stable.wide import wide_causes
from minvol.errors import InputError
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.sampling import in_stretches
from minvol.progress import ProgressScope

_FEWEST, _FEWEST_FOR_MISFITS = 32, 64  # samples
_STRETCHES = 16  # as the solve deals them to its halves
_MOST_REAL_LEAK = 0.4  # in a crowded recording: most such sources come back in a second run
_MOST_ERROR = 0.7  # of an atom: about 40 degrees
_MANY = 10  # sources, among which halves from separate starts hardly ever agree by chance
_EXCUSED = 4  # times the variance of sampling. Halves that differ by more may do so for a misfit
_SHARED_FROM = 0.06  # of a source's power, that is another's through a filter
# Refits start from the answer, and stay near it where the likelihood is flat. So a source that is
# not trusted may be so many times farther from the truth.
_UNSETTLED = 3
_TURNED = 0.08  # a squared leak, from each Gaussian source into the others: any rotation would do
_WITH_NOISE = 0.2  # of a squared leak. Half of the samples often miss a source that all show
_COSTS = 0.8  # of correlation, for each unit of squared leak: fitted to simulations and to EEG


@dataclass(frozen=True, eq=False)
class Stability:
    """An entry for each component. NaN stands for no figure."""

    evidence: list[Evidence]
    quality: Array
    errors: Array
    leaks: Array
    agreement: Array
    groups: list[Array] = field(default_factory=list)
    shared: list[bool] = field(default_factory=list)  # for each group: by activity, not confusion
    blame: dict[int, Cause] = field(default_factory=dict)  # for each component that is a misfit
    causes: list[Cause] = field(default_factory=list)  # those worth naming, the worst first

    @classmethod
    def unchecked(cls, k: int) -> "Stability":
        return cls([Evidence.UNCHECKED] * k, _quality(np.full(k, np.inf)), *np.full((3, k), np.nan))


def check_stability(
    solved: Solved,
    scale: int,
    with_repeats: bool,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> Stability:
    """`scale` is the effort's. With `with_repeats`, repeated samples count too."""
    (k, n), model = solved.S.shape, solved.model
    at = in_stretches(n, max(model.A.shape), k, _STRETCHES, 1 if solved.halves else scale)
    X, places = solved.X.read(at), np.arange(len(at))
    if model.W is None:  # codes repeat, and are zero, where the samples are not
        channels = ArrayColumns((X - model.b[:, None]) / (solved.spread[:, None] * len(at)))
        places = fresh_samples(channels, places, 0, rng, not model.noise.any()).at
    elif not with_repeats:
        places = np.searchsorted(at, fresh_samples(solved.S, at, solved.precision.max(), rng).at)
    if len(places) < max(4 * k, _FEWEST) or progress.report(0):
        return Stability.unchecked(k)
    answer = Reading.of(model, X, solved.spread)
    is_amounts = solved.criterion == "nonnegative"  # which need be neither sparse nor independent
    # Without spare channels to show noise, a slow wander that stays above zero looks like them.
    if (
        is_amounts
        and not model.noise.any()
        and len(at) < _FEWEST * serial_inflation(answer.Y).min()
    ):
        return Stability.unchecked(k)
    has_tests = len(at) >= _FEWEST_FOR_MISFITS and not is_amounts
    tests, shares, causes = Misfits(solved, answer, at, X), np.zeros((k, k), bool), list[Cause]()
    try:
        bounds, is_shaped, alike = _refit(solved, answer, X, places, rng, progress.part(0, 0.7))
        squares, part = bounds.squares, progress.part(0.7, 1)
        chance = squares.leaks.sum(axis=1)
        if has_tests and answer.is_wide:
            causes += wide_causes(solved, answer, X, tests.waves, chance, rng, part)
        elif has_tests:
            shares = tests.mutual > _SHARED_FROM
        elif is_amounts:
            cone = check_cone(solved.S.spaced(5000), model.A)
            squares = with_blur(squares, cone.errors, answer.A)
            if cone.doubt:  # the error bars allow for faces that few samples reach
                is_fatal = cone.doubt == "unscattered"
                causes += [Cause(Kind[cone.doubt.upper()], np.full(k, float(is_fatal)), "X")]
        is_blind = solved.criterion == "likelihood" and not (model.noise.any() or answer.is_wide)
        # Among truly crowded sources, a model with noise would take the weaker ones for that.
        is_blind &= not solved.is_crowded or chance.max() < MOST_LEAK**2
        if is_blind and (is_shaped & (chance < MOST_LEAK**2)).any():
            noisy = solved.estimator.with_noise(X, rng, part)
            squares = with_bias(squares, answer, Reading.of(noisy, X, solved.spread).A)
    except InputError:  # a half lacks full rank
        return Stability.unchecked(k)
    usual = np.median(chance)
    most_leak = np.clip(3 * usual**0.5 * solved.is_crowded, MOST_LEAK, _MOST_REAL_LEAK)
    sets = trusted_sets(shares, alike, squares.leaks, is_shaped, most_leak)
    together = (sets == sets[:, None]) & (sets >= 0) & ~np.eye(k, dtype=bool)
    chance, errors = (squares.leaks * ~together).sum(axis=1), np.sqrt(squares.atoms)
    if has_tests:  # within a group, sources may predict one another
        causes += tests.in_the_channels(chance, is_shaped)
        excused = np.minimum(chance, _EXCUSED * bounds.sampling)
        if solved.is_crowded:  # each unsettled source holds some of every other, and predicts it
            excused = np.maximum(chance, usual)
        causes += tests.among_the_sources(excused, is_shaped, ~together)
        errors += tests.atom_errors(excused)
    if progress.report(1):
        return Stability.unchecked(k)

    misfit = np.max([np.zeros(k), *(cause.leaks for cause in causes)], axis=0)
    is_grouped = together.any(axis=1)
    is_vague = (errors > _MOST_ERROR) & ~is_grouped & (not solved.is_crowded)
    is_spoilt = is_vague | (misfit >= MOST_LEAK**2)
    is_trusted = (sets >= 0) & ~np.isin(sets, sets[is_spoilt])
    blame = {j: found for j in range(k) if (found := _to_blame(causes, j, misfit[j], chance[j]))}
    evidence = np.select(
        [np.isin(range(k), list(blame)), is_trusted & is_grouped, is_trusted, ~is_shaped],
        [Evidence.MISFIT, Evidence.GROUPED, Evidence.STABLE, Evidence.NOT_SPARSE],
        np.where(alike.any(axis=1), Evidence.NOT_DISTINCT, Evidence.NOT_REPRODUCED),
    )
    errors = np.minimum(errors * np.where(is_trusted & ~is_grouped, 1, _UNSETTLED), 2**0.5)
    errors[(shares & together).any(axis=1)] = np.nan  # such atoms are arbitrary
    groups = [np.flatnonzero(sets == j) for j in np.unique(sets[is_trusted & is_grouped])]
    # A cause is named if it shows in X itself, or accounts for a fair part of the failures.
    blamed, failed = Counter(cause.kind for cause in blame.values()), int(np.sum(~is_trusted))
    causes = [c for c in causes if c.where or 3 * blamed[c.kind] >= max(1, failed)]
    turned = np.maximum(_UNSETTLED * bounds.expected, _TURNED * (np.sum(~is_shaped) - 2))
    likely = np.where(is_shaped, bounds.expected, turned)
    if model.noise.any() and not answer.is_wide:  # under it, even a sparse source looks Gaussian
        likely = _WITH_NOISE * np.where(is_shaped, 1, _UNSETTLED) * bounds.expected
    return Stability(
        evidence=[Evidence(word) for word in evidence],
        quality=_quality(likely + misfit / 4),
        errors=errors,
        leaks=np.full(k, np.nan) if answer.is_wide else np.sqrt(np.clip(chance, misfit, 1)),
        agreement=bounds.agreement,
        groups=groups,
        shared=[bool(shares[np.ix_(group, group)].any()) for group in groups],
        blame=blame,
        causes=sorted(causes, key=lambda cause: (not cause.where, -blamed[cause.kind])),
    )


def _refit(
    solved: Solved,
    answer: Reading,
    X: Array,
    places: Array,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> tuple[Bounds, Array, Array]:
    """The error bars and the shapes, from the samples of X at these places."""
    (k, n), m = solved.S.shape, X.shape[1]
    ranks, count = (places, m) if solved.halves else (np.arange(len(places)), len(places))
    in_first = ranks * _STRETCHES // count % 2 == 0
    if len(places) < m:
        X, answer = X[:, places], Reading(answer.A, answer.W, answer.Y[:, places])
    in_cells = solved.criterion == "spectral"
    for bounds in bound_errors(solved, answer, X, in_first, m / n, rng, progress):
        leaks = bounds.squares.leaks
        is_hopeful = np.sort(leaks, axis=1)[:, :-MOST_JOINED].sum(axis=1) < _MOST_REAL_LEAK**2
        is_hopeful &= not (solved.is_crowded and k >= _MANY)
        is_shaped, alike = np.ones(k, bool), np.zeros((k, k), bool)
        if solved.criterion != "nonnegative":
            is_shaped, alike = judge_shapes(bounds.held_out, is_hopeful, in_cells)
        if answer.is_wide:  # its filters overlap, so many pairs are alike by nature
            alike &= alike.sum() > 0.8 * PARTNERS * k
        is_tight = leaks.sum(axis=1).max() < (MOST_LEAK / 1.5) ** 2
        is_hopeful &= is_shaped.any() or leaks.sum(axis=1).min() < MOST_LEAK**2
        if not is_hopeful.any() or (is_tight and is_shaped.all() and not alike.any()):
            break
    return bounds, is_shaped, alike


def _to_blame(causes: list[Cause], j: int, worst: float, chance: float) -> Cause | None:
    """For source j. One fault shows in several tests, and the most specific come first."""
    clear = max(worst / 2, 6 * chance, MOST_LEAK**2)
    return next((c for c in causes if c.leaks[j] >= (MOST_LEAK**2 if c.where else clear)), None)


def _quality(leaks: Array) -> Array:
    """From mean squares. It falls to what a random mixture has with its partner among k sources."""
    by_luck = min(0.85, np.sqrt(1.4 * np.log(len(leaks) + 0.6) / len(leaks)))
    return np.asarray(by_luck + (1 - by_luck) * np.exp(-_COSTS * leaks / (1 - by_luck)))
