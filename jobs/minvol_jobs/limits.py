"""The limits on a problem's size, checked from its shape alone."""

from minvol_jobs import host
from minvol_jobs.errors import TooLarge
from minvol_jobs.settings import Settings


def size(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024 or unit == "TiB":
            break
        count /= 1024
    return f"{count:.4g} {unit}"


def check_dimensions(settings: Settings, d: int, n: int, k: int, field: str) -> None:
    """`field` is the argument to blame for the entries."""
    if k > settings.max_k:
        raise TooLarge(
            f"{_count(k)} components are past the limit of {settings.max_k} (MINVOL_MAX_K). "
            "Ask for fewer.",
            "k" if field == "n" else "rank",
        )
    if d * n > settings.max_entries:
        raise TooLarge(
            f"{_count(d)} x {_count(n)} is past the limit of {settings.max_entries:,} entries "
            "(MINVOL_MAX_ENTRIES). Use fewer samples.",
            field,
        )


def check_stack(settings: Settings, count: int, field: str) -> None:
    if count > (limit := settings.max_sweep_trials):
        raise TooLarge(
            f"{count:,} matrices are past the limit of {limit:,} for a batch or a sweep "
            "(MINVOL_MAX_SWEEP_TRIALS). Split the batch.",
            field,
        )


def check_memory(needed: int, available: int, field: str) -> None:
    if needed > available:
        raise TooLarge(
            f"This job needs about {size(needed)} of memory, and the largest worker has "
            f"{size(available)} (MINVOL_WORKER_MEMORY_BYTES). Use fewer samples or channels.",
            field,
        )


def worker_memory(settings: Settings) -> int:
    """What a worker on this host may spend on all its jobs together."""
    return int(settings.worker_memory_bytes or 0.85 * host.memory().size)


def _count(number: int) -> str:
    return f"{number:,}" if number < 10**18 else "over 10^18"
