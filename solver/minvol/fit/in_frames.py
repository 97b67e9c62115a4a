"""The spectral family's model for sensor noise: the likelihood, on a cosine transform."""

from dataclasses import dataclass, replace
from typing import ClassVar

from minvol.exact.problem import Problem
from minvol.fit.problem import samples_of
from minvol.model import Model
from minvol.models.base import Fit
from minvol.models.likelihood import Likelihood
from minvol.models.samples import Samples
from minvol.options import Options
from minvol.prepare.quiet_cells import at_the_floor, sensor_noise
from minvol.prepare.selection import Selection
from minvol.prepare.time_frequency import Spectra, sparsest_frame
from minvol.progress import Criterion

_SHARED = 0.2  # of the signs of two channels' quietest coefficients, at the most


@dataclass(frozen=True)
class InFrames:
    """Sounds are sparse there, and white noise stays as it is."""

    criterion: ClassVar[Criterion] = Criterion.SPECTRAL
    description: ClassVar[str] = "sparse in time and frequency, under sensor noise"

    def search(self, samples: Samples, start: Model | None) -> Fit:
        spectra, pool = _spectra(samples), samples.context.pool
        skipped = at_the_floor(spectra, pool)
        options = Options(offset="none", rank=samples.k)
        problem = Problem.of(Selection(spectra, skipped), options, pool)
        loud = samples_of(problem, problem.whitenings[0], samples.context)
        fit = Likelihood().search(loud, start)
        model = fit.model.more_often_zero(
            len(skipped) / spectra.shape[1], sensor_noise(spectra, skipped)
        )
        return replace(fit, model=replace(model, b=spectra.b, frame=spectra.frame))

    refine = search


def has_sensor_floor(samples: Samples) -> bool:
    spectra = _spectra(samples)
    return (
        sensor_noise(spectra, at_the_floor(spectra, samples.context.pool, most=0.1), _SHARED)
        is not None
    )


def _spectra(samples: Samples) -> Spectra:
    return Spectra(samples.X, samples.space.origin, sparsest_frame(samples.X, samples.space.origin))
