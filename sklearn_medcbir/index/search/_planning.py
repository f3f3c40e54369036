"""Telling the kinds of query and mark apart, and refusing one that an index cannot take."""

from collections.abc import Sequence, Sized
from dataclasses import fields
from itertools import product
from typing import Any

import numpy as np

from ...io import Region, Scan, as_list, locate, path_of, tissue_tiles
from ...neighbors import prepare
from .._results import Item, Match
from ..store import ItemRow, find_items
from ._queries import Query
from ._view import View


def plan_queries(view: View, queries: Any, unit: str | None) -> list[Query]:
    """Say what kind of query each is."""
    return [_plan(view, query, unit) for query in _listed(view, queries)]


def plan_marks(view: View, marks: Any, queries: list[Query], unit: str | None) -> list[Query]:
    """Say what each mark stands for, in a search of the query's kind."""
    if marks is None or (isinstance(marks, Sized) and not len(marks)):
        return []
    if len(queries) != 1:
        raise ValueError(
            f"Got {len(queries)} queries, but like and unlike steer one query. Search with one."
        )
    return [_plan_mark(view, mark, queries[0], unit) for mark in _listed(view, marks)]


def _listed(view: View, given: Any) -> list[Any]:
    """A matrix is one image, except where queries are vectors."""
    is_matrix = view.recipe.external and getattr(given, "ndim", 0) == 2
    return list(np.asarray(given)) if is_matrix else as_list(given)


def _plan(view: View, given: Any, unit: str | None) -> Query:
    run = _indexed_run(view, given)
    if run is not None:
        return _of_rows(view, run, is_scan=True)
    if isinstance(given, Item):
        for row in view.rows_of([given]):
            if unit not in (None, row.unit):
                break
            query = _of_rows(view, [row], is_scan=False)
            if given.box != row.box and given.box is not None:
                corner = (row.box or (0, 0))[:2] * 2
                box = np.rint(np.subtract(given.box, corner) / row.shrink).astype(int)
                query.region, query.box = (row.id, tuple(box.tolist())), given.box
            return query
        given = _image_of(given)
    if view.recipe.external:
        return _without_retriever(view, given)
    if isinstance(given, list | tuple) and given and isinstance(given[0], Item):
        given = Scan([_image_of(item) for item in given])
    if isinstance(given, Scan):
        return _of_scan(view, given)
    query = Query(path_of(given) or "an array", [given])
    if isinstance(given, Region) and view.has_regions:
        query.region, query.box = given, given.box
    elif isinstance(given, Region) and not view.has_boxes:
        raise ValueError(
            f"The index {view.db.path} holds whole frames, which a box cannot be compared with. "
            "To find the box inside them, index the folder again with --regions. To compare it "
            "with the boxes of a label table, build an index with --crop (regions=True or "
            "crop=True in Python)."
        )
    return query


def _plan_mark(view: View, given: Any, query: Query, unit: str | None) -> Query:
    if isinstance(given, Match) and not query.is_scan:
        given = Item(**{each.name: getattr(given, each.name) for each in fields(Item)})
    mark = _plan(view, given, None if isinstance(given, Item) else unit)
    if mark.is_scan and not query.is_scan:
        raise ValueError(f"The mark {mark.name} is a scan, and the query is not. Mark one frame.")
    if mark.region is not None and query.region is None:
        if not mark.rows:
            raise ValueError(f"The mark {mark.name} is a box, and the query is not. Mark a frame.")
        mark.region = mark.box = None
    mark.is_mark = True
    return mark


def place_marks(
    view: View, query: Query, like: Sequence[Query], unlike: Sequence[Query]
) -> tuple[list[Query], list[Query]]:
    """Find the marks in the index, and refuse one that is marked both ways."""

    def place(mark: Query) -> Query:
        mark.place_in(view)
        if query.is_scan and not mark.is_scan and mark.rows:
            mark = _of_rows(view, _stack_around(view, mark.rows[0], query.ordered), is_scan=True)
            mark.is_mark = True
            mark.place_in(view)
        return mark

    like, unlike = list(map(place, like)), list(map(place, unlike))
    for liked, unliked in product(like, unlike):
        if _are_same(liked, unliked):
            raise ValueError(f"{liked.name} is marked both as like and as unlike. Remove one mark.")
    return like, unlike


