"""From the exact path's problem to the samples that a source model is given."""

import numpy as np

from minvol.exact.problem import Problem
from minvol.models.floor import Floor
from minvol.models.samples import Samples
from minvol.models.space import Space
from minvol.options import Options
from minvol.prepare.whitening import Whitening, whiten
from minvol.runtime.context import Context


def samples_of(problem: Problem, white: Whitening, context: Context) -> Samples:
    """With fewer sources than directions, the covariance gives their span and a first noise."""
    k = max(white.k, problem.options.atoms or 0) if problem.is_wide else white.k
    if k >= white.full_rank or problem.options.method == "nonnegative":  # it finds its own noise
        return Samples(problem.X, Space.of(white), k, white.has_offset, context)
    full = whiten(problem.channels, Options(offset=problem.options.offset), white.has_offset)
    floor = Floor.of(Space.of(full)).under(k)
    # With many more channels than sources, that is all that the spare directions have to say.
    keeps_all = full.k <= min(2 * k + 4, white.n / 10)
    space = floor.space if keeps_all else floor.space.turned(np.eye(full.k, k))
    return Samples(problem.X, space, k, white.has_offset, context, floor=floor.variances)
