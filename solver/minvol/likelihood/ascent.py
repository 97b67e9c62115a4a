"""Climbing the likelihood: L-BFGS, with Fisher scoring as its preconditioner."""

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.kernels.lbfgs import Lbfgs, dot
from minvol.likelihood.fisher import Fisher
from minvol.likelihood.posterior import Posterior

SHARPENING = 0.01  # nats a source and step: a climb that gains more is still narrowing its laws
_SHARES = (1, 0.3, 0.1)  # of a step, tried in turn
# A step's squared length in standard errors, for each parameter, and for how many steps it must
# be that short. Recordings, which take the model without noise, have long and shallow valleys.
_SETTLED_WITH_NOISE = (0.01, 2)
_SETTLED_WITHOUT = (0.0015, 4)


class Ascent:
    """One climb. Only a step that raises the likelihood is taken."""

    def __init__(self, posterior: Posterior, start: Estimate) -> None:
        self.posterior, self.memory = posterior, Lbfgs()
        self.estimate, self.moments, self.sites = posterior.evaluate(start, None)
        self.fisher = Fisher(self.estimate, self.moments, posterior.samples)
        self.distance = 0.0  # the last step's squared length, as above
        self.gain = np.inf  # of the last step, in nats a sample
        self._settled, self._patience = _SETTLED_WITH_NOISE if start.noise else _SETTLED_WITHOUT
        self._short_steps = self._failures = 0

    @property
    def likelihood(self) -> float:
        return self.moments.likelihood

    @property
    def is_settled(self) -> bool:
        return max(self._short_steps, self._failures) >= self._patience

    @property
    def chance(self) -> float:
        """A safe bound on what an atom with its law, or the noise, gains by fitting chance."""
        return float((2 * len(self.estimate.A) + 20) / self.posterior.samples)

    @property
    def finest(self) -> float:
        """The width of the narrowest peak of any source's law, before noise."""
        assert self.estimate.laws is not None
        return float(self.estimate.laws.finest.min())

    @property
    def noise_share(self) -> float:
        """Of the variance in an average direction."""
        noise = self.estimate.noise
        return float(noise.covariance.diagonal().real.mean()) if noise else 0.0

    def step(self) -> None:
        fisher, before = self.fisher, self.likelihood
        direction = self.memory.direction(fisher.gradient, fisher.solve)
        each = self.posterior.samples / len(direction)
        self.distance = abs(dot(direction, fisher.gradient)) * each
        direction = fisher.bounded(direction)
        for share in _SHARES:
            if self._try(share * direction, before):
                self.memory.remember(share * direction, fisher.gradient - self.fisher.gradient)
                self.gain, self._failures = self.likelihood - before, 0
                is_short = min(self.distance, 2 * self.gain * each) < self._settled
                is_short &= self.gain < SHARPENING * self.estimate.k
                self._short_steps = self._short_steps + 1 if is_short else 0
                return
        # The laws and the sites lag behind the estimate, and can flatter it. Let them catch up.
        self._try(0 * direction, -np.inf)
        self.memory, self._failures = Lbfgs(), self._failures + 1

    def _try(self, step: Array, to_beat: float) -> bool:
        try:
            estimate, moments, sites = self.posterior.evaluate(self.fisher.moved(step), self.sites)
            if not moments.likelihood > to_beat:
                return False
            self.fisher = Fisher(estimate, moments, self.posterior.samples)
        except np.linalg.LinAlgError:
            return False
        self.estimate, self.moments, self.sites = estimate, moments, sites
        return True


def most_likely(*ascents: Ascent) -> Ascent:
    return max(ascents, key=lambda ascent: ascent.likelihood)
