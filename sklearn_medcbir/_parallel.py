"""Threads for kernels that write in place."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController, threadpool_limits

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread.

    The limit belongs to the process, and limits that overlap in threads would leave it stuck
    at one. So the first holder sets it and the last one lifts it.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()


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