def _are_same(first: Query, second: Query) -> bool:
    """Whether two marks share an item or have the same pixels, and are not different boxes."""
    if first.box and second.box and first.box != second.box:
        return False
    hashes = [[each.pixel_hash for each in mark.described] for mark in (first, second)]
    return bool(set(first.ids) & set(second.ids)) or hashes[0] == hashes[1] != []


def _stack_around(view: View, row: ItemRow, ordered: bool) -> list[ItemRow]:
    """The stack that a slice lies in. A scout view lies in none, and stands for itself."""
    part = view.table.part([id for (id,) in find_items(view.db, "stack", [row.stack], ["id"])])
    rows, starts = part.stacks(ordered=ordered)
    stacks = np.split(part.ids[rows], starts[1:])
    return view.rows(next((ids for ids in stacks if row.id in ids), [row.id]))


def _image_of(item: Item) -> Any:
    if item.image is None:
        raise ValueError(
            f"The item {item.id} of {item.index} is not in this index, and has no file to read. "
            "Pass its pixels or its vector."
        )
    return Scan(item.frames) if isinstance(item, Match) and item.frames else item.image


def _indexed_run(view: View, given: Any) -> list[ItemRow] | None:
    """The rows of a scan's match or of a list of items, if this index has them all."""
    if isinstance(given, Match) and given.ids and view.rows_of([given]):
        rows, count = view.rows(given.ids), len(given.ids)
    elif isinstance(given, list | tuple) and given and all(isinstance(x, Item) for x in given):
        rows, count = view.rows_of(given), len(given)
    else:
        return None
    return rows if len(rows) == count else None


def _of_rows(view: View, rows: list[ItemRow], *, is_scan: bool) -> Query:
    [first] = view.as_items(rows[:1])
    query = Query(str(first.path or f"item {first.item}"), rows=rows, is_scan=is_scan)
    query.ordered = len({(row.file, row.frame) for row in rows}) == len(rows)
    positions = [row.position for row in rows]
    if None not in positions and len(set(positions)) == len(rows):
        query.positions = np.array(positions)
    return query


def _of_scan(view: View, scan: Scan) -> Query:
    name = path_of(scan.items[0]) or "the scan"
    is_cut = isinstance(scan.items[0], Region)
    if is_cut and not view.has_boxes:
        raise ValueError(
            f"The index {view.db.path} holds whole frames, which a scan that is cut to a mask or a "
            "box cannot be compared with. Search with a run of whole slices, with --frames, or "
            "build an index of structures, with --crop (frames= and crop=True in Python)."
        )
    if len(scan.items) == 1 and not is_cut and (tiling := view.tiling):
        tiles = tissue_tiles(scan.items[0], *tiling)
        if not tiles:
            raise ValueError(f"Found no tissue in {name}, so it has no tiles to search with.")
        return Query(name, tiles, is_scan=True, ordered=False)
    return Query(name, scan.items, is_scan=True, ordered=scan.ordered, positions=scan.positions)


def _without_retriever(view: View, given: Any) -> Query:
    """A query of an index of vectors from elsewhere, which can describe no image."""
    images = given.items if isinstance(given, Scan) else [given]
    if path_of(images[0]) is None and np.ndim(given) == 1:
        if len(given) != view.db.get("n_features"):
            raise ValueError(
                f"Got a vector of length {len(given)}, but the index holds vectors of length "
                f"{view.db.get('n_features')}. Pass one that was made in the same way."
            )
        return Query("a vector", vectors=prepare(np.asarray(given)[None], view.recipe.metric))
    rows = [_indexed_row(view, image) for image in images]
    return _of_rows(view, rows, is_scan=isinstance(given, Scan))


def _indexed_row(view: View, image: Any) -> ItemRow:
    path, frame, box = locate(image)
    file = path and view.roots.find(path)
    rows = find_items(view.db, "file", [file.id] if file else [])
    rows = [row for row in rows if (row.frame, row.box) == (frame, box)]
    if not rows:
        raise ValueError(
            f"The index {view.db.path} holds vectors that were made elsewhere, so it cannot "
            f"describe {path or 'an array'}. Search with an image that it holds, or with a vector."
        )
    return rows[0]
