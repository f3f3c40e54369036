"""The one way in which long work is spread over threads, processes or a cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any, Literal, TypeVar

import numpy as np
from joblib import Parallel, delayed, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config

from .parallel import count_workers, one_blas_thread
from .processes import can_fork, follow_parent, forked_workers
from .validation import check_choice, check_integer, check_n_jobs

Result = TypeVar("Result")

_LONGEST_BATCH = 64
# Batches for each worker that may be under way or waiting. joblib's workers all stop between
# rounds, so their rounds are long.
_AHEAD = 4
_JOBLIB_ROUND = 8
# A fresh interpreter takes seconds to start, which fewer items than this do not repay.
_WORTH_STARTING = 4096

_worker_thread = threading.local()


def map_batches(
    function: Callable[[Any], Result],
    items: Iterable[Any],
    *,
    n_jobs: int | None = None,
    batch_size: int | None = None,
    prefer: Literal["threads", "processes"] = "threads",
    ahead: int = _AHEAD,
) -> Generator[Result, None, None]:
    """Call a function on batches of items in parallel, and yield one result a batch, in order.

    The workers go on while the caller handles a result, but only by a few batches each, so memory
    does not grow with the input. An error, Ctrl-C or closing the generator stops them. A backend
    set with ``joblib.parallel_config``, such as Dask, is always followed.

    Parameters
    ----------
    function : callable
        Takes a list of items, or a slice of them if ``items`` is an array. It may run in another
        process, so it must return all that it finds. Beside other workers it gets one core.
    items : iterable
        It is read as the work goes on, and only in the caller's thread.
    n_jobs : int, default=None
        The number of workers. -1 uses all cores.
    batch_size : int, default=None
        The length of every batch but the last. None is 64, or fewer if that keeps more workers
        busy.
    prefer : {"threads", "processes"}, default="threads"
        Choose processes for work that holds the GIL, such as parsing DICOM. On Linux, a program
        with no other thread forks them at once. It first calls ``function`` on one item itself,
        so that they inherit what is imported and compiled. Elsewhere processes take seconds to
        start, so fewer than 4,096 items go to threads.
    ahead : int, default=4
        How many batches each worker on this machine may be ahead of the caller.

    Examples
    --------
    >>> from sklearn_medcbir.compose import map_batches
    >>> list(map_batches(sum, range(10), batch_size=4, n_jobs=2))
    [6, 22, 17]
    """
    check_n_jobs(n_jobs)
    check_integer("ahead", ahead)
    check_choice("prefer", prefer, ("threads", "processes"))
    n_workers = count_workers(n_jobs)
    n_items = len(items) if isinstance(items, Sized) else _WORTH_STARTING
    if batch_size is None:
        batch_size = max(1, min(_LONGEST_BATCH, n_items // (_AHEAD * n_workers)))
    check_integer("batch_size", batch_size)
    batches = _cut(items, batch_size)
    first_batches = list(islice(batches, n_workers))
    batches = chain(first_batches, batches)

    backend = get_active_backend(prefer="threads")[0]
    local = type(backend) is ThreadingBackend
    # joblib heeds the hint only where the user has named no backend.
    processes = prefer == "processes" and type(backend) is not type(get_active_backend()[0])
    alone = n_workers == 1 or (local and len(first_batches) < 2)
    task = partial(_run_task, function, get_config(), alone)
    if alone:
        yield from map(task, batches)
    elif processes and can_fork():
        task(first_batches[0][:1])
        if isinstance(items, list | np.ndarray):  # The workers inherit these, so none is sent.
            inherited = list(batches)
            task, batches = partial(_run_inherited, task, inherited), iter(range(len(inherited)))
        with forked_workers(task, len(first_batches)) as (run_in_worker, stop_workers):
            yield from _in_threads(run_in_worker, batches, len(first_batches), ahead, stop_workers)
    elif processes and n_items >= _WORTH_STARTING:
        options = {"max_nbytes": None, "initializer": follow_parent, "initargs": (os.getpid(),)}
        yield from _in_joblib(task, batches, n_workers, backend="loky", **options)
    elif local:
        yield from _in_threads(task, batches, n_workers, ahead)
    else:
        yield from _in_joblib(task, batches, n_workers)


def stop_if_unwanted() -> None:
    """Call this between the parts of a long task. Nothing else can stop a worker thread."""
    if hasattr(_worker_thread, "stop") and _worker_thread.stop.is_set():
        raise CancelledError


def _cut(items: Iterable[Any], size: int) -> Iterator[Any]:
    if isinstance(items, np.ndarray):
        return (items[start : start + size] for start in range(0, len(items), size))
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def _run_task(
    function: Callable[[Any], Result], config: dict[str, Any], alone: bool, batch: Any
) -> Result:
    """Run one batch under the caller's scikit-learn settings."""
    cores = nullcontext() if alone else parallel_config(backend="sequential")
    with cores, one_blas_thread(), config_context(**config):
        return function(batch)


def _run_inherited(task: Callable[[Any], Result], batches: list[Any], number: int) -> Result:
    return task(batches[number])


def _in_threads(
    task: Callable[[Any], Result],
    batches: Iterator[Any],
    n_threads: int,
    ahead: int,
    interrupt: Callable[[], None] = lambda: None,
) -> Iterator[Result]:
    """In place of joblib's threads, which poll every 10 ms and run on after an error."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(n_threads, initializer=partial(setattr, _worker_thread, "stop", stop))
    pending: deque[Future[Result]] = deque()
    with one_blas_thread():  # threadpoolctl may ignore any thread but the first that set a limit.
        try:
            for batch in batches:
                pending.append(pool.submit(task, batch))
                if len(pending) > ahead * n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()
            interrupt()
            pool.shutdown(cancel_futures=True)


def _in_joblib(
    task: Callable[[Any], Result], batches: Iterator[Any], n_workers: int, **options: Any
) -> Iterator[Result]:
    """Work in rounds. Given all batches, joblib would pile up results and read in other threads."""
    for part in _cut(batches, _JOBLIB_ROUND * n_workers):
        with parallel_config(**options) if options else nullcontext():
            results = Parallel(n_workers, batch_size=1)(map(delayed(task), part))
        yield from results
