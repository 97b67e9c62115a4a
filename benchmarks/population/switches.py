"""A switch for each stage and rescue: what stands in for it while it is off."""

from unittest.mock import patch


def _nothing(*arguments):
    return None


def _smooth_laws():
    from minvol.models.laws import Laws  # here, so that an earlier release can be measured too

    return Laws()


def _no_atoms(*arguments):
    return []


def _first(first, *others):
    return first


def _robust_ica(samples, Z, adaptive=False):
    from minvol.models.starts import by_ica

    return by_ica(samples, Z)


SWITCHES = {
    "screens": ("fit.preprocess.loud_junk", _no_atoms),
    "drift": ("fit.solution.drift_cutoff", _nothing),
    "exact search": ("exact.plans.SEARCH", ()),
    "polish": ("exact.plans.POLISH", ()),
    "false zeros": ("fit.solution._past_false_zeros", _nothing),
    "rank at the floor": ("fit.solution._above_the_floor", _nothing),
    "idle atoms": ("fit.solution._without_idle_atoms", _nothing),
    "smooth laws": ("models.likelihood._DECISIVE", -1e9),
    "sharp laws": ("fit.engine.Likelihood", _smooth_laws),
    "adaptive start": ("models.likelihood.by_ica", _robust_ica),
    "sums of discrete sources": ("models.likelihood._FAR_BEHIND", float("inf")),
    "peaks": ("models.starts._PEAKED", 0),
    "loudest samples": ("models.likelihood.on_loudest", _no_atoms),
    "rare sources": ("models.rare._MOST", 1e3),
    "annealing": ("models.noisy.search._LOADS", ()),
    "shear by correlation": ("models.noisy.shear._by_correlation", _no_atoms),
    "shear by shared zeros": ("models.noisy.shear._by_shared_zeros", _no_atoms),
    "exact likelihood": ("models.likelihood.rejudged", _nothing),
    "shared loudness": ("models.noisy.split._shared_loudness", lambda Y: 0),
    "alike sources": ("models.noisy.copies._OWED", 0),
    "parting": ("fit.inexact.parted", _first),
    "lines": ("models.noisy.wide.FEW_DIRECTIONS", 0),
    "holding to lines": ("models.noisy.wide._held", _nothing),
    "hidden offset": ("models.noisy.passes._with_any_offset", lambda samples, best: best),
    "bias correction": ("models.noisy.passes._BIAS_SHOWS", float("inf")),
}


def switched_off(name):
    target, stand_in = SWITCHES[name]
    return patch(f"minvol.{target}", stand_in)
