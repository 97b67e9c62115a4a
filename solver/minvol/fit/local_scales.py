"""In time and frequency, a last sharpening: each coefficient's scale is read from its neighbours.

A sound is quiet over whole bands, so a coefficient among quiet neighbours pins down the unmixing
far more tightly than its source's overall law can tell. This is the likelihood of nonstationary
sources (Pham and Cardoso, 2001), with Student's t in place of their Gaussian.
"""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import adjoint, log_volume, row_norms, squared
from minvol.prepare.selection import Selection
from minvol.prepare.time_frequency import Spectra
from minvol.runtime.context import Context


@dataclass(frozen=True)
class LocalScales:
    """Does nothing outside that domain, or where sensor noise would bias it more than it gains."""

    shortening: int = 4  # of the frame, so that it resolves the pauses between sounds
    reach: int = 6  # frequencies to each side. On speech, 4 to 8 do alike
    freedom: float = 4  # of Student's t, which forgives a scale that is read too low
    quiet: float = 0.05  # the share of coefficients that is taken to show only the noise
    most_entries: int = 1 << 21
    most_steps: int = 30

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        X = problem.X.X if isinstance(problem.X, Selection) else problem.X
        if not isinstance(X, Spectra) or (model := iterate.as_model()).W is None:
            return iterate
        X = Spectra(X.X, X.b, max(X.frame // self.shortening, 16))
        d, n = X.shape
        starts = np.arange(0, n, X.frame * -(-d * n // self.most_entries))
        Y = model.W @ X.read((starts[:, None] + np.arange(X.frame)).ravel())
        sizes = row_norms(Y)
        turn = np.diag(1 / sizes).astype(Y.dtype)
        for count in range(self.most_steps):
            step, bias = self._step(turn @ Y, X.frame)
            if (not count and 2 * bias > np.linalg.norm(step)) or not context.allows("likelihood"):
                break
            size = float(np.abs(step).max())
            turn = turn + step @ turn / max(1, 3 * size)
            turn /= row_norms(turn @ Y)[:, None]
            if size < 1e-7:
                # Each source keeps its scale, and so its density.
                turn *= sizes[:, None]
                A, l1 = model.A @ np.linalg.inv(turn), np.abs(turn @ Y).sum(axis=1)
                objective = log_volume(A * l1 * n / Y.shape[1])
                context.record("likelihood", objective, (0, size), A.copy)
                return replace(iterate, model=replace(model, A=A, W=turn @ model.W))
            context.pulse()
        return iterate

    def _step(self, Y: Array, frame: int) -> tuple[Array, float]:
        """Newton's relative step for sources Y, (k, m), and the size of what noise adds to it."""
        (k, m), power, width = Y.shape, squared(Y), 2 * self.reach
        padded = np.pad(power.reshape(k, -1, frame), ((0, 0), (0, 0), (self.reach,) * 2), "reflect")
        near = sum(padded[..., at : at + frame] for at in range(width + 1) if at != self.reach)
        scales = np.reshape(near, (k, m)) / width + 1e-14 / m
        weights = 1 / (self.freedom * scales + power)
        weights /= np.vecdot(weights, power)[:, None]
        curvature = weights @ power.T
        determinant = np.maximum(curvature * curvature.T - 1, 0.05)

        def newton(gradient: Array) -> Array:
            """Each pair of sources makes a system of two equations."""
            np.fill_diagonal(gradient, 0)
            return np.asarray((adjoint(gradient) - curvature.T * gradient) / determinant)

        loudness = np.log(scales).sum(axis=0)
        sounding = power.any(axis=0)
        quiet = Y[:, sounding & (loudness <= np.quantile(loudness[sounding], self.quiet))]
        noise = quiet @ adjoint(quiet) / quiet.shape[1]
        bias = newton(noise * (weights @ sounding)[:, None])
        return newton((weights * Y) @ adjoint(Y)), float(np.linalg.norm(bias))
