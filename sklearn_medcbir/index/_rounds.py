"""Long work in rounds of a few seconds, each stored while the next is under way."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from joblib import effective_n_jobs

from ..compose import BatchedTransformer
from ._recipe import BLOCK
from ._records import Progress

_ROUND_SECONDS = 2.0  # About the most work that a kill can undo.
_BYTES_PER_WORKER = 2**24
_ITEMS_PER_WORKER = 1024


class Rounds:
    """Runs the stages of one update on the workers."""

    def __init__(self, n_jobs: int | None, progress: Progress | None) -> None:
        self.n_jobs = n_jobs
        self.progress = progress or (lambda stage, done, total: None)

    def run(
        self,
        stage: str,
        reader: Any,
        ids: Sequence[int],
        fetch: Callable[[int], Any],
        store: Callable[[Sequence[int], list[Any]], None],
    ) -> None:
        """Pass ``fetch(id)`` through ``reader`` and on to ``store``. Those two never overlap."""
        if not ids:
            return
        batched = BatchedTransformer(reader, n_jobs=self.n_jobs)
        done, part = 0, ids[:BLOCK]
        images = [*map(fetch, part)]
        storing: Future[None] | None = None
        with ThreadPoolExecutor(1) as writer:
            while part:
                self.progress(stage, done, len(ids))
                start = time.perf_counter()
                results = batched.transform(images)
                size = self._next_size(results, time.perf_counter() - start)
                if storing:
                    storing.result()
                done += len(part)
                images = [*map(fetch, ids[done : done + size])]
                storing = writer.submit(store, part, results)
                part = ids[done : done + size]
        if storing:
            storing.result()
        self.progress(stage, done, len(ids))

    def _next_size(self, results: list[Any], seconds: float) -> int:
        item_bytes = max(getattr(result[0], "nbytes", 1) for result in results)
        room = min(_BYTES_PER_WORKER // item_bytes, _ITEMS_PER_WORKER) * effective_n_jobs(
            self.n_jobs
        )
        size = min(len(results) * min(_ROUND_SECONDS / seconds, 8), room)
        return max(1, int(size) // BLOCK) * BLOCK
