"""Going from a few samples to all of X: more are held while memory allows, then read in blocks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minvol.arrays import Array
from minvol.inference.decoder import Decoder
from minvol.inference.estimate import Estimate, Moments
from minvol.kernels.lbfgs import dot
from minvol.kernels.linalg import gaussian, row_norms
from minvol.models.base import Fit
from minvol.models.climb import MOST_STEPS, Climb
from minvol.models.noisy.fisher import Fisher
from minvol.models.noisy.point import Noisy, climb_from, record
from minvol.models.noisy.shear import stood_up
from minvol.models.samples import Samples
from minvol.runtime.threads import BlockPool

_HELD_ENTRIES, _MOST_HELD = 3 << 19, 60_000  # beyond these, passes in blocks converge at once
_GROWTH = 8  # a step leaves an eighth of its length or less, which the next pass takes up
_OFFSET_EARNS = 0.01  # nats a source, beyond chance
_DECODED = 0.15
_BIAS_SHOWS = 600  # samples, times k^2: the posterior's bias then exceeds a simulation's error


def finish(samples: Samples, best: Climb[Noisy]) -> Fit:
    """The climb to its end, and then a step for each pass over X. Early ones skip most blocks."""
    posterior, context = best.at.posterior, samples.context
    held = min(samples.n, _HELD_ENTRIES // max(best.at.estimate.A.shape), _MOST_HELD)
    if held > posterior.samples and context.allows("likelihood"):
        posterior = type(posterior)(samples.draw(held, posterior.is_precise), context.pool)
        best = climb_from(samples, posterior, best.at.estimate)
    best = _with_any_offset(samples, stood_up(samples, best.run(MOST_STEPS)))
    at, ratio = best.at.estimate, samples.n / posterior.samples
    passes = max(1, round(np.log(ratio) / np.log(_GROWTH))) if ratio > 1 else 0
    for stride in reversed([_GROWTH**power for power in range(passes)]):
        if context.allows("likelihood"):
            at = _step(at, stride, samples, posterior.probe)
    return fit_of(samples, best.at, at)


def _with_any_offset(samples: Samples, best: Climb[Noisy]) -> Climb[Noisy]:
    """With b learned, if the sources' zeros are clearly not at X = 0 though the mean hides it.

    Without this the population's error is 0.1% higher.
    """
    at, pull = best.at, best.at.moments.ES[:, -1]
    needed = at.chance + _OFFSET_EARNS * at.k
    if (
        not samples.may_shift
        or np.vdot(pull, np.linalg.lstsq(at.moments.EE, pull)[0]).real < needed
    ):
        return best
    needed += best.likelihood
    shifted = climb_from(samples, at.posterior, replace(at.estimate, has_offset=True))
    return shifted if shifted.run(to_beat=needed).likelihood > needed else best


def fit_of(samples: Samples, point: Noisy, at: Estimate) -> Fit:
    """The estimate `at`, with the errors that this point near it expects of all the samples."""
    fisher, back = point.fisher, samples.space.dewhitener[:, : len(at.A)]
    scales = row_norms(at.A.T) / row_norms(point.estimate.A.T) / np.sqrt(samples.n)
    return Fit(samples.space.model(at), lambda *asked: back @ fisher.draw(*asked) * scales)


def _step(at: Estimate, stride: int, samples: Samples, probe: Array) -> Estimate:
    """The model fits, and so scoring is Newton's step."""
    count, one_pass = samples.n // stride, OnePass(at, probe.dtype, samples.context.pool)
    fisher = Fisher(at, one_pass.moments(_every(stride, samples, at), count), count)
    gradient = fisher.gradient
    if stride == 1 and count > _BIAS_SHOWS * at.k**2:
        simulated = one_pass.moments(_simulation(at, samples.context.rng), count // 3)
        gradient = gradient - Fisher(at, simulated, count).gradient
    moved = fisher.moved(fisher.bounded(step := fisher.solve(gradient)))
    record(samples, moved, probe, abs(dot(step, gradient)) * count / len(step))
    return moved


class OnePass:
    """The moments at one estimate, with its laws held fixed, of samples that are seen once."""

    def __init__(self, at: Estimate, dtype: np.dtype[Any], pool: BlockPool) -> None:
        assert at.laws is not None
        assert at.noise is not None
        self._laws, self._rows, self._dtype, self._pool = at.laws, max(at.A.shape), dtype, pool
        self._decoder = Decoder(at.A, at.noise.covariance, at.laws, dtype, _DECODED, 1)

    def moments(self, read: Callable[[slice], Array], samples: int) -> Moments:
        """`read` gives a block of z - b."""
        axis, cavity = self._decoder.axis, self._decoder.cavity

        def measure(block: slice) -> tuple[Array, Array]:
            M, residual, R = self._decoder.sweep(read(block).astype(self._dtype))
            return axis.count(R), cavity.gram(residual, M)

        counts, total = self._pool.reduce_columns(
            measure, lambda a, b: (a[0] + b[0], a[1] + b[1]), (self._rows, samples)
        )
        return cavity.moments(total / samples, self._laws.fit(axis, counts, cavity.tau, 0)[1])


def _every(stride: int, samples: Samples, at: Estimate) -> Callable[[slice], Array]:
    """A reader of every `stride`-th block of X, as z - b."""
    X, space, r = samples.X, samples.space, len(at.A)
    origin = (space.origin + space.dewhitener[:, :r] @ at.b)[:, None]

    def read(block: slice) -> Array:
        start = block.start * stride
        centred = X.read(slice(start, start + block.stop - block.start))
        centred -= origin
        return np.asarray(space.whitener[:r] @ centred)

    return read


def _simulation(at: Estimate, rng: np.random.Generator) -> Callable[[slice], Array]:
    """A reader of samples of the model itself, on which an exact posterior would have no gradient.

    Taking this one's off is Kuk's (1995) correction of bias. Each sample comes twice, with its
    noise reversed, which cancels much of the simulation's own error. Without this, 500,000 noisy
    samples give 2 to 5 times the error.
    """
    laws, noise, seed = at.laws, at.noise, rng.integers(2**63)
    assert laws is not None
    assert noise is not None
    variances, basis = np.linalg.eigh(noise.covariance)
    root = basis * np.sqrt(np.abs(variances))

    def read(block: slice) -> Array:
        own, count = np.random.default_rng([seed, block.start]), block.stop - block.start
        clean = at.A @ laws.draw(-(-count // 2), own, at.A)
        added = root @ gaussian(own, clean.shape, root)
        return np.hstack([clean + added, clean - added])[:, :count]

    return read
