"""Fewer sources than channels: the one rule for leaving out directions that hold only noise.

The covariance proposes a rank: the directions above a floor of sensor noise. But a direction that
is no larger than the noise may hide a source, as when A is ill-conditioned. So the rank is lowered
only if what it drops is Gaussian, and one more atom explains nothing more.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.problem import Problem
from minvol.kernels.linalg import adjoint, row_norms
from minvol.model import Model
from minvol.models.floor import Floor, find_floor
from minvol.models.gaussianity import is_gaussian
from minvol.models.laws import racing_count
from minvol.models.noisy.annealing import annealed
from minvol.models.noisy.point import climb_from, first_noise, resumed
from minvol.models.noisy.posterior import Posterior
from minvol.models.samples import Samples
from minvol.models.space import Space
from minvol.runtime.context import Context

_PROBE_ENTRIES = 1 << 20
_SAMPLES_PER_ATOM = 15  # with fewer, one more atom gains by chance as much as a source would
_MANY = 5  # directions of noise
_SPARSE = 0.5  # a share of zeros. Twelve sources in nine directions showed at most 0.45
_DENSE = 0.1
_CLEARLY = 5
_FAIR_START = 6  # steps, in which a new climb's laws catch up with those of a settled one
_LOAD, _ANNEALING_STEPS = 0.25, 50


def proposed_ranks(problem: Problem, sparse_rows: int) -> Iterator[tuple[int, Floor]]:
    """`sparse_rows` is how many sources are already seen to be sparse at the full rank."""
    white = problem.whitenings[-1]
    found = find_floor(Space.of(white), white.n)
    if not found or not max(2, sparse_rows - 1) <= found[1] <= white.n / _SAMPLES_PER_ATOM:
        return
    floor, above = found
    samples = problem.X.spaced(max(_PROBE_ENTRIES // problem.X.shape[0], 10 * white.k))
    # Among many spare channels, one direction of the atoms' span may well lie under the noise.
    are_many = white.k - above >= max(_MANY, white.k / 5)
    if (are_many or _drop_to(floor, above) > 1) and _leaves_noise(floor, above, samples):
        yield from ((k, floor) for k in range(above, above + 1 + are_many))


def is_complete(problem: Problem, model: Model, floor: Floor, context: Context) -> bool:
    """Whether the model's sources are all that there are above this floor."""
    k = model.A.shape[1]
    space = replace(floor.space.turned(np.eye(len(floor.shares), k)), origin=model.b)
    samples = Samples(problem.X, space, k, False, context, floor=floor.variances)
    posterior = Posterior(samples.draw(racing_count(k)), context.pool)
    start = replace(space.estimate(model, False), noise=first_noise(samples))
    at = climb_from(samples, posterior, start).run().at
    zeros = at.laws.spike.mean()
    if zeros < _DENSE and _drop_to(floor, k) > _CLEARLY:
        return True  # dense sources that depend on one another, as a heart's do, can use any atom
    # Only zeros show a hidden source. Without them, the spectrum must break off and not fade.
    is_sparse = np.median(at.moments.negentropy) > 5 * at.chance and zeros > _SPARSE
    if not is_sparse and _drop_to(floor, k) <= 1:
        return False
    needed = at.likelihood + 2 * at.chance  # every other atom and law moves too
    wider = replace(at.estimate, A=np.pad(at.estimate.A, ((0, 0), (0, 1))))
    wider = annealed(wider, posterior.Z, _LOAD, _ANNEALING_STEPS, context)
    rival = climb_from(samples, posterior, wider).run(_FAIR_START).run(to_beat=needed)
    return rival.likelihood <= needed


def without_idle_atoms(model: Model, samples: Samples) -> Model | None:
    """With one or two spare channels no floor shows, but their atoms' sources are mere noise.

    They stay unless the others stand above the noise in every direction of their span. Otherwise
    A is ill-conditioned, and an idle atom may only have failed to find its source.
    """
    assert model.W is not None
    shares = row_norms(model.W * model.noise) / row_norms(model.W @ samples.space.dewhitener)
    if shares.max() < 0.5 or model.frame:  # of a source's amplitude
        return None
    at = resumed(samples, model).at
    used = (at.moments.negentropy > at.chance) | (at.laws.power > 2 * at.moments.tau)
    if used.all() or used.sum() < 2:
        return None
    A = at.estimate.A[:, used] * np.sqrt(at.laws.power[used])
    weakest = np.linalg.eigvalsh(adjoint(A) @ np.linalg.solve(at.noise.covariance, A))[0]
    if weakest < clear_break(len(A) - used.sum()):
        return None
    return model.rearranged(np.flatnonzero(used), np.ones(used.sum()))


def noise_note(before: int, after: int) -> str:
    return (
        f"The rank was lowered from {before} to {after}: beyond that, X holds only Gaussian sensor "
        f"noise. Give rank={before} to keep every direction."
    )


def _drop_to(floor: Floor, k: int) -> float:
    """How sharply the spectrum breaks off after k directions. Up to 1, it merely fades."""
    signal = np.maximum(1 / floor.shares[:k] - 1, 1e-9)
    usual = np.median(signal[:-1] / signal[1:])
    return float(signal[-1] / max(usual, clear_break(len(floor.shares) - k)))


def clear_break(dropped: int) -> float:
    """How many times the noise the weakest signal must be, to drop so many directions under it.

    The least singular values of an ordinary square A are themselves a few times apart.
    """
    return max(2, 40 / dropped)


def _leaves_noise(floor: Floor, k: int, samples: Array) -> bool:
    """Whether each channel's part beyond the first k directions is Gaussian."""
    space = floor.space
    left = (space.dewhitener / space.spread[:, None])[:, k:] @ space.coordinates(samples)[k:]
    left = left[row_norms(left) > 0]
    return bool(is_gaussian(left).all())
