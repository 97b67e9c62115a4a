"""The one optimiser of every source model: L-BFGS, preconditioned by the model's own curvature."""

from collections.abc import Callable
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from minvol.arrays import Array
from minvol.kernels.lbfgs import Lbfgs, dot
from minvol.runtime.context import Context

RACE_STEPS = 30  # in which rival starts show their worth
MOST_STEPS = 300
SHARPENING = 0.01  # nats a source and step: a climb that gains more is still narrowing its laws
_SHARES = (1, 0.3, 0.1)  # of a step, tried in turn
_OPTIMISM = 15  # a climb is given up when so many more gains like its last would not reach the best


class Point(Protocol):
    """A model at some parameters, on some samples."""

    k: int
    samples: int
    likelihood: float  # nats a sample
    # A step's squared length in standard errors, for each parameter, and for how many steps it
    # must be that short before the climb ends.
    settled: tuple[float, int]

    @property
    def gradient(self) -> Array: ...

    def solve(self, gradient: Array) -> Array:
        """About the inverse curvature times this."""

    def bounded(self, step: Array) -> Array:
        """The step, shortened to where that curvature can be believed."""

    def moved(self, step: Array) -> Self:
        """After this step, and with what else the model learns fitted a little further."""


P = TypeVar("P", bound=Point)


class Climb(Generic[P]):
    """Only a step that raises the likelihood is taken. `record` hears of each, with its length."""

    def __init__(self, start: P, context: Context, record: Callable[[P, float], None]) -> None:
        self.at, self._context, self._record = start, context, record
        self.gain = np.inf  # of the last step, in nats a sample
        self._memory, self._short_steps, self._failures = Lbfgs(), 0, 0

    @property
    def likelihood(self) -> float:
        return self.at.likelihood

    @property
    def is_settled(self) -> bool:
        return max(self._short_steps, self._failures) >= self.at.settled[1]

    def run(self, steps: int = RACE_STEPS, to_beat: float = -np.inf) -> Self:
        """Take up to so many steps, while they may lead above this likelihood."""
        for step in range(steps):
            is_hopeless = step > 1 and self.likelihood + _OPTIMISM * self.gain < to_beat
            if self.is_settled or is_hopeless or not self._context.allows("likelihood"):
                break
            distance = self._step()
            self._record(self.at, distance)
        return self

    def _step(self) -> float:
        here = self.at
        direction = self._memory.direction(here.gradient, here.solve)
        each = here.samples / direction.size
        distance, direction = abs(dot(direction, here.gradient)) * each, here.bounded(direction)
        for share in _SHARES:
            if self._try(share * direction, here.likelihood):
                self._memory.remember(share * direction, here.gradient - self.at.gradient)
                self.gain, self._failures = self.likelihood - here.likelihood, 0
                is_short = min(distance, 2 * self.gain * each) < here.settled[0]
                is_short &= self.gain < SHARPENING * here.k
                self._short_steps = self._short_steps + 1 if is_short else 0
                return distance
        # What the model learns lags behind its parameters, and can flatter them. Let it catch up.
        self._try(0 * direction, -np.inf)
        self._memory, self._failures = Lbfgs(), self._failures + 1
        return distance

    def _try(self, step: Array, to_beat: float) -> bool:
        try:
            moved = self.at.moved(step)
            if is_better := moved.likelihood > to_beat and bool(np.isfinite(moved.gradient).all()):
                self.at = moved
        except np.linalg.LinAlgError:
            return False
        return is_better


def most_likely(*climbs: Climb[P]) -> Climb[P]:
    return max(climbs, key=lambda climb: climb.likelihood)
