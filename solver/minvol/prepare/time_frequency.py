"""The modified discrete cosine transform (Princen, Johnson and Bradley, 1987), with a sine window.

It is real and orthonormal, so it serves real and complex X alike, and white noise and rounding
keep their level. Coefficient `t * frame + f` is frequency f of the frame centred on sample
`t * frame`. X is taken to be zero outside its samples, so there is one frame more than it fills.
"""

from collections.abc import Callable

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import squared
from minvol.prepare.chunks import Chunked
from minvol.prepare.columns import ArrayColumns, Columns

_FRAMES = (16, 32, 64, 128, 256, 512, 1024, 2048)
_FEWEST_FRAMES = 16
_DEVIATIONS = 3
_PROBE_ENTRIES = 1 << 19


class Spectra(Chunked):
    """The coefficients of X - b."""

    def __init__(self, X: Columns, b: Array, frame: int) -> None:
        super().__init__(X, frame * (-(-X.shape[1] // frame) + 1), step=frame)
        self.b, self.frame = b, frame

    def compute(self, start: int, stop: int) -> Array:
        (d, n), half = self.X.shape, self.frame // 2
        first, last = max(start - 2 * half, 0), min(stop, n)
        padded = np.zeros((d, stop - start + 2 * half), np.result_type(self.dtype, self.b, float))
        inside = slice(first - start + 2 * half, last - start + 2 * half)
        np.subtract(self.X.read(slice(first, last)), self.b[:, None], out=padded[:, inside])
        folded = _fold(padded, self.frame, 1)[:, half:-half]
        return _cosines(folded, self.frame)


class Waveforms(Chunked):
    """The n samples that have these coefficients: the inverse of `Spectra`."""

    def __init__(self, coefficients: Columns, n: int, frame: int) -> None:
        super().__init__(coefficients, n, step=frame)
        self._frame = frame

    def compute(self, start: int, stop: int) -> Array:
        frame, half = self._frame, self._frame // 2
        folded = _cosines(self.X.read(slice(start, frame * (-(-stop // frame) + 1))), frame)
        return _fold(folded[:, half:-half], frame, -1)[:, : stop - start]


def decode_in_frames(
    decode: Callable[[Array], Array], samples: Array, noise: Array, frame: int
) -> Array:
    """The waveforms of the sources that `decode` finds in each coefficient of these samples.

    Where neither a coefficient nor its neighbours rise above the `noise`, (d,), they are 0.
    """
    d, n = samples.shape
    spectra = Spectra(ArrayColumns(samples), np.zeros(d), frame).read(slice(None))
    codes = decode(spectra)
    if noise.all():
        excess = (squared(spectra / noise[:, None]).sum(axis=0) - d) / np.sqrt(2 * d)
        near = mean_of_neighbours(excess, frame) * np.sqrt(8)
        codes[:, (excess < 2 * _DEVIATIONS) & (near < _DEVIATIONS)] = 0
    return Waveforms(ArrayColumns(codes), n, frame).read(slice(None))


def mean_of_neighbours(values: Array, frame: int) -> Array:
    """Of the eight around each coefficient in time and frequency, given a value for each."""
    padded, frames = np.pad(values.reshape(-1, frame), 1, "reflect"), len(values) // frame
    shifts = [(t, f) for t in range(3) for f in range(3) if (t, f) != (1, 1)]
    return np.asarray(sum(padded[t : t + frames, f : f + frame] for t, f in shifts) / 8).ravel()


def sparsest_frame(X: Columns, b: Array) -> int:
    """The frame at which the coefficients of some stretches of X - b have the least l1 norm."""
    d, n = X.shape
    frames = [frame for frame in _FRAMES if frame * _FEWEST_FRAMES <= n] or [_FRAMES[0]]
    if len(frames) == 1:
        return frames[0]
    length = frames[-1] * 4
    count = np.clip(_PROBE_ENTRIES // (d * length), 1, n // length)
    starts = np.linspace(0, n - length, count + 2, dtype=int)[1:-1]
    probe = np.hstack([X.read(slice(at, at + length)) for at in starts]) - b[:, None]
    probe /= np.maximum(np.abs(probe).max(axis=1, keepdims=True), 1e-300)

    def l1_norm(frame: int) -> float:
        folded = np.roll(_fold(probe, frame, 1), frame // 2, axis=1)
        return float(np.sqrt(squared(_cosines(folded, frame)).sum(axis=0)).sum())

    return min(frames, key=l1_norm)


def _fold(samples: Array, frame: int, sign: int) -> Array:
    """Rotate each block's samples against their mirror images. `sign` -1 undoes it."""
    blocks = samples.reshape(len(samples), -1, frame)
    window = np.sin(np.pi / 2 * (np.arange(frame) + 0.5) / frame)
    side = np.where(np.arange(frame) < frame // 2, -sign, sign)
    own, mirrored = np.maximum(window, window[::-1]), side * np.minimum(window, window[::-1])
    return np.asarray(own * blocks + mirrored * blocks[..., ::-1]).reshape(samples.shape)


def _cosines(values: Array, frame: int) -> Array:
    """The DCT-IV of each frame, which is its own inverse."""
    from scipy.fft import dct  # not at start-up, since most fits are made in samples

    frames = values.reshape(len(values), -1, frame)
    return np.asarray(dct(frames, type=4, norm="ortho")).reshape(values.shape)
