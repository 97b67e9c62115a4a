"""How every kernel is compiled."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []


class _Unaliased(Compiler):  # type: ignore[misc]
    """Promises LLVM that no two of a kernel's arrays overlap.

    Otherwise a loop has a vector and a scalar version, which round differently, and the distance
    between two arrays chooses. For small ones that is a matter of what was allocated before.
    """

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Without the GIL, so that threads and a worker's heartbeat run beside it; with fastmath, so
    that sums vectorise. A kernel therefore must not be relied on to see a NaN, nor be given an
    array to write to that overlaps another.
    """
    settings = {
        "nogil": True,
        "fastmath": True,
        "error_model": "numpy",
        "pipeline_class": _Unaliased,
    }
    try:
        compiled = numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        compiled = numba.njit(**settings)(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel. Kernels do not call each other.

    A callee would be optimised twice, alone and inside its caller, with its sums in two orders.
    The process that compiled it would then round differently from those that load the cache.
    """
    return cast(Function, numba.njit(inline="always")(function))


def modulus(value: Any) -> Any:
    """`abs`, which inside a kernel skips the guard against overflow, so that loops vectorise."""
    return abs(value)


@overload(modulus, inline="always")  # type: ignore[untyped-decorator]
def _compiled_modulus(value: Any) -> Callable[[Any], Any]:
    def of_complex(value: Any) -> Any:
        return np.sqrt(value.real * value.real + value.imag * value.imag)

    def of_real(value: Any) -> Any:
        return abs(value)

    return of_complex if isinstance(value, numba.types.Complex) else of_real


def mark_cached() -> None:
    """Leave word that every kernel is on disk. Numba cannot be asked without compiling them."""
    if marker := _marker():
        with suppress(OSError):
            marker.touch()


def all_cached() -> bool:
    """Whether `mark_cached` was called since the kernels, Numba, Python or the CPU changed."""
    marker = _marker()
    return bool(numba.config.DISABLE_JIT or (marker and marker.exists()))


def _marker() -> Path | None:
    if numba.config.DISABLE_JIT or (folder := KERNELS[0].stats.cache_path) is None:
        return None
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    processor = KERNELS[0].targetctx.codegen().magic_tuple()  # part of Numba's own key
    digest = zlib.crc32(sources + repr(processor).encode())
    return Path(folder, f"compiled-{digest:08x}-{numba.__version__}-{sys.implementation.cache_tag}")
