"""What a process needs before it solves: compiled kernels, and enough memory."""

from minvol.factorization import factorize
from minvol.simulation import simulate

_COPIES = 6
_FIXED_BYTES = 400_000_000


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no later solve waits for it."""
    for field in ("real", "complex"):
        factorize(simulate(3, 100, field=field).X)
        factorize(simulate(3, 40, p=1, field=field).X, max_iter=100)  # takes every other path


def estimate_memory(d: int, n: int, is_complex: bool) -> int:
    """A bound on the bytes that a process needs to factorize a d x n matrix."""
    return (16 if is_complex else 8) * d * (_COPIES * n + 20 * d) + _FIXED_BYTES
