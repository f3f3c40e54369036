"""A search: from described queries to matches. It filters, compares and reports."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from ...io import Frame
from ...utils.messages import count
from ...utils.validation import check_choice, check_integer, check_n_jobs
from .._approximate import Approximate
from .._results import Match, Matches, UnknownPatientError
from ..store import count_items, find_items
from ._column import as_text
from ._compare import Comparison, Hit
from ._held_out import HeldOut
from ._item_table import ItemTable
from ._own_patient import Identity, own_items
from ._planning import place_marks, plan_marks, plan_queries
from ._queries import Query, read
from ._view import View
from ._where import Filter, Where, read_filter

_UNITS = {"hu": "Hounsfield units", "relative": "relative values"}
_QUERIES_PER_VIEW = 256  # An update cannot commit while a search holds its view of the file.
_MOST_CHANGED_FILES = 100
# An approximate search asks for this many times more candidates whenever too few pass the filters.
_WIDER = 8
_MOST_CANDIDATES = 50_000

OpenView = Callable[[], AbstractContextManager[View]]


@dataclass(frozen=True)
class Options:
    """The arguments of ``ImageIndex.search`` that hold for each query."""

    k: int = 10
    where: Where = None
    other_patients: bool = False
    one_per: str | None = None
    patient: Any = None
    exact: bool = False
    unit: str | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_integer("k", self.k)
        check_choice("one_per", self.one_per, (None, "series", "patient"))
        check_choice("unit", self.unit, (None, *_UNITS))
        check_n_jobs(self.n_jobs)
        if not isinstance(self.patient, str | Real | None):
            raise ValueError(
                f"Got patient={self.patient!r:.80}. Pass one id, which holds for all queries."
            )


def search(
    open_view: OpenView, queries: Any, like: Any, unlike: Any, options: Options
) -> list[Matches]:
    """Give the matches of each query. Images are read while no view of the file is open."""
    with open_view() as view:
        if not count_items(view.db):
            raise ValueError(f"The index {view.db.path} holds no images. Add some first.")
        where = read_filter(options.where, view.table.find_column)
        waiting = plan_queries(view, queries, options.unit)
        like, unlike = (plan_marks(view, marks, waiting, options.unit) for marks in (like, unlike))
        has_images = any(query.images for query in (*waiting, *like, *unlike))
        if 0 < len(waiting) <= _QUERIES_PER_VIEW and not has_images:
            return _Search(view, options, where, waiting, like, unlike).run()
    results = []
    while waiting:
        batch, waiting = waiting[:_QUERIES_PER_VIEW], waiting[_QUERIES_PER_VIEW:]
        read(view.recipe, [*batch, *like, *unlike], options.unit, options.n_jobs)
        with open_view() as view:
            results += _Search(view, options, where, batch, like, unlike).run()
    return results


def warm_up(open_view: OpenView, n_jobs: int | None) -> None:
    """Load and compile what searches need, by making a few."""
    with open_view() as view:
        first = view.items(view.table.ids[:1].tolist())
        if view.has_regions:
            view.region_finder()
        if view.approximate is not None:
            view.approximate.load(view.db)
    for item in first:
        for query in (item, item.image, item):
            with suppress(ValueError):  # Its file may be out of reach.
                search(open_view, [query], (), (), Options(n_jobs=n_jobs))


@dataclass(frozen=True)
class _Scope:
    """The items that a query may meet, besides what ``where`` says."""

    unit: str | None
    excluded: frozenset[int] = field(repr=False)


class _Search:
    """One search, on one unchanging view of an index."""

    def __init__(
        self,
        view: View,
        options: Options,
        where: Filter,
        queries: list[Query],
        like: list[Query],
        unlike: list[Query],
    ) -> None:
        self.view, self.options, self.where, self.queries = view, options, where, queries
        for query in queries:
            query.place_in(view)
        like, unlike = place_marks(view, queries[0], like, unlike)
        self.marks = [*like, *unlike]
        self.comparison = Comparison(
            view, options.k, options.one_per, like, unlike, options.exact, options.n_jobs
        )
        self.searched = view.table  # The last table that was compared with.

    def run(self) -> list[Matches]:
        # Images that may meet the same items are compared together, which is far quicker.
        alike = defaultdict(list)
        for at, query in enumerate(self.queries):
            self._hold_out_patient(query)
            alike[self._scope(query), None if query.is_image else at].append(query)
        found = {}
        for (scope, _), members in alike.items():
            for query, hits in zip(members, self._compare(members, scope), strict=True):
                found[query] = self._report(query, scope, hits)
        return [found[query] for query in self.queries]

    # Filter

    def _scope(self, query: Query) -> _Scope:
        excluded = set() if query.is_image else query.covered_ids(self.view, query)
        for mark in self.marks:
            excluded |= mark.covered_ids(self.view, query)
        if self.options.other_patients:
            own = own_items(self.view, self._identities(query))
            if not own.is_known:
                raise UnknownPatientError(
                    f"The patient of {query.name} is unknown, so other patients cannot be told "
                    "from its own. Name the patient with --patient, or search without "
                    "--other-patients (patient= and other_patients= in Python)."
                )
            excluded |= {*own.ids.tolist(), *query.ids}
        return _Scope(self._unit(query), frozenset(excluded))

    def _identities(self, query: Query) -> set[Identity]:
        """All that is known of who the query's patient is."""
        patient = as_text(self.options.patient)
        return {*query.identities(), Identity((patient and patient.strip()) or None, None, None)}

    def _unit(self, query: Query) -> str | None:
        """The unit of the items that the query meets. None if it meets all."""
        if query.unit is None or (self.view.recipe.mixes_units and query.region is None):
            return None
        if not count_items(self.view.db, query.unit):
            raise ValueError(
                f"Cannot compare {query.name}, which holds {_UNITS[query.unit]}, with this index, "
                f"which holds only {_UNITS[_other(query.unit)]}. Query with an image of that "
                f"kind. If this is one, say so with --unit {_other(query.unit)}. To search CT with "
                "pictures, build an index with the window that they were exported in, such as "
                "--window 40 400 (unit= and make_retriever(window=...) in Python)."
            )
        for mark in self.marks:
            if mark.unit not in (None, query.unit):
                raise ValueError(
                    f"The mark {mark.name} holds {_UNITS[_other(query.unit)]}, and the query "
                    f"{_UNITS[query.unit]}. Mark images of the query's kind."
                )
        return query.unit if count_items(self.view.db, _other(query.unit)) else None

    def _allowed(self, table: ItemTable, scope: _Scope) -> np.ndarray:
        allowed = table.passing(self.where).copy()
        if scope.unit:
            allowed &= table.is_hu == (scope.unit == "hu")
        allowed[table.rows(list(scope.excluded))] = False
        return allowed

    # Compare

    def _hold_out_patient(self, query: Query) -> None:
        """In a supervised index, keep the labels of the query's patient out of its vectors."""
        if not self.view.recipe.supervised or query.region is not None:
            return
        held_out = HeldOut(self.view)
        if held_out.fitted_ids is None and not self.options.other_patients:
            return  # Format 1 gives the answers that it always gave.
        identities = {*self._identities(query), *map(Identity.of, query.copies)}
        files = {row.file for row in (*query.neighbours, *query.copies)}
        own = np.append(
            own_items(self.view, identities).ids,
            [id for (id,) in find_items(self.view.db, "file", files, ["id"])],
        )
        if not held_out.has_seen(own):
            return
        if held_out.can_relearn:
            query.vectors = held_out.place(query.vectors, own)
        else:
            query.notes.append(
                f"The retriever may have learnt from the labels of the patient of {query.name}, so "
                "the matches may share its label for that reason alone. Only a retriever that "
                "learns from labels in a last LabelEmbedding can leave a patient out."
            )

    def _compare(self, queries: list[Query], scope: _Scope) -> list[list[Hit]]:
        is_exact = self.options.exact or queries[0].region is not None
        if is_exact or (approximate := self.view.approximate) is None:
            return self._compare_with(self.view.table, queries, scope)
        return [self._compare_approximately(approximate, query, scope) for query in queries]

    def _compare_with(
        self, table: ItemTable, queries: list[Query], scope: _Scope
    ) -> list[list[Hit]]:
        query, self.searched = queries[0], table
        if query.region is not None:
            return [self.comparison.region(table, query, self._allowed(table, scope))]
        if query.is_scan and not table.is_whole:
            table = self.comparison.whole_stacks(table, query, self._allowed(table, scope))
        if not len(table.vectors):
            return [[] for _ in queries]
        if query.is_scan:
            return [self.comparison.scan(table, query, self._allowed(table, scope))]
        return self.comparison.images(table, queries, self._allowed(table, scope))

    def _compare_approximately(
        self, approximate: Approximate, query: Query, scope: _Scope
    ) -> list[Hit]:
        """Compare exactly with candidates, of which there are more until enough of them count."""
        for table in self._candidates(approximate, query, scope):
            [hits] = self._compare_with(table, [query], scope)
            if len(hits) == self.options.k:
                break
        return hits

    def _candidates(
        self, approximate: Approximate, query: Query, scope: _Scope
    ) -> Iterator[ItemTable]:
        """Ever larger tables. The last one holds every item that the query may meet."""
        whole = self.view.table
        probes, needed = self.comparison.probes(query)
        needed = self.options.k if query.is_scan else needed + len(query.rows)

        def near(depth: int, among: np.ndarray | None = None) -> ItemTable:
            found = approximate.candidates(self.view.db, probes, depth, among=among)
            return whole if found is None else whole.part(np.concatenate(found))

        # These tries filter only their candidates, so they read nothing in step with the archive.
        depth = needed * (2 if self.where or scope.unit or scope.excluded else 1)
        for _ in range(2):
            table = near(depth)
            if table.is_whole or self._allowed(table, scope).mean() * depth >= needed:
                yield table
            depth = _WIDER * depth + min(len(scope.excluded), _MOST_CANDIDATES)
        among = whole.ids[self._allowed(whole, scope)]
        depth = needed
        while depth < _MOST_CANDIDATES < len(among):
            yield near(depth, among)
            depth *= _WIDER
        yield whole.part(among) if len(among) <= _MOST_CANDIDATES and not query.is_scan else whole

    # Report

    def _report(self, query: Query, scope: _Scope, hits: list[Hit]) -> Matches:
        """Look the hits up. A file that is no longer the one that was indexed gives no match."""
        notes = [*query.notes, *self._doubts_of_filter(), *self._left_out_for_unit(query, scope)]
        if self._is_unlike_the_index(query):
            notes.append(
                f"{query.name} is unlike anything in the index, so its matches may have little in "
                "common with it. Is it the same kind of image?"
            )
        changed: dict[int, Any] = {}
        while more := self.view.changed_files(rows := self.view.rows(_ids_in(hits))):
            changed |= more
            if len(changed) > _MOST_CHANGED_FILES:
                raise ValueError(
                    f"Over {_MOST_CHANGED_FILES} files have changed since they were indexed, such "
                    f"as {next(iter(changed.values()))}. Update the index."
                )
            ids = {id for (id,) in find_items(self.view.db, "file", more, ["id"])}
            scope = _Scope(scope.unit, scope.excluded | ids)
            [hits] = self._compare([query], scope)
        if changed:
            notes.append(
                f"Left out of the matches: {count(len(changed), 'file')} that changed after "
                f"indexing, such as {next(iter(changed.values()))}. Update the index."
            )
        fields = {each["id"]: each for each in self.view.fields_of(rows)}
        return Matches((_match(rank, hit, fields) for rank, hit in enumerate(hits, 1)), notes)

    def _is_unlike_the_index(self, query: Query) -> bool:
        if not query.described or query.rows or query.copies or query.region is not None:
            return False
        traits = np.array([each.traits for each in query.described])
        typicality = self.view.typicality
        return typicality is not None and typicality.is_unlike(traits).mean() > 0.5

    def _doubts_of_filter(self) -> Iterator[str]:
        for condition in self.where:
            # Candidates can show that a value exists, but not that it does not.
            if self.searched.doubt(condition):
                yield from filter(None, [self.view.table.doubt(condition)])

    def _left_out_for_unit(self, query: Query, scope: _Scope) -> Iterator[str]:
        if scope.unit is None:
            return
        other, table = _other(scope.unit), self.searched
        left_out = self._allowed(table, _Scope(other, scope.excluded))
        if query.is_scan:  # Scout views take no part, whatever their unit.
            left_out &= ~table.is_scout
        n_left_out = int(left_out.sum())
        if not table.is_whole and (n_left_out or not self.where):
            n_left_out = count_items(self.view.db, other)
        if n_left_out:
            yield (
                f"Left out of the search: {count(n_left_out, 'image')} in {_UNITS[other]}, "
                f"because {query.name} holds {_UNITS[scope.unit]} and the two cannot be compared. "
                f"If it does hold {_UNITS[other]}, say so with --unit {other} (unit= in Python)."
            )


def _ids_in(hits: list[Hit]) -> set[int]:
    return {id for hit in hits for id in (hit.id, *(hit.run or ()))}


def _match(rank: int, hit: Hit, fields_by_id: dict[int, dict[str, Any]]) -> Match:
    fields = dict(fields_by_id[hit.id])
    if hit.box is not None:
        top, left, bottom, right = fields["box"] or (0, 0, *fields["shape"])
        box = np.rint(np.multiply(hit.box, fields["shrink"])) + (top, left) * 2
        fields["box"] = tuple(np.minimum(box, (bottom, right) * 2).astype(int).tolist())
    if hit.run is not None:
        run = (fields_by_id[id] for id in hit.run)
        frames = dict.fromkeys(Frame(each["path"], each["frame"]) for each in run if each["path"])
        fields |= {"ids": hit.run, "frames": tuple(frames)}
    return Match(rank=rank, distance=hit.distance, **fields)


def _other(unit: str) -> str:
    return "relative" if unit == "hu" else "hu"
