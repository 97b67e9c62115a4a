"""`factorize`: check, whiten, solve, and diagnose."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Never

import numpy as np
from numpy.typing import ArrayLike

from minvol.arrays import Array
from minvol.containers import unpack
from minvol.diagnostics.assess import assess
from minvol.diagnostics.diagnose import local_status
from minvol.diagnostics.report import LocalStatus
from minvol.diagnostics.solved import Solved
from minvol.errors import InputError
from minvol.exact.iterate import Iterate
from minvol.fit.factors import Factors, build_factors
from minvol.fit.gains import shared_gains
from minvol.fit.refit import Refitter, is_crowded
from minvol.fit.restore import factors_of_given
from minvol.fit.solution import solve_for
from minvol.model import Model
from minvol.options import DiagnosticsLevel, Domain, Method, Offset, Options, Outliers
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.prepare.validation import check_shape
from minvol.progress import OnProgress
from minvol.result import Criterion, Factorization, Status
from minvol.runtime.context import Context
from minvol.runtime.threads import open_pool

_HELD = 1 << 23  # entries of S: up to 64 MB is quicker to keep than to compute again
_RANK_UNSETTLED = "The solve ended before it had settled the rank, so some components may be noise."
_CLEARLY_SHARP = 0.5  # a dual ratio; in simulations, sources stop being sharp near 0.8
_CLEARLY_LOWER = 1e-4  # of the objective, for each atom: above single precision's error


def factorize(
    X: ArrayLike,
    *,
    method: Method = "auto",
    rank: int | None = None,
    offset: Offset = "auto",
    diagnostics: DiagnosticsLevel = "standard",
    seed: int = 0,
    tol: float = 1e-9,
    max_iter: int = 20_000,
    time_limit: float | None = None,
    init: ArrayLike | None = None,
    outliers: Outliers = "drop",
    ignore: Sequence[Sequence[int]] | str | None = None,
    breaks: Sequence[int] | str | None = None,
    rate: float | None = None,
    highpass: float | None = None,
    domain: Domain = "samples",
    on_progress: OnProgress | None = None,
    channel_names: Sequence[str] | None = None,
    channel_axis: int | None = None,
    **misspelt: Never,
) -> Factorization:
    """Find X = A S + b with S sparse: exactly so if X allows, or else by maximum likelihood.

    Args:
        X: (d, n), real or complex, with a row for each channel and a column for each sample. Pass
            it in the type that it was recorded in, and do not centre it. It is not changed.
            It may also be such a DataFrame, trials x channels x samples, or MNE's Raw, Epochs or
            Evoked; or a list of recordings of the same channels, which then share one fit.
        method: "auto" gives the exactly sparse answer if there is one, and otherwise chooses among
            "likelihood" (independent samples), "spectral" (rhythms and bursts) and "nonnegative"
            (spectra, images and counts). "ladmm" solves the volume problem and nothing else.
        rank: The number of components, k. By default it is read from X. Above d, it asks for an
            overcomplete dictionary.
        offset: "none" sets b = 0, "fit" learns b, and "auto" keeps a b only if X clearly has one.
        diagnostics: How hard to check whether A can be trusted: "none", "standard" or "thorough".
        seed: Seeds the random starts.
        tol: L-ADMM's bound on its relative residuals.
        max_iter: The most iterations of each stage.
        time_limit: Seconds after which the answer so far is returned.
        init: (d, k). A starting A, which is kept unless the usual start does better. It sets
            the components' order, and `rank` unless k is the rank of X.
        outliers: "drop" leaves out the samples that are not signal, and "keep" fits them all.
        ignore: [start, stop) ranges of samples to leave out. By default, a Raw's bad stretches.
        breaks: The samples at which a new stretch starts. By default, those between trials, and a
            Raw's joins. No level or filter is carried across one.
        rate: Samples a second. By default, a Raw's or an Epochs'.
        highpass: Hz. The fit is made on a filtered copy, and S is that of X. It needs `rate`.
        domain: "time-frequency" fits where sounds and vibrations are sparse. S is in samples.
        on_progress: Hears a `Progress` at every iteration, and returns True to stop the solve.
        channel_names: d labels, for the result and its notes.
        channel_axis: Of a 3-D X: 0 or 2 for an image, and 1 for trials. By default 1, unless X
            looks like an image, which is refused with a question.

    Returns:
        A (d, k), S (k, n), W (k, d) and b (d,), with the trace and the diagnostics.

    Raises:
        InputError: X or an option cannot be used. The message names the cause and the fix.

    References:
        Sun and Huang, "Improved Identifiability and Sample Complexity Analysis of Complete
        Dictionary Learning", for the problem. The start is FastICA's iteration (Hyvärinen, 1999)
        and the descent is Picard's (Ablin, Cardoso and Gramfort, 2018), with an l1 loss.
    """
    given = unpack(X, channel_axis=channel_axis)
    implied = given.with_options({"ignore": ignore, "breaks": breaks, "rate": rate})
    options = Options.parse(
        method=method,
        rank=rank,
        offset=offset,
        diagnostics=diagnostics,
        seed=seed,
        tol=tol,
        max_iter=max_iter,
        time_limit=time_limit,
        init=init,
        outliers=outliers,
        highpass=highpass,
        domain=domain,
        **implied,
        **misspelt,
    )
    names = given.channel_names if channel_names is None else channel_names
    fit, _ = _fit(ArrayColumns(given.matrix), options, on_progress, names, hold=True)
    fit = fit.labelled(ArrayColumns(given.matrix), ArrayColumns(fit.S), options, given.sensors())
    if given.image_shape:
        fit = replace(fit, image_shape=given.image_shape, channel_axis=channel_axis and 2)
    return replace(
        fit, notes=given.notes + fit.notes, positions=given.positions, acquisition=given.acquisition
    )


def fit_in_blocks(
    X: Columns,
    options: Options,
    on_progress: OnProgress | None = None,
    channel_names: Sequence[str] | None = None,
    resume_from: Array | None = None,
) -> tuple[Factorization, Columns]:
    """`factorize`, in memory that does not grow with n.

    `resume_from` is a checkpoint: an `init` that does not set the order of the components.
    Returns the fit, whose S has no samples, and the sources, to be read in blocks while X lasts.
    """
    hold = X.shape[0] * X.shape[1] <= _HELD
    fit, sources = _fit(X, options, on_progress, channel_names, hold, resume_from)
    return replace(fit, S=fit.S[:, :0]), sources


def _fit(
    X: Columns,
    options: Options,
    on_progress: OnProgress | None,
    channel_names: Sequence[str] | None,
    hold: bool,
    resume_from: Array | None = None,
) -> tuple[Factorization, Columns]:
    check_shape(*X.shape, options)
    names = None if channel_names is None else tuple(map(str, channel_names))
    if names is not None and len(names) != X.shape[0]:
        raise InputError(f"{len(names)} names came for {X.shape[0]} channels.", "channel_names")
    started = options if resume_from is None else options.model_copy(update={"init": resume_from})
    wants_diagnostics = options.diagnostics != "none"
    with open_pool() as pool:
        context = Context(options, pool, np.random.default_rng(options.seed), on_progress)
        pool.listen(context.pulse)
        solution = solve_for(X, started, names, context)
        fitted, zero, choice = solution.fitted, solution.zero, solution.choice
        answer = fitted.for_all_columns(solution.answer)
        is_held = hold and (fitted.columns is X or X.shape[0] * X.shape[1] <= _HELD)
        factors = build_factors(
            answer, fitted.columns, zero, pool, wants_diagnostics, is_held, options.init
        )
        given = factors_of_given(factors, fitted, zero, pool, hold)
    trace, model, whitening = context.trace(factors.objective), factors.model, answer.whitening
    is_done = answer.converged or answer.is_exact
    status = Status.CONVERGED if is_done else context.halted or Status.ITERATION_LIMIT
    criterion, diagnostics = answer.criterion or _criterion(answer, factors), None
    has_offset = whitening.has_offset if answer.model is None else bool(model.b.any())
    if wants_diagnostics:
        solved = Solved(
            model=replace(model, channel_names=names),
            estimator=Refitter(
                model, choice.source if choice else None, has_offset, bool(factors.is_exact.any())
            ),
            options=options,
            X=fitted.columns,
            S=factors.sources,
            waveforms=fitted.waveforms,
            kept=fitted.kept,
            spread=whitening.channels.spread,
            singular_values=whitening.channels.singular_values(model.b),
            energy_shares=factors.energy_shares,
            residual=factors.residual,
            status=status,
            criterion=criterion,
            has_offset=has_offset,
            precision=factors.precision,
            halves=choice.trial.fits if choice and choice.trial else None,
            is_crowded=is_crowded(choice),
            cutoff=fitted.cutoff,
            subgradients=factors.subgradients,
        )
        diagnostics = assess(solved, options.diagnostics, options.seed, context.diagnostics_scope())
    notes = fitted.notes + whitening.notes + answer.notes
    if not is_done and started.atoms in (None, whitening.full_rank) and not options.rank:
        notes += (_RANK_UNSETTLED,) * (options.method != "ladmm")
    if has_offset and options.offset == "auto" and fitted.level is None:
        notes += ("X has an offset, so b was learned with A. It is not the mean of X.",)
    model = replace(given.model, channel_names=names, rate=options.rate, highpass=options.highpass)
    model = replace(model, cutoff=fitted.cutoff)
    if options.method == "nonnegative":  # also where the answer is exact
        model = replace(model, is_nonnegative=True)
    if criterion == Criterion.LIKELIHOOD:
        model = replace(model, gains=shared_gains(factors.model, fitted.columns, factors.sources))
        if options.method == "spectral":  # on coefficients, the likelihood is of that family
            criterion = Criterion.SPECTRAL
    learned = {field.name: getattr(model, field.name) for field in fields(Model)}
    fit = Factorization(
        **learned,
        S=given.S,
        left_out=fitted.kept.left_out,
        status=status,
        criterion=criterion,
        trace=trace,
        diagnostics=diagnostics,
        notes=notes,
    )
    return fit, given.sources


def _criterion(answer: Iterate, factors: Factors) -> Criterion:
    """Whether rows that were chosen for their zeros also lie at a minimum of the volume."""
    is_exact = factors.is_exact
    if not is_exact.any():
        return Criterion.VOLUME
    if answer.lowest_objective < factors.objective - _CLEARLY_LOWER * len(is_exact):
        return Criterion.SPARSITY
    if factors.dual_ratio[is_exact].max() < _CLEARLY_SHARP:
        return Criterion.VOLUME
    most = _HELD // len(is_exact)
    is_sharp = is_exact.all() and local_status(factors.sources.spaced(most)) != LocalStatus.REFUTED
    return Criterion.VOLUME if is_sharp else Criterion.SPARSITY
