"""What a search reads of many items at once, for filters, groups, stacks and patients."""

import json
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from ._database import Database
from ._items import PERSON, ItemRow
from ._table import bucket, storable

# Values that are worked out from several fields.
_DERIVED = {
    "patient_group": "coalesce('p' || patient, 's' || study, file)",
    "series_group": "coalesce(series, file)",
    "box_label": "CASE WHEN box IS NOT NULL THEN label END",
}
_METADATA = "(SELECT value FROM json_each(metadata) WHERE key = :heading)"
_PEOPLE = f"SELECT DISTINCT {', '.join(PERSON)} FROM items"

# An item's linked patient, and then what ``link_patients`` took of it.
Person = tuple[str | None, str | None, str | None, str | None]


def read_field(db: Database, field: str, ids: np.ndarray | None = None) -> Iterator[Any]:
    """A field as it is stored, of some items or of all, in the order of their ids."""
    return _read(db, field if field in ItemRow._fields else _DERIVED[field], ids)


def read_metadata(db: Database, heading: str, ids: np.ndarray | None = None) -> Iterator[Any]:
    """One column of the metadata, as ``read_field`` gives a field."""
    return _read(db, _METADATA, ids, heading)


def metadata_headings(db: Database, n_items: int = -1) -> list[str]:
    """The names of the metadata of all items, or of the first few that have any."""
    some = "SELECT DISTINCT metadata FROM items WHERE metadata IS NOT NULL LIMIT ?"
    return db.column(f"SELECT DISTINCT key FROM ({some}), json_each(metadata)", n_items)


def has_boxes(db: Database) -> bool:
    """Whether any item is a crop or a tile."""
    return bool(db.value("SELECT 1 FROM items WHERE box IS NOT NULL"))


def people_sharing(db: Database, patients: Iterable[str], studies: Iterable[str]) -> set[Person]:
    """The people who have one of the studies, or one of the patient ids under any issuer."""
    lookups = [("study", study) for study in studies]
    for patient in {patient.partition("@")[0] for patient in patients}:
        lookups += [("given_patient", patient), ("header_patient", patient)]
    people: set[Person] = set()
    for field, value in lookups:
        # Format 1 has SQL indexes on the ids themselves, and "A" is the character after "@".
        narrow = f"{field}_bucket = :bucket"
        if db.format == 1:
            narrow = f"{field} BETWEEN :id AND :id || 'A'"
        query = f"{_PEOPLE} WHERE {narrow} AND ({field} = :id OR instr({field}, :id || '@') = 1)"
        people.update(db.execute(query, {"id": storable(value), "bucket": bucket(storable(value))}))
    return people


def related_people(db: Database, patients: Iterable[str], studies: Iterable[str]) -> set[Person]:
    """As ``people_sharing``, with enough others that linking them goes as in the whole index.

    An id that is the only one in an index counts for less. So where the index has another
    header id or another study than these people, one person with it is added.
    """
    people = people_sharing(db, patients, studies)
    for at, field in ((2, "header_patient"), (3, "study")):
        if len(values := {person[at] for person in people} - {None}) == 1:
            people.update(db.execute(f"{_PEOPLE} WHERE {field} != ? LIMIT 1", (*values,)))
    return people


def _read(
    db: Database, expression: str, ids: np.ndarray | None, heading: str | None = None
) -> Iterator[Any]:
    among = "" if ids is None else "WHERE id IN (SELECT value FROM json_each(:ids))"
    values = {"heading": heading, "ids": None if ids is None else json.dumps(ids.tolist())}
    cursor = db.execute(f"SELECT {expression} FROM items {among} ORDER BY id", values)
    return map(itemgetter(0), cursor)
