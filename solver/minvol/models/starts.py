"""Starts that need no model of the sources: symmetric FastICA (Hyvärinen, 1999), and corners."""

from collections.abc import Callable

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import (
    adjoint,
    column_norms,
    inverse_cholesky,
    middle,
    nearest_orthonormal,
    random_rotation,
    single,
    squared,
    unit_rows,
)
from minvol.models.densities import SmoothedL1
from minvol.models.samples import Samples
from minvol.runtime.context import Context

# From sources, a loss's derivative at each entry, and each row's sum of second derivatives.
Contrast = Callable[[Array], tuple[Array, Array]]

_MOST_STEPS = 60
_PATIENCE = 6000  # steps, times the samples for each source
_FEWEST_STEPS = 6  # it leaves a saddle slowly at first
_SETTLED = 0.05  # radians, for the row that turned most
_LONGEST = 2.5  # times the typical sample; a few long ones would otherwise set the whitening
_CLIPPING_PASSES = 6
_RIDGE = 0.05  # or a fitted score follows chance
_PEAKED = 0.25  # of a deviation. A sixth of a Gaussian spans 0.42
_UNCLIPPED = 0.7  # of the least deviation, when whitening again changes little


def fastica(
    Z: Array,
    W: Array,
    contrast: Contrast,
    context: Context,
    record: Callable[[Array, Array, float], bool] | None = None,
    downhill: bool = False,
    steps: int = _MOST_STEPS,
    settled: float = _SETTLED,
) -> Array:
    """Turn the orthonormal W until the contrast of W Z is stationary or, if `downhill`, least.

    Z is white, in single precision. `record` hears of each W, its sources and the angle by which it
    turns, and says whether to go on.
    """
    Y, ZH = np.empty_like(Z), adjoint(Z)

    def newton(at: slice) -> Array:
        score, curvature = contrast(np.matmul(W[at], Z, out=Y[at]))
        gradient = score @ ZH
        if downhill:
            along = np.vecdot(W[at], gradient).real
            curvature = np.abs(curvature - along) + along
        return np.asarray(single(curvature[:, None]) * W[at] - gradient)

    for step in range(steps):
        if context.halted:
            break
        moved = np.concatenate(context.pool.map(newton, context.pool.row_shares(Z.shape)))
        moved = nearest_orthonormal(unit_rows(moved))
        turn = max(0.0, 1 - min(map(abs, np.vecdot(W, moved).tolist())) ** 2) ** 0.5
        goes_on, W = record is None or record(W, Y, turn), moved
        if not goes_on or (turn < settled and (downhill or step >= _FEWEST_STEPS)):
            break
    return W


def by_ica(samples: Samples, Z: Array, adaptive: bool = False) -> Array:
    """A white unmixing of these samples from a random start, with a column for any offset.

    Unlike the volume it also finds sources that are flatter than a Gaussian, and Gaussian noise
    does not draw it aside. The plain one bears heavy tails. The `adaptive` one suits discrete,
    one-sided and nearly Gaussian sources, and without it the population's error is 11% higher.
    """
    Z, context = Z[: samples.k], samples.context
    k, m = Z.shape
    white, whitener = single(Z - Z.mean(axis=1, keepdims=True)), np.eye(k)
    for _ in range(_CLIPPING_PASSES):
        if not adaptive:  # clipping would bend discrete sources
            lengths = column_norms(white) + 1e-30
            white *= np.minimum(1, _LONGEST * max(middle(lengths), lengths.mean() / 2) / lengths)
        root = inverse_cholesky(white @ adjoint(white) / m + 1e-6 * np.eye(k))
        white, whitener = single(root) @ white, root @ whitener
        if np.abs(root.diagonal()).max() * _UNCLIPPED < 1:
            break
    W = single(random_rotation(context.rng, k, Z))
    if adaptive:
        # Cumulants go first, since they have no false optimum at sums of discrete sources.
        # Few samples take many steps to leave a saddle, and many samples few.
        steps = int(np.clip(_PATIENCE * k / m, _MOST_STEPS / 3, 200))
        W = fastica(white, W, _cumulants, context, steps=min(steps, _MOST_STEPS))
        W = fastica(white, W, _fitted_score, context, steps=steps, settled=_SETTLED / 3)
    else:
        W = fastica(white, W, SmoothedL1(0.7).contrast, context)
    W = unit_rows(W @ whitener)
    # A source's mean may miss its zero, and its peak does not.
    return np.column_stack([W, -_peaks(W @ Z)]) if samples.has_offset else W


def _cumulants(Y: Array) -> tuple[Array, Array]:
    """The score that each row's skewness and kurtosis give it, in Edgeworth's expansion."""
    power, slope = squared(Y), 2 if Y.dtype.kind == "c" else 3
    skew = (Y * power).mean(axis=1, keepdims=True)
    chance = (power * power * power).mean(axis=1, keepdims=True) / Y.shape[1]
    skew *= squared(skew) > 4 * chance
    excess = (squared(power).mean(axis=1, keepdims=True) - slope) / 3
    return skew * power + excess * Y * power, slope * excess[:, 0] * power.sum(axis=1)


def _fitted_score(Y: Array) -> tuple[Array, Array]:
    """Each row's own score, as the best sum of a few odd and even terms (Pham and Garat, 1997)."""
    power, m, axes = squared(Y), Y.shape[1], 2 if Y.dtype.kind == "c" else 1
    bell = np.exp(power * (-axes / 2))
    terms = [Y * bell, bell - bell.mean(axis=1, keepdims=True), Y * power, power - 1]
    slopes = np.zeros((len(Y), 3 * axes + 1), Y.dtype)
    slopes[:, 0] = (bell.sum(axis=1) - np.vecdot(bell, power)) / m
    slopes[:, 1], slopes[:, 2] = -np.vecdot(Y, bell) / m, 4 - axes
    if axes == 2:  # for sources that prefer some phases
        terms += [Y.conj() ** 3, Y.conj() ** 2, Y * Y]
    stack = np.stack(terms, axis=1)
    along = np.vecdot(Y[:, None], stack) / m
    gram = stack.conj() @ stack.mT / m - along.conj()[:, :, None] * along[:, None]
    gram += np.eye(len(terms)) * (_RIDGE * gram + 1e-6)
    weights = np.linalg.solve(gram, (slopes - along).conj()[:, :, None]).mT
    return (weights @ stack)[:, 0], m * (weights[:, 0] * slopes).sum(axis=1).real


def successive_projection(Z: Array) -> list[int]:
    """The longest column of Z, then the longest beyond its span, and so on.

    The method is that of Araújo and others (2001).
    """
    found = []
    for _ in Z:
        found.append(int(np.argmax(squared(Z).sum(axis=0))))
        if not (corner := Z[:, found[-1]]).any():
            raise np.linalg.LinAlgError("The samples miss a direction.")
        Z = Z - np.outer(corner, corner.conj() @ Z / np.vdot(corner, corner))
    return found


def _peaks(Y: Array) -> Array:
    """Where each row is densest, if a sixth of it gathers there. Otherwise 0.

    Without this the population's error is 0.4% higher.
    """
    if Y.dtype.kind == "c":
        return _peaks(Y.real) + 1j * _peaks(Y.imag)
    ordered, span = np.sort(Y), max(Y.shape[1] // 6, 1)
    at = np.arange(len(Y)), (widths := ordered[:, span:] - ordered[:, :-span]).argmin(axis=1)
    return np.where(widths[at] < _PEAKED * Y.std(axis=1), ordered[at] + widths[at] / 2, 0)
