"""From the items that a source wants and those that the index has, to what must change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..store import ItemRow
from ._catalog import Catalog, former_items
from ._work import Entry

# In a wanted row, this stands for "as the index has it".
UNSAID: Any = object()
SAID = ("label", "given_patient", "metadata")


@dataclass
class Changes:
    """What an update has to do."""

    new: list[Entry] = field(default_factory=list)
    edited: list[ItemRow] = field(default_factory=list)
    # The rows that are erased or edited, as they were.
    before: list[ItemRow] = field(default_factory=list)
    relabelled: list[ItemRow] = field(default_factory=list)
    is_of_folder: bool = False

    def add(self, wanted: Entry, old: ItemRow | None) -> None:
        """Take a wanted item. ``old`` is the same item in the index, or in a former file."""
        row = wanted.row
        if UNSAID in row:
            unsaid = [name for name in SAID if getattr(row, name) is UNSAID]
            kept: dict[str, Any] = {name: old and getattr(old, name) for name in unsaid}
            row = row._replace(**kept)
            row = row._replace(n_tables=max(row.n_tables, old.n_tables if old else 0))
        if old is None or not old.id:
            self.new.append(wanted if row is wanted.row else Entry(row, wanted.image))
            return
        patient = old.patient if row.given_patient or row.header_patient or row.study else None
        row = row._replace(id=old.id, patient=patient, unit=old.unit, pixel_hash=old.pixel_hash)
        if row != old:
            self.edited.append(row)
            self.before.append(old)
        if any(getattr(row, name) != getattr(old, name) for name in SAID):
            self.relabelled.append(row)


def pair_up(catalog: Catalog, wanted: Iterable[Entry]) -> Iterator[tuple[Entry, ItemRow | None]]:
    """Each wanted item with its row in the index, which is taken out of ``catalog.items``.

    An item of a changed file gets the row that it had, without an id.
    """
    places: dict[tuple[Any, ...], list[ItemRow]] = defaultdict(list)
    for file in catalog.work.files.values():
        held = catalog.items.pop(file.id, [])
        taken = set(map(_place, held))
        for row in held + [row for row in former_items(file) if _place(row) not in taken]:
            places[_place(row)].append(row)
    for entry in wanted:
        # One box may be two items, with a label each.
        rows = places.get(_place(entry.row), [])
        old = min(rows, key=lambda row: row.label != entry.row.label, default=None)
        if old is not None:
            rows.remove(old)
        yield entry, old
    for row in (row for rows in places.values() for row in rows if row.id):
        catalog.items[row.file].append(row)


def _place(row: ItemRow) -> tuple[Any, ...]:
    return row.file, row.frame, row.box, row.shrink
