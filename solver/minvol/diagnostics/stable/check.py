"""The standing of components without exact zeros: their error bars, their groups, and why.

A source is trusted if it is not Gaussian, can be told from its mixtures with others, and little
can leak into it: by chance, by what refits on separate halves show, or by a misfit of the model.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.causes import CURE_DOUBT, Cause, Kind, condemned
from minvol.diagnostics.numerics import lengths
from minvol.diagnostics.report import MOST_LEAK, Evidence
from minvol.diagnostics.samples import fresh_samples
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.bounds import Bounds, bound_errors
from minvol.diagnostics.stable.groups import SHARED_FROM, linked_sets, outside, trusted_sets
from minvol.diagnostics.stable.misfit import MisfitTests
from minvol.diagnostics.stable.replicates import Reading
from minvol.diagnostics.stable.shapes import PARTNERS, judge_shapes
from minvol.errors import InputError
from minvol.kernels.linalg import adjoint
from minvol.model import Model
from minvol.prepare.columns import ArrayColumns
from minvol.progress import ProgressScope

_FEWEST = 32  # samples
_STRETCHES = 32  # in which a long recording is sampled
_MOST_MISFIT = 0.2  # a leak. This one is an estimate, where sampling gives an upper bound
# Refits start from the answer, and stay near it where the likelihood is flat. So the atom of a
# source that is not trusted may be so many times farther from the truth.
_UNSETTLED = 3
_NEARLY_ALL = 0.8
_ABOVE_NOISE = 15  # times its power, which a fit with as many atoms as channels underrates
_CLEARLY = 6  # times the squared leak that sampling may give
_ECHO_FROM = 0.03  # less is enough where it links nearly all the sources, as a room does


@dataclass(frozen=True, eq=False)
class Stability:
    """An entry for each component. NaN stands for no figure."""

    evidence: list[Evidence]
    errors: Array
    leaks: Array
    agreement: Array
    groups: list[Array] = field(default_factory=list)
    shared: list[bool] = field(default_factory=list)  # for each group: by activity, not confusion
    blame: dict[int, Cause] = field(default_factory=dict)  # for each component that is a misfit
    causes: list[Cause] = field(default_factory=list)  # those worth naming, the worst first

    @classmethod
    def unchecked(cls, k: int) -> "Stability":
        return cls([Evidence.UNCHECKED] * k, *np.full((3, k), np.nan))


def check_stability(
    solved: Solved, most: int, with_repeats: bool, rng: np.random.Generator, progress: ProgressScope
) -> Stability:
    """Test the components on at most `most` samples. With `with_repeats`, all of them count."""
    (k, n), model = solved.S.shape, solved.model
    starts = np.linspace(0, n - most // _STRETCHES, _STRETCHES).astype(int)
    at = np.arange(n) if n <= most else np.add.outer(starts, np.arange(most // _STRETCHES)).ravel()
    at = np.unique(at)
    precision = float(solved.precision.max())
    X = solved.X.read(at)
    if with_repeats:
        places = np.arange(len(at))
    elif model.W is None:  # codes repeat, and are zero, where the samples are not
        channels = ArrayColumns((X - model.b[:, None]) / (solved.spread[:, None] * len(at)))
        places = fresh_samples(channels, np.arange(len(at)), 0, rng, not model.noise.any()).at
    else:
        places = np.searchsorted(at, fresh_samples(solved.S, at, precision, rng).at)
    if len(places) < max(4 * k, _FEWEST) or progress.report(0):
        return Stability.unchecked(k)
    answer, fresh = (
        Reading.of(model, X, solved.spread),
        X if len(places) == len(at) else X[:, places],
    )
    try:
        bounds = bound_errors(solved, answer, fresh, len(at) / n, rng, progress.part(0, 0.6))
        is_shaped, alike = judge_shapes(bounds.held_out, rng)
        if answer.is_wide:  # its filters overlap, so many pairs are alike by nature
            alike &= alike.sum() > _NEARLY_ALL * PARTNERS * k
        tests = MisfitTests(solved, answer, at, X, rng, progress.part(0.6, 0.9))
        causes, mutual = tests.run(bounds.squares.leaks.sum(axis=1), is_shaped)
        if best := solved.estimator.unbiased(fresh, rng, progress.part(0.9, 1)):
            bias = answer.distance(Reading.of(best, X, solved.spread).A)
            kind: Kind = "noise" if solved.criterion == "likelihood" else "bias"
            causes.append(Cause(kind, CURE_DOUBT * bias.leaks, bias.atoms))
        if is_shaped.sum() == 1 and _directions_above_noise(best or model, X, solved.spread) == 1:
            causes.append(condemned("alone", is_shaped))
    except InputError:  # a half lacks full rank
        return Stability.unchecked(k)
    if progress.report(1):
        return Stability.unchecked(k)
    sizes = lengths(answer.A / solved.spread[:, None], 0)
    return _weigh(bounds, causes, mutual, is_shaped, alike, sizes, answer.is_wide)


def _directions_above_noise(model: Model, X: Array, spread: Array) -> int:
    levels = np.maximum(model.noise, 1e-7 * spread)[:, None]
    white = (X - X.mean(axis=1, keepdims=True)) / levels
    powers = np.linalg.eigvalsh(white @ adjoint(white)) / X.shape[1]
    return int(np.sum(powers > _ABOVE_NOISE))


def _weigh(
    bounds: Bounds,
    causes: list[Cause],
    mutual: Array,
    is_shaped: Array,
    alike: Array,
    sizes: Array,
    is_wide: bool,
) -> Stability:
    k, signals = len(is_shaped), max(2, int(is_shaped.sum()))
    both = np.outer(is_shaped, is_shaped)
    shares, is_most = mutual > SHARED_FROM, 2 * signals > k
    if max(map(len, linked_sets(mutual > (_ECHO_FROM if is_most else SHARED_FROM)))) >= signals:
        causes = [*causes, condemned("echo", is_shaped)]
    units = linked_sets(shares | (alike & both))
    # Within a unit sources may predict one another. Joining more is no cure for a misfit.
    misfits, chance = np.zeros((len(causes), k)), bounds.squares.leaks.sum(axis=1)
    for unit in units:
        misfits[:, unit] = np.reshape([outside(c.leaks, unit) for c in causes], (-1, len(unit)))
    for cause, row in zip(causes, misfits, strict=True):
        if cause.reaches_every_atom and is_shaped.any():
            row[:] = np.maximum(row, _exposure(row[is_shaped], sizes[is_shaped], sizes))
    worst = misfits.max(axis=0, initial=0)
    is_fit = is_shaped & ~(alike & ~is_shaped).any(axis=1) & (worst < _MOST_MISFIT**2)
    units = [unit for unit in units if is_fit[unit].all() and len(unit) < signals]
    trusted = trusted_sets(units, bounds.squares.leaks, MOST_LEAK, signals)

    evidence = [Evidence.NOT_DISTINCT if shaped else Evidence.NOT_SPARSE for shaped in is_shaped]
    blame = {}
    for j in range(k):
        if found := _to_blame(causes, misfits[:, j], chance[j]):
            evidence[j], blame[j] = Evidence.MISFIT, found
        elif is_shaped[j] and (chance[j] >= MOST_LEAK**2 or worst[j] >= _MOST_MISFIT**2):
            evidence[j] = Evidence.NOT_REPRODUCED
    for group in trusted:
        chance[group] = outside(bounds.squares.leaks, group)
        for j in group:
            evidence[j] = Evidence.STABLE if len(group) == 1 else Evidence.GROUPED
    biases = np.max([np.zeros(k), *(cause.atoms for cause in causes)], axis=0)
    errors = np.sqrt(bounds.squares.atoms) + np.sqrt(biases)
    errors[[found != Evidence.STABLE for found in evidence]] *= _UNSETTLED
    errors = np.minimum(errors, 2**0.5)
    errors[shares.any(axis=1)] = np.nan  # such atoms are arbitrary
    groups = [group for group in trusted if len(group) > 1]
    # A cause is named if it shows in X itself, or accounts for a fair part of the failures.
    blamed = Counter(cause.kind for cause in blame.values())
    failed = max(1, k - sum(map(len, trusted)))
    causes = sorted(causes, key=lambda cause: (not cause.is_plain, -blamed[cause.kind]))
    return Stability(
        evidence=evidence,
        errors=errors,
        leaks=np.full(k, np.nan) if is_wide else np.sqrt(np.clip(chance, worst, 1)),
        agreement=bounds.agreement,
        groups=groups,
        shared=[bool(shares[group].any()) for group in groups],
        blame=blame,
        causes=[cause for cause in causes if cause.is_plain or 3 * blamed[cause.kind] >= failed],
    )


def _exposure(misfits: Array, their_sizes: Array, sizes: Array) -> Array:
    """The mean misfit of the sources, as it bears on each: less on one that is louder than they.

    A wrong fit can always make a few rows look independent of the others.
    """
    return np.asarray(
        np.minimum(their_sizes / sizes[:, None], 1) ** 2 @ np.minimum(misfits, 1) / len(misfits)
    )


def _to_blame(causes: list[Cause], misfits: Array, chance: float) -> Cause | None:
    """For one source. One fault shows in several tests, and the most specific come first."""
    for cause, misfit in zip(causes, misfits, strict=True):
        stands_out = misfit >= max(misfits.max() / 2, _CLEARLY * chance)
        if misfit >= _MOST_MISFIT**2 and (cause.is_plain or stands_out):
            return cause
    return None
