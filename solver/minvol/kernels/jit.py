"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Without the GIL, so that threads and a worker's heartbeat run beside it; with fastmath, so
    that sums vectorise. A kernel therefore must not be relied on to see a NaN.
    """
    compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function)
    _KERNELS.append(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel. Kernels do not call each other.

    A callee would be optimised twice, alone and inside its caller, with its sums in two orders.
    The process that compiled it would then round differently from those that load the cache.
    """
    return cast(Function, numba.njit(inline="always")(function))


def all_cached() -> bool:
    """Whether every kernel has been compiled to disk since its source last changed."""
    # Numba has no public way to ask without compiling. A stale index loads as empty.
    return all(compiled._cache._cache_file._load_index() for compiled in _KERNELS)
