"""An upper bound on the radius by cutting planes (Kelley, 1960): a proof in a few dimensions.

Any phases t give a cut Re(w S conj(t)) <= 1 that holds wherever |w S|_1 <= 1. So the cuts
enclose that body in a polytope, whose farthest point is a vertex. Vertices that lie too far
are cut off, and the rest enumerated again by Qhull (Barber, Dobkin and Huhdanpaa, 1996).

Up to a sign or phase, every w has a largest entry that is real and positive. One polytope is
built for each position of that entry, so each holds one axis, and it has k real dimensions, or
2 k - 1 in the complex field.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import lengths
from minvol.diagnostics.totals import blocks
from minvol.kernels.linalg import adjoint
from minvol.prepare.columns import Columns
from minvol.progress import ProgressScope

TOLERANCE = 1e-9  # radii this close count as equal
AXIS_TOLERANCE = 1e-7  # and a vertex this close to an axis counts as the axis
_MAX_ROUNDS = 80
_MAX_VERTICES = 25_000  # in one enumeration, which cannot be interrupted
_SAMPLES_PER_VERTEX = 1500  # a cut through this many samples costs as much as a vertex
_ONCE_REFUTED = 4  # work counts this much more when all it can do is tighten a bound


@dataclass
class Enclosure:
    w: Array  # the best point known
    lower: float  # its radius
    upper: float
    only_axes: bool = True  # no other point comes within the tolerance of radius 1


def dimensions(w: Array) -> int:
    return 2 * len(w) - 1 if np.iscomplexobj(w) else len(w)


def enclose(
    S: Columns, w: Array, lower: float, upper: float, vertices: int, progress: ProgressScope
) -> Enclosure:
    """Tighten the bounds on the radius, given a good `w` that reaches `lower`."""
    k, found = len(w), Enclosure(w, lower, upper=0.0)
    for j in range(k):
        sector = _Sector(S, j, dimensions(w), upper)
        reach, closed = _tighten(sector, found, vertices // k, progress.part(j / k, (j + 1) / k))
        found.upper = max(found.upper, min(upper, reach))
        found.only_axes &= closed
    return found


class _Sector:
    """The polytope around axis j, in real coordinates whose first k are the real parts of w."""

    def __init__(self, S: Columns, j: int, size: int, upper: float) -> None:
        self.S, self.j = S, j
        identity = np.eye(size)
        self.axis, others = identity[j], np.delete(identity, j, axis=0)
        # Rows are (normal, offset), with normal . x + offset <= 0.
        walls = np.concatenate([others - self.axis, -others - self.axis, self.axis[None]])
        self.halfspaces = np.column_stack([walls, np.zeros(len(walls))])
        self.halfspaces[-1, -1] = -upper - 0.5
        nearby = np.concatenate([others, -others])
        self.cut(np.concatenate([self.axis + 1e-9 * nearby, self.axis + 0.5 * nearby]))

    def vertices(self) -> Array | None:
        from scipy.spatial import HalfspaceIntersection, QhullError  # slow to import

        try:
            return np.asarray(HalfspaceIntersection(self.halfspaces, self.axis / 2).intersections)
        except QhullError:
            return None

    def vectors(self, points: Array) -> Array:
        k = self.S.shape[0]
        if points.shape[1] == k:
            return points
        return points[:, :k] + 1j * np.insert(points[:, k:], self.j, 0, axis=1)

    def cut(self, points: Array) -> Array:
        """Add the cut that touches the body in the direction of each point. Returns |w S|_1."""
        W = self.vectors(points)
        normals = np.zeros_like(W)
        for block in blocks(self.S, rows=len(W)):
            normals += np.sign(W @ block) @ adjoint(block)
        if np.iscomplexobj(normals):
            normals = np.hstack([normals.real, np.delete(normals.imag, self.j, axis=1)])
        cuts = np.column_stack([normals, np.full(len(W), -1.0)])
        self.halfspaces = np.concatenate([self.halfspaces, np.unique(cuts, axis=0)])
        return np.asarray((normals * points).sum(axis=1))


def _tighten(
    sector: _Sector, found: Enclosure, budget: int, progress: ProgressScope
) -> tuple[float, bool]:
    """Returns how far the sector may reach, and whether only its axis comes near radius 1."""
    reach, spent = np.inf, 0
    for _ in range(_MAX_ROUNDS):
        if progress.report(spent / budget):
            break
        if (points := sector.vertices()) is None:
            break
        norms = lengths(points, 1)
        if not np.isfinite(norms).all():
            break
        reach = min(reach, float(norms.max()))
        if found.lower > 1 + TOLERANCE:
            outside = norms > found.lower * (1 + TOLERANCE)
        else:
            off_axis = lengths(points - sector.axis, 1) > AXIS_TOLERANCE
            outside = (norms > 1 + TOLERANCE) | (off_axis & (norms > 1 - TOLERANCE))
        if not outside.any():
            return reach, True
        count = max(12, len(sector.halfspaces) // 3)
        chosen = _farthest(points[outside], norms[outside], count)
        work = len(points) + len(chosen) * min(sector.S.shape[1] // _SAMPLES_PER_VERTEX, 25)
        spent += work * (_ONCE_REFUTED if found.lower > 1 + TOLERANCE else 1)
        if spent > budget or len(points) > _MAX_VERTICES:
            break
        heights = sector.cut(chosen)
        reached = lengths(chosen, 1) / heights
        if reached.max() > found.lower:
            found.lower = float(reached.max())
            found.w = sector.vectors(chosen)[reached.argmax()]
        elif heights.max() < 1 + 1e-13:
            break  # the vertices lie on the body itself: a tie with the axes
    return reach, False


def _farthest(points: Array, norms: Array, count: int) -> Array:
    """Far vertices, leaving out those that the cut of a farther one would probably remove."""
    order = np.argsort(-norms)[: 20 * count]
    points, norms = points[order], norms[order]
    free, chosen = np.ones(len(points), bool), list[int]()
    while free.any() and len(chosen) < count:
        best = int(free.argmax())
        chosen.append(best)
        # A cut that removes a vertex of length r is expected to lie halfway to length 1.
        free &= points @ points[best] < norms[best] * min(norms[best], (norms[best] + 1) / 2)
        free[best] = False
    return points[chosen]
