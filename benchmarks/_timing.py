"""Timing and reporting for all benchmarks."""

import time
from collections.abc import Callable, Iterable

from threadpoolctl import threadpool_limits


def best_times(*calls: Callable[[], object], seconds: float = 1.0, cores: int = 1) -> list[float]:
    """The fastest time of each call, with BLAS and OpenMP held to ``cores``.

    After one untimed round the calls take turns, for ``seconds`` and at least twice, so that
    drift in the machine falls on all of them alike.
    """
    best = [float("inf")] * len(calls)
    for call in calls:
        call()
    with threadpool_limits(cores):
        rounds, end = 0, time.perf_counter() + seconds
        while rounds < 2 or time.perf_counter() < end:
            best = [min(so_far, time_once(call)) for so_far, call in zip(best, calls, strict=True)]
            rounds += 1
    return best


def time_once(call: Callable[[], object]) -> float:
    """The seconds that one call takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def duration(seconds: float) -> str:
    """A time to three figures."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def versus(ours: float, peer: float) -> list[str]:
    """The cells for our time, the peer's time, and how many times faster we are."""
    return [duration(ours), duration(peer), f"{peer / ours:.1f}x"]


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
