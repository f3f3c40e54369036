"""Keeping each item's patient as ``link_patients`` would name it over the whole index."""

from collections.abc import Iterable
from typing import Any

from ...datasets import link_patients
from .. import store
from ..store import Database, ItemRow
from ._work import Entry

_FIELDS = store.PERSON[1:]
_MOST_FOLLOWED = 100  # From more ids than this, reading all items is quicker.

Ids = tuple[str | None, str | None, str | None]


def relink(
    db: Database, changed: Iterable[ItemRow], new: list[Entry], *, everywhere: bool = False
) -> list[Entry]:
    """Name the patients of new entries, and rename those that a change has joined or split.

    ``changed`` are the rows that were erased or edited, as they were and as they are. A small
    change is followed through the ids that it shares, so that the other items are not read.
    """
    new_ids = dict.fromkeys(_ids(entry.row) for entry in new)
    seeds = {*map(_ids, changed), *new_ids} - {(None, None, None)}
    if not (seeds or everywhere):
        return new
    is_small = not everywhere and len(seeds) <= _MOST_FOLLOWED
    names = _link_nearby(db, seeds, new_ids) if is_small else None
    if names is None:
        held = {*store.all_items(db, store.PERSON)}
        names = _link({person[1:] for person in held} | new_ids.keys())
    else:
        held = _people_with(db, names)
    renamed = {ids for name, *rest in held if names.get(ids := tuple(rest), name) != name}
    rows = {
        row.id: row._replace(patient=names[_ids(row)])
        for at, field in enumerate(_FIELDS)
        for row in store.find_items(db, field, {ids[at] for ids in renamed})
        if _ids(row) in renamed
    }
    store.replace_items(db, sorted(rows.values(), key=lambda row: row.id))
    return [Entry(row._replace(patient=names.get(_ids(row))), image) for row, image in new]


def _ids(row: ItemRow) -> Ids:
    return row.given_patient, row.header_patient, row.study


def _link(ids: Iterable[Ids]) -> dict[Ids, str | None]:
    ids = list(ids)
    return dict(zip(ids, link_patients(*zip(*ids, strict=True)), strict=True)) if ids else {}


def _link_nearby(db: Database, seeds: set[Ids], new: Iterable[Ids]) -> dict[Ids, str | None] | None:
    """Link those who share ids with the seeds. None if that depends on the rest of the index."""
    near: set[Ids] = set()
    while (found := {person[1:] for person in _people_with(db, seeds | near)}) != near:
        near = found
        if len(near) > 10 * _MOST_FOLLOWED:
            return None
    near.update(new)
    # An id counts for less if it is the only one in the index.
    alone, among_others = _link(near), _link([*near, (None, "\0", "\0")])
    return alone if alone.items() <= among_others.items() else None


def _people_with(db: Database, ids: Iterable[Ids]) -> set[Any]:
    given, header, studies = ({each[at] or "" for each in ids} - {""} for at in range(3))
    return store.people_sharing(db, given | header, studies)
