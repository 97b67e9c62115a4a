"""Getting the kernels ready ahead of the first solve."""

from importlib import import_module

from minvol.factorization import factorize
from minvol.kernels.jit import all_cached, mark_cached
from minvol.simulation import simulate


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no later solve waits for it."""
    for field in ("real", "complex"):
        factorize(simulate(3, 100, field=field).X)
        factorize(simulate(3, 40, p=1, field=field).X, max_iter=100)  # takes every other path
        noisy = simulate(3, 200, field=field, snr_db=20).X
        factorize(noisy).encode(noisy)
        factorize(noisy, method="spectral", max_iter=1, diagnostics="none")
        factorize(simulate(3, 200, field=field, snr_db=140).X)  # in double precision
    factorize(simulate(3, 100).X, rate=100, highpass=1, max_iter=1, diagnostics="none")
    import_module("scipy.optimize")  # which only some solves need
    mark_cached()


def kernels_cached() -> bool:
    """Whether `warm_up` will find the kernels on disk, and so be quick."""
    return all_cached()
