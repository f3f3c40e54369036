"""Threads for kernels that write in place, and limits on other libraries' threads."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController, threadpool_limits

Limit = Callable[[], AbstractContextManager[Any]]


def shared_by_threads(limit: Limit) -> Limit:
    """Make a limit on the whole process safe to hold from several threads.

    Limits that overlap would leave it stuck, so the first holder sets it and the last lifts it.
    """
    lock, held, holders = threading.Lock(), ExitStack(), 0

    @contextmanager
    def hold() -> Iterator[None]:
        nonlocal holders
        with lock:
            if holders == 0:
                held.enter_context(limit())
            holders += 1
        try:
            yield
        finally:
            with lock:
                holders -= 1
                if holders == 0:
                    held.close()

    return hold


_thread_pools = cache(ThreadpoolController)


@shared_by_threads
def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, so that sums round alike on any number of cores."""
    with one_blas_thread(), threadpool_limits(1, user_api="openmp"):
        yield


def run_in_threads(work: Callable[[int, int], None], n_items: int, n_jobs: int | None) -> None:
    """Call ``work(start, stop)`` on one share of ``range(n_items)`` for each of ``n_jobs`` cores.

    joblib gives only the number of cores. Its backend may be other processes, where writes in
    place are silently lost, and its threads poll every 10 ms, longer than many kernels take.
    """
    n_threads = max(1, min(effective_n_jobs(n_jobs), n_items))
    with one_blas_thread():
        if n_threads == 1:
            work(0, n_items)
            return
        edges = [n_items * share // n_threads for share in range(n_threads + 1)]
        with ThreadPoolExecutor(n_threads) as pool:
            for share in [pool.submit(work, *bounds) for bounds in pairwise(edges)]:
                share.result()
