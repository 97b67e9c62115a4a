"""From the factors of the fitted columns back to those of X as it was given."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.fit.factors import Factors, Sources
from minvol.fit.preprocess import Preprocessed
from minvol.model import Model
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.prepare.time_frequency import Spectra, Waveforms
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.threads import BlockPool


def factors_of_given(
    factors: Factors, fitted: Preprocessed, zero: ZeroLevel, pool: BlockPool, hold: bool
) -> Factors:
    """The same components in the same order, with sources of l1 norm 1 over every sample of X."""
    X, model, levels = fitted.kept.X, factors.model, factors.levels
    if fitted.columns is X:
        return factors
    if fitted.level is not None:
        # Zeros of the filtered or transformed copy are not zeros of X.
        model = replace(model, b=model.b + fitted.level, frame=fitted.frame or model.frame)
        levels = 0 * levels
    unscaled = _sources(X, model, zero, levels)
    k, n = unscaled.shape
    S = np.empty((k, n if hold else 0), model.A.dtype)

    def l1_norms(at: slice) -> Array:
        block = unscaled.read(at)
        if hold:
            S[:, at] = block
        return np.asarray(np.abs(block).sum(axis=1))

    l1 = pool.sum_columns(l1_norms, X.shape)
    l1[l1 == 0] = 1
    S /= l1[:, None]
    model = model.rearranged(np.arange(k), 1 / l1)
    sources = ArrayColumns(S) if hold else _sources(X, model, zero, levels / l1)
    return replace(factors, model=model, sources=sources, S=S)


def _sources(X: Columns, model: Model, zero: ZeroLevel, levels: Array) -> Columns:
    if model.W is not None or model.frame is None:
        return Sources(X, model, zero, levels)
    in_frames = replace(model, b=0 * model.b, frame=None)
    codes = Sources(Spectra(X, model.b, model.frame), in_frames, zero, levels)
    return Waveforms(codes, X.shape[1], model.frame)
