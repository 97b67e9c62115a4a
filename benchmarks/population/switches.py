"""A switch for each stage and rescue: what stands in for it while it is off."""

from unittest.mock import patch


def _nothing(*arguments):
    return None


def _smooth_laws():
    from minvol.models.laws import Laws  # here, so that an earlier release can be measured too

    return Laws()


def _no_atoms(*arguments):
    return []


SWITCHES = {
    "screens": ("fit.preprocess.loud_junk", _no_atoms),
    "exact search": ("exact.plans.SEARCH", ()),
    "polish": ("exact.plans.POLISH", ()),
    "smooth laws": ("models.likelihood._is_decisive", lambda *arguments: True),
    "sharp laws": ("fit.engine.Likelihood", _smooth_laws),
    "copies": ("models.likelihood._COPIES_OWE", 0),
    "annealing": ("models.noisy.search._LOADS", ()),
    "cumulants": ("models.likelihood.with_cumulants", lambda samples, Z, starts: starts),
    "loudest samples": ("models.likelihood.on_loudest", _no_atoms),
    "sums of discrete sources": ("models.likelihood._FAR_BEHIND", float("inf")),
    "peaks": ("models.starts._PEAKED", 0),
    "lines": ("models.likelihood.on_lines", _nothing),
    "shear by correlation": ("models.noisy.shear._by_correlation", _no_atoms),
    "shear by shared zeros": ("models.noisy.shear._by_shared_zeros", _no_atoms),
    "hidden offset": ("models.noisy.passes._with_any_offset", lambda samples, best: best),
}


def switched_off(name):
    target, stand_in = SWITCHES[name]
    return patch(f"minvol.{target}", stand_in)
