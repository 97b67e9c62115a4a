"""What is usual for X, read from a probe of it in a way that a tenth of junk cannot upset."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, column_norms, inverse_cholesky
from minvol.kernels.screening import scale_and_rank
from minvol.prepare.channels import flat_below
from minvol.prepare.columns import Columns
from minvol.runtime.threads import BlockPool

RAISED = 1.5  # times the usual size: louder than most
FAR = 4.0  # likewise: nothing less is worth judging. Sparse Laplacian sources seldom get there
_USUAL = 0.8  # the quantile that stands for a usual size
_PROBE = 2048
_PROBE_ENTRIES = 1 << 21
_FEW = 128  # samples that are enough for a channel's centre and scale
_SAMPLES_PER_DIRECTION = 8  # fewer cannot tell what is usual
_LARGEST = 1e12
_NULL = 1e-13  # of the whole variance: rounding error


class Gauge:
    """Measures a sample of X: each channel by its usual size, and all by their whitened length."""

    def __init__(self, X: Columns) -> None:
        self.X, (d, n) = X, X.shape
        self.step = -(-n // max(min(max(_PROBE, 16 * d), _PROBE_ENTRIES // d), _FEW))
        self.probe = X.read(slice(None, None, self.step))
        self._centre, self._gain = _centre_and_gain(self.probe, flat_below(X))
        self.top = self._scale(self.probe)
        self.usual_size = _usual(sizes := lengths(self.probe))
        # Loud samples along one line would otherwise whiten themselves away.
        self._loudness = self.probe_remoteness = np.maximum(sizes / self.usual_size, RAISED)
        self.whiten()

    def whiten(self) -> None:
        """Each time, remote samples get less say in the whitener, much as in Huber's scatter."""
        self.whitener = _whitener(self.probe / np.maximum(self._loudness, self.probe_remoteness))
        self.usual_length = _usual(sizes := lengths(self.whitener @ self.probe))
        self.probe_remoteness = sizes / self.usual_length

    def finds_any_far(self, pool: BlockPool) -> bool:
        """Whether some sample is far from the others, or some channel from the other channels."""
        if (is_far := _is_any_far(self.probe_remoteness, self.top)) or self.step == 1:
            return is_far
        # Whitening is the dear part. Junk that the probe has missed is rare, so harmless if quiet.
        quiet = np.sort(self.top[0])[int(0.9 * len(self.top[0]))]

        def has_far(at: slice) -> bool:
            scaled, top = self.read(at)
            return _is_any_far(self.remoteness(scaled[:, top[0] > quiet]), top)

        return any(pool.over_columns(has_far, self.X.shape))

    def read(self, at: slice | Array) -> tuple[Array, Array]:
        """These samples, scaled, and (2, m): the sizes of the two loudest channels in each."""
        return (samples := self.X.read(at)), self._scale(samples)

    def remoteness(self, scaled: Array) -> Array:
        """Each sample's whitened length, over the usual one."""
        return lengths(self.whitener @ scaled) / self.usual_length

    def _scale(self, samples: Array) -> Array:
        """`scale_and_rank`, with values cut off before their squares can overflow."""
        top = scale_and_rank(samples, self._centre, self._gain)
        if top[0].max(initial=0) < _LARGEST:
            return top
        parts = np.nan_to_num(samples.view(float), copy=False)
        np.clip(parts, -_LARGEST, _LARGEST, out=parts)
        return scale_and_rank(samples, 0 * self._centre, np.ones_like(self._gain))


def _whitener(samples: Array) -> Array:
    (d, m), basis = samples.shape, None
    if m < _SAMPLES_PER_DIRECTION * d:  # the strongest directions, by a step of subspace iteration
        start = samples[:, ::_SAMPLES_PER_DIRECTION]
        basis = adjoint(np.linalg.qr(samples @ (adjoint(samples) @ start))[0])
        samples = basis @ samples
    gram = samples @ adjoint(samples) / m
    gram += np.eye(len(gram)) * (_NULL * gram.trace().real + 1e-300)
    whitener = inverse_cholesky(gram)
    return np.asarray(whitener if basis is None else whitener @ basis)


def lengths(Y: Array) -> Array:
    return column_norms(Y) + 1e-300


def _usual(sizes: Array) -> float:
    """Not counting zeros: silence says nothing of scale."""
    heard = np.sort(sizes[sizes > 1e-300])
    return float(heard[int(_USUAL * len(heard))]) if len(heard) else 1.0


def _is_any_far(remoteness: Array, top: Array) -> bool:
    return bool(remoteness.max(initial=0) > FAR or np.any(top[0] > FAR * np.maximum(top[1], 2)))


def _centre_and_gain(probe: Array, flat_below: float) -> tuple[Array, Array]:
    """The gain is 1 over each channel's usual distance from its centre, or 0 if it is flat."""
    few = probe[:, :: max(1, probe.shape[1] // _FEW)]
    m = few.shape[1]
    centre = np.sort(few.real, axis=1)[:, m // 2].astype(probe.dtype)
    if probe.dtype.kind == "c":
        centre.imag = np.sort(few.imag, axis=1)[:, m // 2]
    sizes, flat = np.sort(np.abs(few - centre[:, None])), flat_below * np.abs(centre) + 1e-300
    places = m - 1 - ((1 - _USUAL) * np.count_nonzero(sizes, axis=1)).astype(int)
    if np.any((scale := sizes[np.arange(len(sizes)), places]) <= flat):
        reach = np.abs(probe - centre[:, None]).max(axis=1)
        scale = np.where(scale > flat, scale, np.where(reach > flat, reach, np.inf))
    return centre, 1 / scale
