"""How much memory a solve needs. `python -m benchmarks.solver --only memory` measures it."""

from minvol.options import Options

# A stage that works on part of a long X takes as many samples as fit in this, or an ample number.
PART_BYTES = 48_000_000
AMPLE_SAMPLES_PER_ATOM = 48  # enough to recover p = 0.7 at any k
BYTES_PER_SAMPLE = 32  # of bookkeeping, beside a sample's values

_PROCESS_BYTES = 400_000_000  # Python, its libraries, and Numba as it compiles
_COPIES_OF_A_PART = 9
_COPIES_OF_A = 150  # the climbs' memories, and the diagnostics' random errors
_COPIES_IN_LADMM = 4
_COPIES_OF_THE_FACTOR = 20  # which is d x min(d, n)


def estimate_memory(
    d: int, n: int, is_complex: bool, options: Options | None = None, in_blocks: bool = False
) -> int:
    """A bound on the bytes that a process needs to factorize a d x n matrix.

    It counts X and S in double precision, unless X is mapped and S is taken `in_blocks`.
    """
    options, entry = options or Options(), 16 if is_complex else 8
    k = options.rank or min(d, n)
    sample = k * entry + BYTES_PER_SAMPLE
    part = min(n * sample, max(PART_BYTES, AMPLE_SAMPLES_PER_ATOM * k * sample))
    working = _COPIES_OF_A_PART * part + _COPIES_OF_THE_FACTOR * d * min(d, n) * entry
    working += _COPIES_OF_A * k * k * entry
    if options.method == "ladmm":
        working += _COPIES_IN_LADMM * n * sample
    return _PROCESS_BYTES + working + (0 if in_blocks else (d + k) * n * entry)
