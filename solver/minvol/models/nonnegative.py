"""Non-negative amounts of non-negative atoms: spectra, images, counts and mixed tissues.

The samples fill a cone whose edges are the atoms, and likewise the channels fill one whose edges
are the sources. Zeros in either factor fix both, so the side that has them is the one to fit.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import log_volume
from minvol.model import Model
from minvol.models.base import Fit
from minvol.models.climb import Climb
from minvol.models.cone import MOST_ENTRIES, REACHED, Cone, OneSided, Points, distinct, strongest
from minvol.models.samples import HELD_ENTRIES, Samples
from minvol.models.unmixing import Unmixing, View
from minvol.prepare.columns import Columns
from minvol.prepare.sampling import one_from_each
from minvol.prepare.signs import reaches_zero
from minvol.progress import Criterion
from minvol.runtime.context import Context

_ON_FACES = 0.08  # a share of zeros that no smooth or random spread of points was seen to give
_MANY_MORE = 10  # times as many channels as samples, as where the channels are genes
# These part simulated amounts from sources on an offset. Pairs: square data, then tall.
_BLURRED, _CLEAN = (0.08, 0.2), 0.04  # widths
_FILLED, _CROWDED = (0.6, 0.3), 1.5  # reaches
_MOST_OUTSIDE, _SKEWED = 0.1, 0.12
_NEAR_ZERO = 0.6  # standard deviations
_NEGATIVE = 0.05  # standard deviations
_FEW = 100  # distinct points. Slow noise in two channels may keep to one quadrant for so long


@dataclass(frozen=True)
class Nonnegative:
    criterion: ClassVar[Criterion] = Criterion.NONNEGATIVE
    description: ClassVar[str] = "non-negative amounts of non-negative atoms"

    is_counted: bool = False  # k came from the covariance, where a baseline counts as a source

    def search(self, samples: Samples, start: Model | None) -> Fit:
        """It begins at the purest samples, and at `start` if that proves more likely."""
        k, context = samples.k, samples.context
        X = drawn(samples.X, MOST_ENTRIES // k, context.rng)
        X /= (unit := np.abs(X).max())
        many = _MANY_MORE * X.shape[1]
        by_channels = len(X) > many and distinct(Points.of(X.T, k).Z) > many
        side = _Side.of(X, k, by_channels, context, start)
        if side.cone.reach < REACHED and min(X.shape) > 2 * k:
            other = _Side.of(X, k, not by_channels, context, start)
            side = other if other.cone.zeros > _ON_FACES else side
        A, at = side.atoms(side.cone.at.W), side.cone.at
        noise = _left_over(X, A)
        atoms = np.maximum(A, 1e-12 * np.abs(A).max(axis=0))
        weights = 1 / (noise + 0.5 * np.median(noise) + 1e-9)
        W = np.linalg.pinv(atoms * weights[:, None]) * weights
        model = Model(
            A=unit * atoms, W=W / unit, b=0 * noise, noise=unit * noise, is_nonnegative=True
        )

        def errors(count: int, rng: np.random.Generator) -> Array:
            steps = at.W @ at.errors(count, rng)
            return np.asarray(model.A @ (steps.mT if side.by_channels else steps))

        is_other = _is_signed(X, A, noise) or _has_baseline(X, side.cone.on_faces, self.is_counted)
        return Fit(model, errors, side.is_borne_out() and not is_other)

    def refine(self, samples: Samples, start: Model) -> Fit:
        """Afresh, since that is cheap, and shows whether the start mattered."""
        return self.search(samples, None)


def drawn(X: Columns, most: int, rng: np.random.Generator) -> Array:
    """Samples from all over X, as many as memory allows."""
    d, n = X.shape
    return X.read(one_from_each(min(n, most, max(HELD_ENTRIES // d, 200)), n, rng))


@dataclass(frozen=True, eq=False)
class _Side:
    """The cone of X's samples, or of its channels."""

    X: Array
    by_channels: bool
    cone: Cone

    @classmethod
    def of(
        cls, X: Array, k: int, by_channels: bool, context: Context, start: Model | None
    ) -> "_Side":
        points = Points.of(X[:: len(X) * k // MOST_ENTRIES + 1].T if by_channels else X, k)
        view = View(points.Z, context.pool, points.Z.shape[1])

        def record(at: Unmixing, distance: float) -> None:
            A = _atoms(X, points, at.W, by_channels)
            context.record("likelihood", log_volume(A), (0.0, np.sqrt(distance)), lambda: A)

        def climb(W: Array, law: OneSided) -> Unmixing:
            return Climb(Unmixing(view, W, law), context, record).run().at

        starts = [points.corners()]
        if start is not None and not by_channels:
            starts.append(np.linalg.lstsq(points.back, start.A / np.abs(start.A).max(axis=0))[0])
        cones = (Cone.around(points, corners, climb) for corners in starts)
        return cls(X, by_channels, max(cones, key=lambda cone: cone.at.likelihood))

    def atoms(self, W: Array) -> Array:
        return _atoms(self.X, self.cone.points, W, self.by_channels)

    def is_borne_out(self) -> bool:
        """Whether the points lie as amounts do, and not as a recording on an offset does.

        Few may be outside. Then either many lie on every face, or each share is mostly small and
        sometimes large, in data that is dark at times or comes about as near the faces as amounts.
        """
        cone, is_tall = self.cone, self.cone.points.is_noise_known
        width, outside = np.median(cone.law.widths), np.maximum(-cone.shares, 0).sum(axis=0).mean()
        if width > _BLURRED[is_tall] or outside > _MOST_OUTSIDE:
            return False
        if cone.reach > (1 if cone.zeros > _ON_FACES else _CROWDED):
            return True
        is_dark = reaches_zero(self.X.T if self.by_channels else self.X, _NEAR_ZERO)
        centred = cone.shares - cone.shares.mean(axis=1, keepdims=True)
        is_skewed = bool(np.all((centred**3).mean(axis=1) > _SKEWED * centred.std(axis=1) ** 3))
        if len(centred) == 2:  # two shares mirror each other, so only a clean line speaks for them
            is_path = not is_tall and distinct(cone.points.Z) < min(_FEW, centred.shape[1] / 8)
            is_skewed = (is_dark and not is_path) or bool(is_tall and width < _CLEAN)
        return bool(is_skewed and (is_dark or cone.reach - 4 * width > _FILLED[is_tall]))


def _atoms(X: Array, points: Points, W: Array, by_channels: bool) -> Array:
    edges = points.back @ np.linalg.inv(W)
    return np.asarray(X @ np.linalg.pinv(edges).T if by_channels else edges)


def _left_over(X: Array, A: Array) -> Array:
    """Each channel's standard deviation beyond the atoms' span, which is 0 if they span all."""
    Q = np.linalg.qr(A)[0]
    spare = 1 - (Q**2).sum(axis=1)
    left = ((X - Q @ (Q.T @ X)) ** 2).mean(axis=1)
    return np.asarray(np.sqrt(left * (spare > 1e-6) / np.maximum(spare, 0.05)))


def _has_baseline(X: Array, zeros: Array, is_counted: bool) -> bool:
    """Whether a constant lies under the sources: as one more direction, or as an atom never 0."""
    k, some = len(zeros), X[:, :: X.shape[1] // 2000 + 1]
    if len(X) <= k or some.shape[1] <= 2 * k:
        return False
    plain, centred = (strongest(Y, k)[1] for Y in (some, some - some.mean(axis=1, keepdims=True)))
    left = plain[k:].sum() - 1e-12 * plain[0]
    is_constant = is_counted and centred[k - 1 :].sum() < 2 * left and zeros[1] > 2 * _ON_FACES
    return bool(centred[k:].sum() < left / 4 or (is_constant and zeros[0] < zeros[1] / 2))


def _is_signed(X: Array, A: Array, noise: Array) -> bool:
    """Whether some atom is negative in a channel where X is so too, by more than its noise.

    Without spare channels the cone knows no noise, so negative samples alone speak against it.
    """
    depths, low = -(A / np.abs(A).max(axis=0)).min(axis=1), np.quantile(X, 0.01, axis=1)
    if not noise.any():
        return bool(np.any(low < -_NEGATIVE * X.std(axis=1)))
    return bool(np.any((low < -4 * noise) & (depths > 0.02)))
