"""Going from a few samples to all of X: more are held while memory allows, then read in blocks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.inference.cavity import gram, noiseless_moments
from minvol.inference.decoder import REACH, Decoder
from minvol.inference.estimate import Estimate, Moments
from minvol.kernels.lbfgs import Lbfgs, dot
from minvol.kernels.linalg import gaussian
from minvol.kernels.mixtures import SCORE
from minvol.likelihood.ascent import Ascent, most_likely
from minvol.likelihood.climber import RACE_STEPS, Climber
from minvol.likelihood.fisher import Fisher
from minvol.likelihood.starts import sphering
from minvol.runtime.threads import BlockPool

# Of Z, with noise and without. The first is less since its passes in blocks converge at once.
_HELD_ENTRIES = {True: 3 << 19, False: 1 << 22}
_MOST_HELD = 60_000  # samples, with noise
_MOST_STEPS = 300
_GROWTH = 8  # a step leaves an eighth of its length or less, which the next pass takes up
_DECODED = 0.15
_BIAS_SHOWS = 600  # samples, times k^2: the posterior's bias then exceeds a simulation's error


def hold_more(ascent: Ascent, climber: Climber) -> Ascent:
    """The climb, taken to its end on as many samples as memory allows."""
    at, posterior = ascent.estimate, ascent.posterior
    held = min(climber.whitening.n, _HELD_ENTRIES[at.noise is not None] // max(at.A.shape))
    held = min(held, _MOST_HELD) if at.noise else held
    is_open = at.noise is None and np.sum(ascent.moments.negentropy < ascent.chance) > 1
    if held > posterior.samples and climber.context.allows("likelihood"):
        posterior = climber.draw(held, posterior.is_precise)
        ascent = Ascent(posterior, at)
    if is_open and climber.context.allows("likelihood"):
        # Nearly Gaussian sources leave many optima. On recordings, the most likely and the most
        # lasting are those whose sources stay near single channels.
        local = Ascent(posterior, replace(at, A=sphering(climber.space, at.k), laws=None))
        ascent = most_likely(*(climber.climb(each, RACE_STEPS) for each in (ascent, local)))
    return climber.climb(ascent, _MOST_STEPS)


def read_all(ascent: Ascent, climber: Climber) -> Estimate:
    """One step for each pass over X, of which all but the last skip most blocks."""
    at, ratio = ascent.estimate, climber.whitening.n / ascent.posterior.samples
    passes = max(1, round(np.log(ratio) / np.log(_GROWTH))) if ratio > 1 else 0
    for stride in reversed([_GROWTH**power for power in range(passes)]):
        if climber.context.allows("likelihood"):
            at = _step(at, stride, ascent, climber)
    return at


def _step(at: Estimate, stride: int, ascent: Ascent, climber: Climber) -> Estimate:
    probe, context = ascent.posterior.probe, climber.context
    samples, one_pass = climber.whitening.n // stride, OnePass(at, probe.dtype, context.pool)
    moments = one_pass.moments(_every(stride, climber, at), samples)
    gradient = (fisher := Fisher(at, moments, samples)).gradient
    if at.noise and stride == 1 and samples > _BIAS_SHOWS * at.k**2:
        simulated = one_pass.moments(_simulation(at, context.rng), samples // 3)
        gradient = gradient - Fisher(at, simulated, samples).gradient

    def is_better(moved: Estimate) -> bool:
        again = OnePass(moved, probe.dtype, context.pool)
        return (
            again.moments(_every(stride, climber, moved), samples).likelihood > moments.likelihood
        )

    # With noise the model fits, and so scoring is Newton's step. A recording gains from the memory
    # of the climb, which can also mislead.
    for memory in [Lbfgs()] if at.noise else [ascent.memory, Lbfgs()]:
        step = memory.direction(gradient, fisher.solve)
        moved = fisher.moved(fisher.bounded(step))
        if at.noise or is_better(moved):
            climber.record(moved, probe, abs(dot(step, gradient)) * samples / len(step))
            return moved
    return at


class OnePass:
    """The moments at one estimate, with its laws held fixed, of samples that are seen once."""

    def __init__(self, at: Estimate, dtype: np.dtype[Any], pool: BlockPool) -> None:
        assert at.laws is not None
        self._laws, self._shape, self._dtype, self._pool = at.laws, at.A.shape, dtype, pool
        self._decoder = at.noise and Decoder(at.A, at.noise.covariance, at.laws, dtype, _DECODED, 1)
        if self._decoder:
            self._axis, self._tau = self._decoder.axis, self._decoder.cavity.tau
        else:
            self._W, self._tau = np.linalg.inv(at.A), np.zeros(at.k)
            self._axis = axis = Axis.covering(at.laws.finest, REACH, dtype.kind == "c")
            self._score = axis.function(at.laws.tables(axis, self._tau)[SCORE], dtype)

    def moments(self, read: Callable[[slice], Array], samples: int) -> Moments:
        """`read` gives a block of z - b."""
        counts, total = self._pool.reduce_columns(
            lambda block: self._measure(read(block).astype(self._dtype)),
            lambda first, second: (first[0] + second[0], first[1] + second[1]),
            (max(self._shape), samples),
        )
        scores = self._laws.fit(self._axis, counts, self._tau, 0)[1]
        if self._decoder:
            return self._decoder.cavity.moments(total / samples, scores)
        return noiseless_moments(self._W, total / samples, scores)

    def _measure(self, Z: Array) -> tuple[Array, Array]:
        if self._decoder:
            M, residual, R = self._decoder.sweep(Z)
            return self._axis.count(R), self._decoder.cavity.gram(residual, M)
        R = self._W.astype(self._dtype) @ Z
        return self._axis.count(R), gram(self._score(R), R)


def _every(stride: int, climber: Climber, at: Estimate) -> Callable[[slice], Array]:
    """A reader of every `stride`-th block of X, as z - b."""
    X, space, r = climber.whitening.channels.X, climber.space, len(at.A)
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
    noise reversed, which cancels much of the simulation's own error.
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
