"""Timing, and tables in the form that the docs use."""

import statistics
import time
from collections.abc import Callable, Iterable


def timed(call: Callable[[], object]) -> tuple[object, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def race(calls: Iterable[Callable[[], object]], repeats: int) -> list[tuple[object, float]]:
    """Each call's result and median time. They take turns, so that drift hits all alike."""
    calls = list(calls)
    laps = [[timed(call) for call in calls] for _ in range(repeats)]
    return [
        (runs[0][0], statistics.median(seconds for _, seconds in runs))
        for runs in zip(*laps, strict=True)
    ]


def header(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
