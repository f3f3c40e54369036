"""The three ways to compare a query with the items: as an image, as a scan and as a box."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...io import Box
from ...neighbors import (
    Run,
    Screen,
    Steering,
    align_runs,
    make_screen,
    steer,
    top_k,
)
from ..store import find_items
from ._item_table import ItemTable
from ._queries import Query
from ._view import View

# Near slices of one series come in dozens, so one match a group takes this many hits.
_HITS_PER_GROUP = 32
_RUNS_TO_STEER = 50


class Hit(NamedTuple):
    """A match before it is looked up."""

    id: int
    distance: float
    box: Box | None = None  # In the pixels that were indexed, which may be a crop or a tile.
    run: tuple[int, ...] | None = None


@dataclass
class Comparison:
    """What one search asks of each comparison. ``allowed`` says which rows may be hits."""

    view: View
    k: int
    one_per: str | None
    like: Sequence[Query]
    unlike: Sequence[Query]
    exact: bool
    n_jobs: int | None

    @property
    def metric(self) -> str:
        return self.view.recipe.metric

    def probes(self, query: Query) -> tuple[np.ndarray, int]:
        """The vectors to find neighbours of, and how many of them a comparison looks at."""
        depth = self.k * (_HITS_PER_GROUP if self.one_per or query.is_scan else 1)
        if not query.is_scan and (steering := self._steering(query)):
            return steering.centre[None], max(depth, steering.shortlist(self.k))
        return query.vectors, depth

    def images(
        self, table: ItemTable, queries: list[Query], allowed: np.ndarray
    ) -> list[list[Hit]]:
        """The nearest items of each query, other than itself."""
        probes, depths = zip(*map(self.probes, queries), strict=True)
        depth = max(depths) + max(len(query.rows) for query in queries)
        found = self._nearest(table, np.concatenate(probes), allowed, depth)
        hits = []
        for query, probe, (rows, distances) in zip(queries, probes, found, strict=True):
            if self.one_per:
                rows, distances = self._look_past_groups(
                    table, query, probe, allowed, rows, distances, depth
                )
            others = ~np.isin(table.ids[rows], query.ids)
            rows, distances = rows[others], distances[others]
            if steering := self._steering(query):
                distances = steering.distances(table.vectors[rows])
            best = self._best(table, table.ids[rows], distances, self.one_per)
            hits.append(list(map(Hit, table.ids[rows[best]].tolist(), distances[best].tolist())))
        return hits

    def scan(self, table: ItemTable, query: Query, allowed: np.ndarray) -> list[Hit]:
        """The best run of each of the nearest series."""
        stacks, one_per = table.stacks(ordered=query.ordered), self.one_per or "series"
        wanted = max(5 * self.k, _RUNS_TO_STEER) if self.like or self.unlike else self.k
        groups = table.field(f"{one_per}_group").codes
        runs: list[Run] = []
        while True:
            more = self._align(query, table.vectors, stacks, wanted, table.positions, allowed)
            runs += more
            seen = np.unique(groups[[run.best for run in runs]])
            if len(more) < wanted or len(seen) >= self.k:
                break
            allowed = allowed & ~np.isin(groups, seen)
        distances = np.array([run.distance for run in runs])
        if runs and (steering := self._steering(query)):
            means = [table.vectors[run.rows].mean(axis=0) for run in runs]
            distances = steering.distances(np.array(means))
        ids = table.ids[[run.best for run in runs]]
        return [
            Hit(int(ids[at]), float(distances[at]), run=tuple(table.ids[runs[at].rows].tolist()))
            for at in self._best(table, ids, distances, one_per)
        ]

    def region(self, table: ItemTable, query: Query, allowed: np.ndarray) -> list[Hit]:
        """The best place in each of the items that hold something most like the box."""
        mapped, finder = self.view.region_finder()
        rows = table.rows(mapped)

        def find(k: int, allowed: np.ndarray, **options: Any) -> list[Hit]:
            ids, distances, boxes = finder.find(
                query.region, k, self.view.region_maps, allowed=allowed[rows], **options
            )
            return list(map(Hit, ids.tolist(), distances.tolist(), map(tuple, boxes.tolist())))

        def example(mark: Query) -> Any:
            if mark.region is not None:
                return mark.region
            # A whole image stands for the place in it that the search would give.
            for hit in find(1, np.isin(table.ids, mark.ids)):
                return hit.id, hit.box
            raise ValueError(
                f"{mark.name} is not in the index and has no box, so it cannot steer a search by "
                "a box. Mark a match of that search."
            )

        return find(
            self.k,
            allowed,
            groups=table.field(f"{self.one_per}_group").codes[rows] if self.one_per else None,
            like=list(map(example, self.like)),
            unlike=list(map(example, self.unlike)),
            exact=self.exact,
            n_jobs=self.n_jobs,
        )

    def whole_stacks(self, candidates: ItemTable, query: Query, allowed: np.ndarray) -> ItemTable:
        """All items of the stacks in which a scan's slices have the nearest candidates."""
        runs = align_runs(
            *(query.vectors, candidates.vectors, candidates.stacks(ordered=False)),
            *(2 * self.k + _RUNS_TO_STEER, self.metric),
            ordered=False,
            allowed=allowed,
        )
        stacks = candidates.field("stack").at(np.array([run.best for run in runs], np.int64))
        chosen = find_items(self.view.db, "stack", stacks, ["id"])
        return candidates.part([id for (id,) in chosen])

    def _steering(self, query: Query) -> Steering | None:
        if not (self.like or self.unlike):
            return None
        like, unlike = (
            [self._example(query, mark) for mark in marks] for marks in (self.like, self.unlike)
        )
        return steer(query.vectors.mean(axis=0), like, unlike, self.metric)

    def _example(self, query: Query, mark: Query) -> np.ndarray:
        """A mark as one vector. For a scan, it is the mean of the run that matches the query."""
        slices = mark.slice_vectors()
        if query.is_scan:
            one_stack = np.arange(len(slices)), [0]
            [run] = self._align(query, slices, one_stack, 1, mark.positions)
            slices = slices[run.rows]
        return slices.mean(axis=0)

    def _align(
        self,
        query: Query,
        vectors: np.ndarray,
        stacks: tuple[Any, Any],
        k: int,
        positions: np.ndarray | None,
        allowed: np.ndarray | None = None,
    ) -> list[Run]:
        return align_runs(
            *(query.slice_vectors(), vectors, stacks, k, self.metric),
            query_positions=query.positions,
            gallery_positions=positions,
            ordered=query.ordered,
            allowed=allowed,
            n_jobs=self.n_jobs,
        )

    def _nearest(
        self, table: ItemTable, vectors: np.ndarray, allowed: np.ndarray, depth: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each vector, the rows and distances of at most ``depth`` items."""
        options: Any = {"allowed": allowed, "screen": self._screen(table), "n_jobs": self.n_jobs}
        found = top_k(vectors, table.vectors, min(depth, len(allowed)), self.metric, **options)
        return [(rows[rows >= 0], far[rows >= 0]) for far, rows in zip(*found, strict=True)]

    def _screen(self, table: ItemTable) -> Screen | None:
        """A screen costs a few searches, so a command that makes only one does without."""
        if not table.is_whole or not self.view.is_warm:
            return None
        return table.memory.get(
            "screen", lambda: make_screen(table.vectors, self.metric, self.n_jobs)
        )

    def _look_past_groups(
        self,
        table: ItemTable,
        query: Query,
        probe: np.ndarray,
        allowed: np.ndarray,
        rows: np.ndarray,
        distances: np.ndarray,
        depth: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add hits from further groups, until there are ``k`` groups or no more."""
        field, n_new = f"{self.one_per}_group", len(rows)
        while n_new == depth:
            others = np.setdiff1d(table.ids[rows], query.ids)
            if len(table.part(others).field(field).values) >= self.k:
                break
            groups = table.field(field).codes
            allowed = allowed & ~np.isin(groups, groups[table.rows(others)])
            [(more, further)] = self._nearest(table, probe, allowed, depth)
            rows, distances, n_new = np.append(rows, more), np.append(distances, further), len(more)
        return rows, distances

    def _best(
        self, table: ItemTable, ids: np.ndarray, distances: np.ndarray, one_per: str | None
    ) -> np.ndarray:
        """The places of the ``k`` nearest, counting only the nearest of each group."""
        order = np.argsort(distances, kind="stable")
        if one_per:
            part = table.part(ids)
            groups = part.field(f"{one_per}_group").codes[part.rows(ids[order])]
            order = order[np.sort(np.unique(groups, return_index=True)[1])]
        return order[: self.k]
