"""Choosing the frames that a search looks at in full."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils.batches import map_batches
from ..utils.parallel import run_in_threads
from ._rough import RoughScorer

ReadMaps = Callable[[np.ndarray], np.ndarray]

# Summaries blur a small box, so they choose this many times more frames than are wanted.
_WIDENING = 8


@dataclass(frozen=True)
class Frames:
    """Where the maps of a search come from, and how many it wants of them."""

    read_maps: ReadMaps
    k: int
    groups: np.ndarray | None
    n_jobs: int | None

    def read(self, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
        return (self.read_maps(rows[at : at + size]) for at in range(0, len(rows), size))

    def apply(self, function: Callable[[Any], Any], rows: np.ndarray, size: int) -> np.ndarray:
        """Call a function on the maps' cells, ``size`` maps at a time, and join the results."""
        results = map_batches(
            lambda batch: function(batch[0]["cells"]),
            self.read(rows, size),
            n_jobs=self.n_jobs,
            batch_size=1,
        )
        return np.concatenate(list(results))

    def best(self, costs: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
        """The places of the ``n`` lowest costs. No group takes more than one ``k``-th of them."""
        order = np.argsort(costs, kind="stable")
        if self.groups is None:
            return order[:n]
        members = self.groups[rows[order]]
        by_group = np.argsort(members, kind="stable")
        members, ranks = members[by_group], np.empty_like(order)
        ranks[by_group] = np.arange(len(order)) - np.searchsorted(members, members)
        return order[ranks < n // self.k][:n]


def shortlist_rows(
    frames: Frames,
    summaries: np.ndarray,
    rows: np.ndarray,
    length: int,
    coarse: RoughScorer,
    fine: RoughScorer,
) -> np.ndarray:
    """Narrow ``rows`` down to ``length``: by their summaries, and then by their maps."""
    overall = np.empty((len(rows), 2), np.float32)

    def work(start: int, stop: int) -> None:
        overall[start:stop] = coarse.scores(summaries, rows[start:stop])

    run_in_threads(work, len(rows), frames.n_jobs)
    kept = _in_turns(frames, overall, rows, _WIDENING * length)
    rows, overall = rows[kept], overall[kept]
    scores = frames.apply(lambda cells: fine.scores(cells, np.arange(len(cells))), rows, 128)
    # The few cells of a rough filter reach further into the surroundings on the coarser grid.
    scores[:, 1] += overall[:, 1]
    return rows[_in_turns(frames, scores, rows, length)]


def _in_turns(frames: Frames, scores: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
    """The surroundings have no share yet, so take the best without them and with them in turns."""
    turns = np.column_stack([frames.best(-column, rows, n) for column in scores.T]).ravel()
    firsts = np.sort(np.unique(turns, return_index=True)[1])
    return np.sort(turns[firsts[:n]])
