"""One unchanging view of an index, with all that is kept in memory for that state of it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...audit import Typicality
from .._approximate import Approximate, open_approximate
from .._recipe import Recipe
from .._results import Item
from .._roots import Roots
from .._sample import fitted_ids
from .._typical import read_typicality
from ..store import (
    REGION_MAPS,
    REGION_SUMMARIES,
    Database,
    FileRow,
    ItemRow,
    damaged,
    find_files,
    find_items,
    has_boxes,
)
from ._item_table import ItemTable
from ._memory import Memory

if TYPE_CHECKING:
    from .._regions import RegionFinder

_COPIED_FIELDS = (
    *("id", "frame", "box", "shrink", "stack", "label", "patient", "study", "series", "instance"),
    *("modality", "body_part", "position", "spacing", "shape", "unit", "localizer"),
)


class View:
    """A connection to an index, and the memory of the revision that the connection sees."""

    def __init__(self, db: Database, recipe: Recipe, memory: Memory) -> None:
        self.db, self.recipe, self.memory = db, recipe, memory
        self.table = ItemTable(db, memory)
        self.is_warm = self.table.has_vectors

    @cached_property
    def roots(self) -> Roots:
        # It is not kept in memory, since an archive can move while its index stays as it is.
        return Roots(self.db)

    # Items

    def rows(self, ids: Iterable[int]) -> list[ItemRow]:
        """The rows of those ``ids`` that the index has, in the order given."""
        ids = list(map(int, ids))
        found = {row.id: row for row in find_items(self.db, "id", ids)}
        return [found[id] for id in ids if id in found]

    def rows_of(self, items: Sequence[Item]) -> list[ItemRow]:
        """The rows of items or matches, without those that are of another index or replaced."""
        given = {item.id: _marks_of(item) for item in items if item.index == self.db.path}
        rows = self.rows(item.id for item in items if item.id in given)
        held = zip(rows, self.as_items(rows), strict=True)
        return [row for row, item in held if _marks_of(item) == given[item.id]]

    def items(self, ids: Sequence[int]) -> list[Item]:
        rows = self.rows(ids)
        if len(rows) < len(ids):
            absent = min(set(ids).difference(row.id for row in rows))
            raise KeyError(f"The index {self.db.path} has no item with the id {absent}.")
        return self.as_items(rows)

    def as_items(self, rows: Sequence[ItemRow]) -> list[Item]:
        return [Item(**fields) for fields in self.fields_of(rows)]

    def fields_of(self, rows: Sequence[ItemRow]) -> list[dict[str, Any]]:
        """The attributes that each row has as an ``Item``."""
        paths = {file.id: self.roots.path(file) for file in self.files_of(rows)}
        return [
            {
                **{field: getattr(row, field) for field in _COPIED_FIELDS},
                "index": self.db.path,
                "path": paths.get(row.file),
                "item": row.file - 1,
                "metadata": row.metadata or {},
                "pixel_hash": row.pixel_hash and row.pixel_hash.hex(),
            }
            for row in rows
        ]

    def files_of(self, rows: Iterable[ItemRow]) -> list[FileRow]:
        return find_files(self.db, "id", {row.file for row in rows})

    def changed_files(self, rows: Iterable[ItemRow]) -> dict[int, Path | None]:
        """Those files of some items that now hold something else, with their paths."""
        return {
            file.id: self.roots.path(file)
            for file in self.files_of(rows)
            if file.root is not None and self.roots.state(file) == "changed"
        }

    # What kind of index it is

    @property
    def has_regions(self) -> bool:
        return self.db.get("regions") is not None

    @property
    def has_boxes(self) -> bool:
        return self.memory.get("has boxes", lambda: has_boxes(self.db))

    @property
    def tiling(self) -> tuple[int, float | None] | None:
        """The size of the tiles and their microns per pixel, if the images were cut into tiles."""
        return self.db.get("tile") and (self.db.get("tile"), self.db.get("mpp"))

    # What was learnt and derived

    @property
    def encoder(self) -> Any:
        return self.memory.get("encoder", lambda: self.recipe.encoder(self.db))

    @property
    def fitted_ids(self) -> np.ndarray | None:
        """The items that the retriever was fitted on, and that remain. Format 1 does not say."""
        return self.memory.get("fitted ids", lambda: fitted_ids(self.db))

    @property
    def approximate(self) -> Approximate | None:
        return self.memory.get("approximate", lambda: open_approximate(self.db, self.recipe.metric))

    @property
    def typicality(self) -> Typicality | None:
        return self.memory.get("typicality", lambda: read_typicality(self.db))

    def region_finder(self) -> tuple[np.ndarray, "RegionFinder"]:
        """The ids of the items that have region maps, and what searches those maps."""
        from .._regions import REGION_MAP_VERSION, SUMMARY_BYTES, RegionFinder

        if self.db.get("regions") != REGION_MAP_VERSION:
            raise ValueError(
                f"The region maps of {self.db.path} were made by another release. Update the "
                "index, which makes them again."
            )

        def load() -> tuple[np.ndarray, RegionFinder]:
            ids = np.array(REGION_SUMMARIES.ids(self.db), np.int64)
            summaries = np.empty((len(ids), SUMMARY_BYTES), np.uint8)
            for at, (_, summary) in enumerate(REGION_SUMMARIES.items(self.db)):
                summaries[at] = np.frombuffer(summary, np.uint8)
            return ids, RegionFinder(ids, summaries)

        return self.memory.get("region finder", load)

    def region_maps(self, ids: list[int]) -> list[bytes]:
        maps = [found for id in ids if (found := REGION_MAPS.get(self.db, id)) is not None]
        if len(maps) < len(ids):
            raise damaged(self.db.path, "an item has no region map")
        return maps


def _marks_of(item: Item) -> tuple[Any, ...]:
    """What tells an item from one with its id in an index that was built again at that path."""
    return item.item, item.frame, item.pixel_hash or (item.path, item.label, item.patient)
