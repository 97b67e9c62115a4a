"""What is usual for X, read from a probe of it in a way that a tenth of junk cannot upset."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint
from minvol.kernels.screening import scale_and_rank
from minvol.prepare.channels import flat_below
from minvol.prepare.columns import Columns
from minvol.runtime.threads import BlockPool
from minvol.screening.tails import tail_breaks

RAISED = 1.5  # times the usual size: louder than most
FAR = 4.0  # likewise: nothing less is worth judging. Sparse Laplacian sources seldom get there
_USUAL = 0.8  # the quantile that stands for a usual size
_PROBE = 2048
_PROBE_ENTRIES = 1 << 21
_FEW = 128  # samples that are enough for a channel's centre and scale
_SAMPLES_PER_DIRECTION = 8  # fewer cannot tell what is usual
_LARGEST = 1e12
_NULL = 1e-13  # of the whole variance: rounding error


@dataclass(frozen=True, eq=False)
class Gauge:
    """Measures a sample of X: each channel by its usual size, and all by their whitened length."""

    X: Columns
    centre: Array
    gain: Array  # 1 over each channel's usual distance from its centre; 0 if it is flat
    step: int
    probe: Array  # every `step`-th sample, scaled
    peaks: Array  # the size of the loudest channel in each of those
    is_apart: Array  # those of them that are a louder population, before any whitening
    whitener: Array  # of the scaled channels
    usual_length: float
    is_probe_far: bool

    @classmethod
    def of(cls, X: Columns) -> Self:
        d, n = X.shape
        step = -(-n // max(min(max(_PROBE, 16 * d), _PROBE_ENTRIES // d), _FEW))
        probe = X.read(slice(None, None, step))
        centre, gain = _centre_and_gain(probe, flat_below(X))
        top = _scale(probe, centre, gain)
        # No sample may be so far out that it hides the others' directions in rounding error.
        whitener, sizes = _whiten(probe, 100 / np.maximum(top[0], 100))
        usual = float(usual_sizes(sizes[None])[0]) + 1e-300
        is_apart = _is_apart(lengths(probe))
        is_far = bool(is_apart.any()) or _is_any_far(sizes / usual, top)
        return cls(X, centre, gain, step, probe, top[0], is_apart, whitener, usual, is_far)

    def steadied(self) -> Self:
        """With a whitener on which long samples have little say, much as Huber's scatter has."""
        gauge, loudness = self, self.peaks / np.where(self.is_apart, 1, FAR)
        for _ in range(4):
            excess = np.maximum(loudness, gauge.remoteness(self.probe) / RAISED)
            whitener, sizes = _whiten(self.probe, 1 / np.maximum(excess, 1))
            usual = float(usual_sizes(sizes[None])[0]) + 1e-300
            gauge = replace(gauge, whitener=whitener, usual_length=usual)
        return gauge

    def finds_any_far(self, pool: BlockPool) -> bool:
        """Whether some sample is far from the others, or some channel from the other channels."""
        if self.is_probe_far or self.step == 1:
            return self.is_probe_far
        # Whitening is the dear part. Junk that the probe has missed is rare, so harmless if quiet.
        quiet = np.sort(self.peaks)[int(0.9 * len(self.peaks))]

        def is_far(at: slice) -> bool:
            scaled, top = self.read(at)
            return _is_any_far(self.remoteness(scaled[:, top[0] > quiet]), top)

        return any(pool.over_columns(is_far, self.X.shape))

    def read(self, at: slice | Array) -> tuple[Array, Array]:
        """These samples, scaled, and (2, m): the sizes of the two loudest channels in each."""
        samples = self.X.read(at)
        return samples, _scale(samples, self.centre, self.gain)

    def remoteness(self, scaled: Array) -> Array:
        """Each sample's whitened length, over the usual one."""
        return lengths(self.whitener @ scaled) / self.usual_length


def lengths(Y: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", Y.conj(), Y).real))


def usual_sizes(sizes: Array) -> Array:
    """The usual size in each row, not counting zeros: silence says nothing of scale."""
    ordered, m = np.sort(sizes, axis=1), sizes.shape[1]
    if ordered[:, 0].all():
        return ordered[:, int(_USUAL * m)]
    zeros = np.count_nonzero(ordered == 0, axis=1)
    places = np.minimum(zeros + _USUAL * (m - zeros), m - 1).astype(int)
    return np.asarray(ordered[np.arange(len(sizes)), places])


def _scale(samples: Array, centre: Array, gain: Array) -> Array:
    """`scale_and_rank`, with values cut off before their squares can overflow."""
    top = scale_and_rank(samples, centre, gain)
    if top[0].max(initial=0) < _LARGEST:
        return top
    parts = np.nan_to_num(samples.view(float), copy=False)
    np.clip(parts, -_LARGEST, _LARGEST, out=parts)
    return scale_and_rank(samples, np.zeros_like(centre), np.ones_like(gain))


def _is_apart(sizes: Array) -> Array:
    """Loud samples along one line whiten themselves away, so they must be told by plain size."""
    sizes = sizes / (usual_sizes(sizes[None])[0] + 1e-300)
    breaks = tail_breaks(sizes, np.ones(len(sizes))) if sizes.max() > FAR else []
    return np.asarray(sizes > min(breaks, default=np.inf))


def _is_any_far(remoteness: Array, top: Array) -> bool:
    return bool(remoteness.max(initial=0) > FAR or np.any(top[0] > FAR * np.maximum(top[1], 2)))


def _centre_and_gain(probe: Array, flat_below: float) -> tuple[Array, Array]:
    few = probe[:, :: max(1, probe.shape[1] // _FEW)]
    centre = np.sort(few.real, axis=1)[:, few.shape[1] // 2].astype(probe.dtype)
    if probe.dtype.kind == "c":
        centre.imag = np.sort(few.imag, axis=1)[:, few.shape[1] // 2]
    scale, flat = usual_sizes(np.abs(few - centre[:, None])), flat_below * np.abs(centre) + 1e-300
    if np.any(scale <= flat):
        reach = np.abs(probe - centre[:, None]).max(axis=1)
        scale = np.where(scale > flat, scale, np.where(reach > flat, reach, np.inf))
    return centre, 1 / scale


def _whiten(scaled: Array, weights: Array) -> tuple[Array, Array]:
    """A whitener of these samples, each times its weight, and their whitened lengths."""
    (d, m), short = scaled.shape, scaled if weights.min() == 1 else scaled * weights
    basis = None
    if m < _SAMPLES_PER_DIRECTION * d:  # the strongest directions, by a step of subspace iteration
        start = short[:, ::_SAMPLES_PER_DIRECTION]
        basis = adjoint(np.linalg.qr(short @ (adjoint(short) @ start))[0])
        short = basis @ short
    gram = short @ adjoint(short) / m
    gram += np.eye(len(gram)) * (_NULL * gram.trace().real + 1e-300)
    whitener = np.linalg.inv(np.linalg.cholesky(gram))
    whitener = whitener if basis is None else whitener @ basis
    return whitener, lengths(whitener @ scaled)
