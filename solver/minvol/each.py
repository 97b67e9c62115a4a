"""`factorize_each`: many separate problems, such as one for each frequency, trial or window."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import minvol
from minvol.errors import InputError, MinvolError
from minvol.options import Options
from minvol.result import Factorization
from minvol.runtime.processes import spread

Outcome = Factorization | MinvolError


def factorize_each(
    stack: Iterable[Any],
    *,
    workers: int = 1,
    on_progress: Callable[[float], object] | None = None,
    **options: Any,
) -> list[Outcome]:
    """`factorize` each matrix by itself, with the same options.

    Args:
        stack: A list of whatever `factorize` takes, or an (m, d, n) array of m matrices.
        workers: More than one means new processes, so a script needs the usual
            `if __name__ == "__main__":`.
        on_progress: Hears the share of the matrices that is done.
        options: Those of `factorize`.

    Returns:
        A fit for each matrix, in order. A matrix that cannot be factorized has its error in that
        place, and costs no other its fit.

    Raises:
        InputError: An option cannot be used, or `stack` is a single matrix.
    """
    matrices = as_matrices(stack)
    Options.parse(**{name: value for name, value in options.items() if name != "channel_names"})
    done: dict[int, Outcome] = {}
    for place, outcome in spread(partial(_numbered, options), enumerate(matrices), workers):
        done[place] = outcome
        if on_progress:
            on_progress(len(done) / len(matrices))
    return [done[place] for place in range(len(matrices))]


def as_matrices(stack: Iterable[Any]) -> list[Any]:
    """The items of a stack. Iterating over anything else would give rows, letters or keys."""
    is_stack = getattr(stack, "ndim", 3) == 3 and not isinstance(stack, str | Mapping)
    if not (is_stack and isinstance(stack, Iterable)):
        raise InputError(
            "stack must be a list of matrices, or an array of matrices x channels x samples. "
            "For one matrix, use factorize.",
            "stack",
        )
    return list(stack)


def attempt(X: Any, **options: Any) -> Outcome:
    """`factorize`, with whatever goes wrong as its value."""
    try:
        return minvol.factorize(X, **options)
    except MinvolError as error:
        return error.with_traceback(None)  # which would keep the solver's arrays
    except Exception as error:
        fault = MinvolError(f"minvol failed on this matrix with {type(error).__name__}.")
        fault.__cause__ = error
        return fault


def _numbered(options: Mapping[str, Any], numbered: tuple[int, Any]) -> tuple[int, Outcome]:
    place, X = numbered
    return place, attempt(X, **options)
