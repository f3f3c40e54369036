"""Threads for kernels that write in place, and limits on other libraries' threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any

from joblib import cpu_count
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

Limit = Callable[[], AbstractContextManager[Any]]


class ForkSafeLock:
    """A module's lock. A child that is forked while another thread holds it finds it free."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


def shared_by_threads(limit: Limit) -> Limit:
    """Make a limit on the whole process safe to hold from several threads.

    Limits that overlap would leave it stuck, so the first holder sets it and the last lifts it.
    """
    lock, held, holders = ForkSafeLock(), ExitStack(), 0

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


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import brings new ones."""
    return ThreadpoolController()


@shared_by_threads
def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, so that sums round alike on any number of cores."""
    with one_blas_thread(), _thread_pools(len(sys.modules)).limit(limits=1, user_api="openmp"):
        yield


def count_workers(n_jobs: int | None) -> int:
    """How many workers of joblib's active backend ``n_jobs`` asks for."""
    backend, configured = get_active_backend(prefer="threads")
    n_jobs = n_jobs or configured or backend.default_n_jobs
    if n_jobs < 0 and backend.nesting_level and getattr(backend, "uses_threads", False):
        # In a worker of a parallel search, "all cores" are those that joblib allots to it.
        allotted = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = max(1, int(allotted)) if allotted.isdecimal() else 1
    return backend.effective_n_jobs(n_jobs)


def count_threads(n_jobs: int | None) -> int:
    """How many threads ``n_jobs`` asks for here. A cluster's cores are not this machine's."""
    n_workers = count_workers(n_jobs)
    return n_workers if n_workers == 1 or (n_jobs or 0) > 0 else min(n_workers, cpu_count())


def run_in_threads(work: Callable[[int, int], None], n_items: int, n_jobs: int | None) -> None:
    """Call ``work(start, stop)`` on one share of ``range(n_items)`` for each of ``n_jobs`` cores.

    joblib gives only the number of cores. Its backend may be other processes, where writes in
    place are silently lost, and its threads poll every 10 ms, longer than many kernels take.
    """
    n_threads = max(1, min(count_threads(n_jobs), n_items))
    with one_blas_thread():
        if n_threads == 1:
            work(0, n_items)
            return
        edges = [n_items * share // n_threads for share in range(n_threads + 1)]
        with ThreadPoolExecutor(n_threads) as pool:
            for share in [pool.submit(work, *bounds) for bounds in pairwise(edges)]:
                share.result()
