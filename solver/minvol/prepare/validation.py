"""Checks on a matrix, cheap enough for a server to make before it queues a job."""

import numpy as np
from numpy.typing import ArrayLike

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.options import Options
from minvol.prepare.columns import Columns
from minvol.prepare.ranges import samples_in

_BLOCK_ENTRIES = 1 << 20
_MOST_ATOMS_PER_CHANNEL = 8
_LOWEST_CUTOFF = 1e-7  # of the rate. Below it, rounding moves the poles of the filter


def as_matrix(X: ArrayLike, name: str = "X") -> Array:
    """X as a finite numeric matrix. Its type is kept, since that tells its precision."""
    matrix = as_numeric(X, name)
    check_finite(matrix, name)
    return matrix


def as_numeric(X: ArrayLike, name: str = "X") -> Array:
    """`as_matrix`, without reading the entries."""
    if hasattr(X, "toarray"):
        X = X.toarray()
    if isinstance(X, np.ma.MaskedArray) and np.any(X.mask):
        raise InputError(f"{name} has masked entries. {_fix(name)}", name)
    try:
        matrix = np.asarray(X)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Make them equal.", name) from None
    if matrix.dtype.kind not in "biufc":
        raise InputError(f"{name} must hold numbers, but its type is {matrix.dtype}.", name)
    if matrix.ndim != 2 or matrix.size == 0:
        layout = " with samples as columns" if name in ("X", "S") else ""
        raise InputError(f"{name} must be a matrix{layout}, but its shape is {matrix.shape}.", name)
    if matrix.dtype.char in "gG":  # neither BLAS nor the kernels have long doubles
        return matrix.astype(complex if matrix.dtype.kind == "c" else float)
    return matrix


def check_finite(matrix: Array | Columns, name: str = "X") -> None:
    if matrix.dtype.kind not in "fc":
        return
    width = max(1, _BLOCK_ENTRIES // matrix.shape[0])
    count, first = 0, ""
    for start in range(0, matrix.shape[1], width):
        at = slice(start, start + width)
        finite = np.isfinite(matrix.read(at) if isinstance(matrix, Columns) else matrix[:, at])
        if not finite.all():
            count += finite.size - int(np.count_nonzero(finite))
            column, row = np.argwhere(~finite.T)[0]
            first = first or f"row {row}, column {start + column}"
    if count:
        raise InputError(
            f"{name} has {count} NaN or infinite {'entry' if count == 1 else 'entries'}, "
            f"the first at {first}. {_fix(name)}",
            name,
        )


def _fix(name: str) -> str:
    return "Leave those samples out." if name in ("X", "S") else "Give a number for each."


def check_rate(options: Options) -> None:
    """Apart from `check_shape`, since a file may give its rate only once it has been read."""
    cutoff, rate = options.highpass, options.rate
    if cutoff and not rate:
        raise InputError("highpass is in Hz, so it needs rate: the samples a second.", "rate")
    if cutoff and rate and not _LOWEST_CUTOFF <= cutoff / rate < 0.5:
        raise InputError(
            f"highpass is {cutoff:g} Hz, but at {rate:g} samples a second it must be at least "
            f"{_LOWEST_CUTOFF * rate:g} and below {rate / 2:g}.",
            "highpass",
        )


def check_shape(d: int, n: int, options: Options) -> None:
    """Refuse a d x n problem that these options cannot solve, whatever its entries."""
    if d < 2:
        raise InputError("X has one channel, so there is nothing to unmix. Give two or more.", "X")
    k = options.atoms or d
    if n <= k:
        # A lower rank would let a transposed X through, to be solved as it stands.
        fix = (
            "It looks transposed: samples must be columns. Transpose it, or add samples."
            if d > n
            else "Add samples or give a lower rank."
        )
        raise InputError(
            f"X has {d} channels and {n} samples, and {k} components need more than {k} samples: "
            f"with fewer, any A fits. {fix}",
            "X",
        )
    if k > d and options.method not in ("auto", "likelihood"):
        raise InputError(
            f"rank is {k}, but X has only {d} channels, and method {options.method} "
            "has no more atoms than channels. Use method auto, or lower rank.",
            "rank",
        )
    is_centred = options.highpass or options.domain != "samples" or options.offset == "fit"
    if is_centred and options.method == "nonnegative":
        raise InputError(
            "Method nonnegative fits X as it is, from a true zero. Leave out highpass, domain and "
            "offset, or use method auto.",
            "method",
        )
    if k > (most := max(_MOST_ATOMS_PER_CHANNEL * d, 32)):
        raise InputError(
            f"rank is {k}, but {d} channels can be given at most {most} atoms. Lower it.",
            "rank",
        )
    if options.init is not None:
        rows, columns = (init := as_matrix(options.init, "init")).shape
        if rows != d or columns < 2 or options.rank not in (None, columns):
            raise InputError(
                f"init is {rows} x {columns}, but it must be {d} x {options.rank or 'k'}: "
                "a row for each channel and a column for each component.",
                "init",
            )
        if len(empty := np.flatnonzero(~init.any(axis=0))):
            raise InputError(f"Column {empty[0]} of init is 0. Give each a direction.", "init")
    if options.breaks and options.breaks[-1] > n:
        raise InputError(f"breaks has {options.breaks[-1]}, but X has only {n} samples.", "breaks")
    if ignored := options.ignore:
        start, stop = max(ignored, key=lambda ends: ends[1])
        if stop > n:
            raise InputError(f"ignore has {start}:{stop}, but X has only {n} samples.", "ignore")
        if (left := n - len(samples_in(ignored))) <= k:
            raise InputError(
                f"ignore leaves {left} of the {n} samples, and {k} components need more.", "ignore"
            )
