"""Independent samples without noise, each source with a law that is learned from its histogram."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import adjoint, squared
from minvol.model import Model
from minvol.models.base import Fit, fit_of, unmixing, white_unmixer
from minvol.models.climb import MOST_STEPS, Climb, most_likely
from minvol.models.rare import upright
from minvol.models.samples import HELD_ENTRIES, Samples, probe_of
from minvol.models.starts import by_ica
from minvol.models.unmixing import Scored, Unmixing, View
from minvol.progress import Criterion

FIRST_EM_STEPS, EM_STEPS = 12, 2
_SAMPLES_PER_ATOM, _FEWEST_SAMPLES = 100, 5000  # with fewer, fitting chance favours a wrong start


@dataclass(frozen=True, eq=False)
class LearnedLaws:
    """A `Density`: mixtures of Gaussians, no part of which has a variance below `blur`."""

    blur: float
    k: int  # the sources in all
    laws: Mixtures | None = None

    def score(self, Y: Array) -> Scored:
        laws = self.laws or Mixtures.guess(probe_of(Y), 0.0)
        blur = np.full(len(Y), float(self.blur))
        finest, reach = np.sqrt(laws.finest**2 + blur), 2 * np.sqrt(Y.shape[1])
        axis = Axis.covering(finest, reach, Y.dtype.kind == "c")
        steps = EM_STEPS if self.laws else FIRST_EM_STEPS
        laws, scores = laws.fit(axis, axis.count(Y), blur, steps, self.k)
        score = axis.function(scores.values, Y.dtype)(Y)

        def curvature() -> Array:
            """The squared score, which is never negative, and for a true law has the same mean."""
            power = squared(score)
            scales = np.maximum(scores.information / (power.mean(axis=1) + 1e-30), 1)
            return np.asarray(power * scales[:, None].astype(power.dtype))

        loss = -scores.log_density.sum() / (2 if axis.is_complex else 1)
        return Scored(replace(self, laws=laws), loss, score, curvature)


@dataclass(frozen=True)
class Laws:
    """A real source holds a little of many others, which a sharp law takes for its own shape.

    So no law is finer than `blur`, a share of its source's variance.
    """

    criterion: ClassVar[Criterion] = Criterion.LIKELIHOOD
    description: ClassVar[str] = "independent samples, each with a smooth learned law"

    blur: float = 0.4

    def search(self, samples: Samples, start: Model | None) -> Fit:
        Z = samples.draw(racing_count(samples.k))
        W = by_ica(samples, Z)
        starts = [W] if start is None else [W, white_unmixer(samples, start, samples.has_offset)]
        return self.finish(samples, most_likely(*(self.climb(samples, Z, W).run() for W in starts)))

    def refine(self, samples: Samples, start: Model) -> Fit:
        Z, W = samples.draw(racing_count(samples.k)), white_unmixer(samples, start, True)
        return self.finish(samples, self.climb(samples, Z, W))

    def climb(self, samples: Samples, Z: Array, W: Array) -> Climb[Unmixing]:
        """From W, which may lack the offset's column, on these white samples."""
        k, extra = samples.k, int(samples.has_offset)
        Z = np.vstack([Z[:k], np.ones((1, Z.shape[1]), Z.dtype)]) if extra else Z[:k]
        centred = Z - Z.mean(axis=1, keepdims=True)
        metric = centred @ adjoint(centred) / Z.shape[1] + 1e-6 * np.diag(np.arange(len(Z)) < k)
        W = np.pad(W, ((0, 0), (0, 1)))[:, : k + extra]
        view = View(Z, samples.context.pool, Z.shape[1], metric)
        return unmixing(samples, view, W, LearnedLaws(self.blur, k))

    def finish(self, samples: Samples, best: Climb[Unmixing], steps: int = MOST_STEPS) -> Fit:
        """The climb, taken to its end on as many samples as memory allows."""
        at, held = best.at, min(samples.n, HELD_ENTRIES // (samples.k + 4))
        if held > at.samples and samples.context.allows("likelihood"):
            best = self.climb(samples, samples.draw(held, at.view.Z.real.itemsize == 8), at.W)
        at, blur = best.run(steps).at, np.full(samples.k, float(self.blur))
        Y = at.W.astype(at.view.Z.dtype) @ at.view.Z
        if not samples.context.halted and (T := upright(Y, laws_of(at), blur)) is not None:
            # No climb follows. It would lean again to cancel some noise, or to outgrow the blur.
            at = Unmixing(at.view, T @ at.W, at.densities)
        weights, means, variances = laws_of(at).parts
        return fit_of(samples, at, np.hstack([weights, means, variances + self.blur]))


def laws_of(at: Unmixing) -> Mixtures:
    return Mixtures(np.hstack([density.laws.parts for density in at.densities]))


def racing_count(k: int) -> int:
    """The samples on which starts are compared."""
    return max(_SAMPLES_PER_ATOM * k, _FEWEST_SAMPLES)
