"""The memory of L-BFGS (Nocedal, 1980), for real or complex parameters of any shape."""

from collections import deque
from collections.abc import Callable

import numpy as np

from minvol.arrays import Array

_MEMORY = 8


class Lbfgs:
    def __init__(self) -> None:
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def remember(self, move: Array, change: Array) -> None:
        """That this move raised the loss's gradient by `change`, if that shows a curvature."""
        if (alignment := dot(move, change)) > 0:
            self._pairs.append((move, change, 1 / alignment))

    def direction(self, downhill: Array, precondition: Callable[[Array], Array]) -> Array:
        """The quasi-Newton step, from minus the gradient and a guess at the inverse Hessian."""
        shares = []
        for move, change, scale in reversed(self._pairs):
            shares.append(scale * dot(move, downhill))
            downhill = downhill - shares[-1] * change
        step = precondition(downhill)
        for (move, change, scale), share in zip(self._pairs, reversed(shares), strict=True):
            step = step + (share - scale * dot(change, step)) * move
        return step


def dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second).real)
