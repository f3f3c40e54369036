"""Sharing images out over joblib's active backend."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config

from ..io._read import path_of
from ..utils.parallel import one_blas_thread
from ._batches import Batch

# Given some images and the place of the first in the input, it gives their results in batches.
Describe = Callable[[Batch, int], Iterator[Batch]]

_LONGEST_TASK = 512


def share_out(
    describe: Describe, X: Batch, n_jobs: int | None, batch_size: int | None
) -> Generator[Batch, None, None]:
    """The batches that workers give for ``X``, in order. Close it to stop them."""
    backend, n_workers = _workers(n_jobs)
    threads = type(backend) is ThreadingBackend
    config = get_config() | {"transform_output": "default"}
    if n_workers == 1 or (threads and len(X) == 1):
        with one_blas_thread(), config_context(**config):
            yield from describe(X, 0)
        return
    tasks = (
        {"describe": describe, "X": X[part], "start": part.start, "config": config}
        for part in _shares(X, n_workers, batch_size)
    )
    results: Iterator[list[Batch]]
    if threads:
        results = _in_threads(tasks, n_workers)
    else:
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(n_workers, prefer="threads", batch_size=1, return_as=return_as)
        results = parallel(delayed(_task)(**task) for task in tasks)
    for batches in results:
        yield from batches


def _in_threads(tasks: Iterator[dict[str, Any]], n_threads: int) -> Iterator[list[Batch]]:
    """In place of joblib's threads, which poll every 10 ms and run on after an error."""
    stop = threading.Event()
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        try:
            yield from pool.map(lambda task: _task(**task, stop=stop), tasks)
        finally:
            stop.set()


def _task(
    describe: Describe,
    X: Batch,
    start: int,
    config: dict[str, Any],
    stop: threading.Event | None = None,
) -> list[Batch]:
    """What one worker does: on one core, and by returning values, as it may be far away."""
    with parallel_config(backend="sequential"), one_blas_thread(), config_context(**config):
        return list(takewhile(lambda _: not (stop and stop.is_set()), describe(X, start)))


def _workers(n_jobs: int | None) -> tuple[Any, int]:
    """joblib's active backend, and how many of its workers to use."""
    backend, configured = get_active_backend(prefer="threads")
    n_jobs = n_jobs or configured or backend.default_n_jobs
    if n_jobs < 0 and backend.nesting_level and getattr(backend, "uses_threads", False):
        # In a worker of a parallel search, "all cores" are those that joblib allots to it.
        allotted = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = max(1, int(allotted)) if allotted.isdecimal() else 1
    return backend, backend.effective_n_jobs(n_jobs)


def _shares(X: Batch, n_workers: int, batch_size: int | None) -> Iterator[slice]:
    """Cut ``X`` into tasks that shrink towards the end, so that the workers finish together."""
    start = 0
    while start < len(X):
        size = min(-((start - len(X)) // (2 * n_workers)), _LONGEST_TASK)
        if batch_size:
            stop = start - (-size // batch_size) * batch_size
        else:  # Stop where a file does, if one is near.
            stops = range(start + size, min(start + size * 3 // 2, len(X) - 1) + 1)
            ends = (at for at in stops if path_of(X[at]) != path_of(X[at - 1]))
            stop = next(ends, start + size)
        yield slice(start, min(stop, len(X)))
        start = stop
