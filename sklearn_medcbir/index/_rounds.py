"""Long work in rounds of a few seconds, each stored while the next is under way."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from ..compose import BatchedTransformer
from ._recipe import BLOCK, Recipe
from ._records import Progress

_ROUND_SECONDS = 2.0  # About the most work that a kill can undo.
_BYTES_PER_WORKER = 2**24
_ITEMS_PER_WORKER = 2048
# Threads start at once but queue for the GIL. Processes repay their start when threads would leave
# the cores idle for this long.
_IDLE_SECONDS = 3.0


class Rounds:
    """Runs the stages of one update: on joblib's active backend, or on threads or processes."""

    def __init__(self, recipe: Recipe, n_jobs: int | None, progress: Progress | None) -> None:
        self.n_jobs = n_jobs
        self.n_workers = effective_n_jobs(n_jobs)
        self.progress = progress or (lambda stage, done, total: None)
        hinted, unhinted = get_active_backend(prefer="threads")[0], get_active_backend()[0]
        self._may_choose = type(hinted) is not type(unhinted) and self.n_workers > 1
        self._may_spawn = self._may_choose and recipe.suits_processes
        self._spawned = False

    def run(
        self,
        stage: str,
        reader: Any,
        ids: Sequence[int],
        fetch: Callable[[int], Any],
        store: Callable[[Sequence[int], list[Any]], None],
        *,
        n_ahead: int = 0,
    ) -> None:
        """Pass ``fetch(id)`` through ``reader`` and on to ``store``. Those two share one thread.

        ``n_ahead`` more items of the same cost will follow in a later stage.
        """
        if not ids:
            return

        def fetch_all(part: Sequence[int]) -> list[Any]:
            return [fetch(item) for item in part]

        done, part, size = 0, ids[:BLOCK], BLOCK
        idle_seconds: list[float] = []  # For an item, by round. The first may include compiling.
        with ThreadPoolExecutor(1) as clerk:
            fetching: Future[Any] = clerk.submit(fetch_all, part)
            storing = fetching  # There is nothing else to wait for yet.
            while part:
                self.progress(stage, done, len(ids))
                n_left = len(ids) - done + n_ahead
                idle = min(idle_seconds[1:][-2:], default=0) * n_left
                self._spawned |= self._may_spawn and idle > _IDLE_SECONDS
                images: list[Any] = fetching.result()
                done += len(part)
                following = ids[done : done + size]
                fetching = clerk.submit(fetch_all, following)
                wall, busy = time.perf_counter(), time.process_time()
                results = self._transform(reader, images)
                wall, busy = time.perf_counter() - wall, time.process_time() - busy
                idle_seconds.append((wall - busy / self.n_workers) / len(part))
                size = self._next_size(results, wall)
                storing.result()
                storing, part = clerk.submit(store, part, results), following
            storing.result()
        self.progress(stage, done, len(ids))

    def _transform(self, reader: Any, images: list[Any]) -> list[Any]:
        backend: Any = nullcontext()
        if self._spawned:
            backend = parallel_config(
                "loky", max_nbytes=None, initializer=_follow_parent, initargs=(os.getpid(),)
            )
        alone = self._may_choose and not self._spawned and reader.holds_gil
        with backend:
            return BatchedTransformer(reader, n_jobs=1 if alone else self.n_jobs).transform(images)

    def _next_size(self, results: list[Any], seconds: float) -> int:
        item_bytes = max(getattr(result[0], "nbytes", 1) for result in results)
        room = min(_BYTES_PER_WORKER // item_bytes, _ITEMS_PER_WORKER) * self.n_workers
        size = min(len(results) * min(_ROUND_SECONDS / seconds, 16), room)
        return max(1, int(size) // BLOCK) * BLOCK


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it. A worker would outlive a kill by minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # On Windows a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
