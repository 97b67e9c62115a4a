"""Whether X is non-negative amounts of non-negative atoms, of how many, and their fit."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.exact.problem import Problem
from minvol.fit.rank import clear_break
from minvol.model import Model
from minvol.models.base import Fit
from minvol.models.cone import misfits, strongest
from minvol.models.floor import Floor, find_floor
from minvol.models.nonnegative import Nonnegative, drawn
from minvol.models.samples import Samples
from minvol.models.space import Space
from minvol.options import Options
from minvol.prepare.channels import channel_stats
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.signs import is_nonnegative
from minvol.prepare.whitening import Whitening, whiten
from minvol.runtime.context import Context

_MOST_UNASKED = 32  # atoms. More directions than this are a real scene's variety, or a recording
_UNCENTRED = Options(offset="none")


def count_amounts(problem: Problem, context: Context) -> int | None:
    """The number of atoms, if X may be non-negative. Where that was asked for, it must be."""
    options, is_asked = problem.options, problem.options.method == "nonnegative"
    if not is_asked and (options.method != "auto" or options.offset == "fit"):
        return None
    if not is_nonnegative(problem.X.spaced()):
        if not is_asked:
            return None
        raise InputError(
            "X is complex, or has more negative values than noise explains, and method nonnegative "
            "is for amounts. Give X without centring or filtering it, or use method auto.",
            "method",
        )
    k = _rank(problem, context) if problem.is_rank_open else options.atoms or 0
    if k > _MOST_UNASKED and problem.is_rank_open and is_asked:
        raise InputError(
            f"X has {k} directions above its noise, as where the materials vary from place to "
            "place. Give the number of materials as rank.",
            "rank",
        )
    return k if is_asked or k <= _MOST_UNASKED else None


def fit_amounts(problem: Problem, k: int, context: Context) -> tuple[Fit, Whitening] | None:
    """The non-negative fit, if it was asked for or X bears it out, and its white coordinates."""
    options, is_asked = problem.options, problem.options.method == "nonnegative"
    white = whiten(problem.channels, Options(offset="none", rank=k), False)
    samples = Samples(problem.X, Space.of(white), white.k, False, context)
    init = None if options.init is None or options.atoms != white.k else options.init
    with suppress(np.linalg.LinAlgError), context.on_trial():
        start = None if init is None else Model(A=np.real(init), W=None, b=white.origin)
        fit = Nonnegative(problem.is_rank_open).search(samples, start)
        if is_asked or fit.is_decisive:
            return fit, white
        # A rank that is too high or too low blurs the cone, so judge X at its own.
        own = k if problem.is_rank_open or k == len(white.origin) else _rank(problem, context)
        is_other = own != k and 2 * own < len(white.origin) and own <= _MOST_UNASKED
        is_other = is_other and Nonnegative(True).search(replace(samples, k=own), None).is_decisive
        return (fit, white) if is_other else None
    if is_asked:
        raise InputError(f"X's clear samples span fewer than {k} directions. Lower rank.", "rank")
    return None


def _rank(problem: Problem, context: Context) -> int:
    """The directions above the floor of noise, uncentred, since amounts may sum to one.

    A few bright samples with loud noise look like more, so the count is also made with each sample
    divided by its own noise, which takes a guess at the rank and then a better one.
    """
    X = drawn(problem.X, 10_000, context.rng)
    X /= np.abs(X).max()
    full = whiten(problem.channels, _UNCENTRED, False).k
    if 2 * full < min(np.sum(~problem.channels.flat), X.shape[1]):  # there is no noise
        return full
    plain, guess = _floor_of(X, context), 1
    for _ in range(2):
        balanced = _floor_of(X / misfits(X, strongest(X, guess)[0]), context)
        guess = balanced[1] if balanced else guess
    if not (floors := [found for found in (plain, balanced) if found]):
        return full
    floor, k = min(floors, key=lambda found: found[1])
    dropped = full - k  # a few small directions may just be an ill-conditioned A
    is_clear = dropped > 2 * k or 1 / floor.shares[k - 1] - 1 > clear_break(dropped)
    return k if is_clear and k > 1 else full


def _floor_of(X: Array, context: Context) -> tuple[Floor, int] | None:
    white = whiten(channel_stats(ArrayColumns(X), context.pool), _UNCENTRED, False)
    return find_floor(Space.of(white), white.n)
