"""The items: what is searched, and all that is known about each."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

from ._database import Database
from ._table import Table, storable


class ItemRow(NamedTuple):
    """The one list of an item's fields. Each is a column of the view ``items``."""

    id: int  # It counts from 1, and is never used again.
    file: int  # A vector that was made elsewhere may have a file number but no row in ``files``.
    frame: int = 0
    box: tuple[int, int, int, int] | None = None
    shrink: float = 1
    stack: int | None = None  # See ``stack_number``.
    label: Any = None  # One value, or a tuple of several.
    metadata: dict[str, Any] | None = None
    n_tables: int = 0  # How many tables gave it these. A caller counts as one, and folders as none.
    patient: str | None = None  # What linking made of the next three.
    given_patient: str | None = None
    header_patient: str | None = None
    study: str | None = None
    series: str | None = None
    stack_name: Any = None
    instance: str | None = None
    modality: str | None = None
    body_part: str | None = None
    position: float | None = None
    number: int | None = None
    spacing: tuple[float, float] | None = None
    shape: tuple[int, int] | None = None  # Of the whole frame.
    unit: str = "relative"
    localizer: bool = False
    pixel_hash: bytes | None = None


ITEMS = Table(
    "items",
    ItemRow._fields,
    numbered=("file",),
    bucketed=(
        *("stack", "patient", "given_patient", "header_patient"),
        *("study", "series", "pixel_hash"),
    ),
)
# An item's linked patient, and then what it was linked by.
PERSON = ("patient", "given_patient", "header_patient", "study")
_JSON_FIELDS = ("box", "metadata", "spacing", "shape")
_HASHED_STACKS = 2**52  # Above every file number, and twice this is still exact in JavaScript.


def stack_number(file: int, series: str | None, stack_name: Any = None) -> int:
    """A number that the items of one stack of a series, or else of a file, have in common."""
    if series is None and stack_name is None:
        return file
    digest = hashlib.sha256(repr((series or file, stack_name)).encode()).digest()
    return _HASHED_STACKS + int.from_bytes(digest[:8]) % _HASHED_STACKS


def to_stored(field: str, value: Any) -> Any:
    """A field's value as its column holds it. Several labels are JSON in a BLOB."""
    if field in _JSON_FIELDS:
        return json.dumps(value, separators=(",", ":"), default=str) if value else None
    if field == "label" and isinstance(value, tuple):
        return json.dumps(value).encode()
    return storable(value)


def from_stored(field: str, value: Any) -> Any:
    """The inverse of ``to_stored``."""
    if value is None:
        return None
    if field in _JSON_FIELDS or (field == "label" and isinstance(value, bytes)):
        value = json.loads(value)
        return tuple(value) if isinstance(value, list) else value
    return bool(value) if field == "localizer" else value


def count_items(db: Database, unit: str | None = None) -> int:
    """The number of items, or of those in one unit, without reading them."""
    units = ("hu", "relative") if unit is None else (unit,)
    if db.format == 1:
        query = "SELECT coalesce(sum(length(frames)), 0) / 8 FROM chunks WHERE unit = ?"
        return sum(db.value(query, unit) for unit in units)
    return sum(db.get(f"n_{unit}") or 0 for unit in units)


def new_item_ids(db: Database, count: int) -> range:
    first = db.count_up("last_item", count) + 1
    return range(first, first + count)


def all_items(db: Database, fields: Sequence[str] | None = None) -> Iterator[Any]:
    """Every item, in no stated order: as an ``ItemRow``, or as a tuple of some fields."""
    return _decoded(ITEMS.select(db, fields), fields)


def find_items(
    db: Database, field: str, values: Collection[Any], fields: Sequence[str] | None = None
) -> list[Any]:
    """The items in which a field has one of the values, in the form of ``all_items``."""
    return list(_decoded(ITEMS.find(db, field, list(map(storable, values)), fields), fields))


def _decoded(rows: Iterable[Any], fields: Sequence[str] | None) -> Iterator[Any]:
    names = fields or ItemRow._fields
    coded = [pair for pair in enumerate(names) if pair[1] in (*_JSON_FIELDS, "label", "localizer")]

    def decode(row: Any) -> tuple[Any, ...]:
        values = list(row)
        for at, name in coded:
            values[at] = from_stored(name, values[at])
        return tuple(values)

    decoded = map(decode, rows) if coded else iter(rows)
    return decoded if fields else starmap(ItemRow, decoded)


def add_items(db: Database, items: Sequence[ItemRow]) -> None:
    """Store items. The caller stores their vectors in the same transaction."""
    if items:
        add_item_columns(db, dict(zip(ItemRow._fields, zip(*items, strict=True), strict=True)))


def add_item_columns(db: Database, columns: Mapping[str, Sequence[Any]]) -> None:
    """Store items that are given field by field. Fields that are left out get their defaults."""
    count = len(columns["id"])
    stored = {
        field: [default] * count
        for field, default in ItemRow._field_defaults.items()
        if default is not None
    }
    for field, values in columns.items():
        if isinstance(values, range):
            stored[field] = list(values)
        elif any(value is not None for value in values):
            stored[field] = [to_stored(field, value) for value in values]
    ITEMS.append_columns(db, stored)
    _count(db, stored["unit"], +1)


def replace_items(db: Database, items: Sequence[ItemRow]) -> None:
    """Store new values for items that the index has. Their ids and vectors stay."""
    erase_item_rows(db, [item.id for item in items])
    add_items(db, items)


def erase_item_rows(db: Database, ids: Collection[int]) -> None:
    _count(db, [unit for (unit,) in ITEMS.find(db, "id", ids, ["unit"])], -1)
    ITEMS.erase(db, ids)


def _count(db: Database, units: list[str], sign: int) -> None:
    for unit in set(units):
        db.count_up(f"n_{unit}", sign * units.count(unit))
