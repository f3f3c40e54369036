"""Many items as arrays with a row for each, which are read from the file when first needed."""

from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...io import split_stacks
from .._results import column_name, heading_of
from ..store import (
    Database,
    Gallery,
    from_stored,
    load_gallery,
    metadata_headings,
    read_field,
    read_metadata,
    read_vectors,
)
from ._column import Column
from ._memory import Memory
from ._where import Condition, Filter, find_column

_FILTER_FIELDS = (
    *("label", "patient", "study", "series", "instance"),
    *("modality", "body_part", "position", "unit", "localizer"),
)
_FIRST_ITEMS = 1000


class _Slice(NamedTuple):
    """What ``split_stacks`` asks of a frame."""

    position: float | None
    number: int | None
    localizer: bool = False
    stack: None = None


class ItemTable:
    """All items of an index, or some of them, in the order of their ids.

    An exact search works on all items, and an approximate one in the same way on its candidates.
    """

    def __init__(self, db: Database, memory: Memory, ids: np.ndarray | None = None) -> None:
        self.db, self.memory = db, memory
        self._chosen = ids
        self._whole: ItemTable | None = None

    def part(self, ids: Any) -> "ItemTable":
        """The table of some items. It reads from the file only what this table has not loaded."""
        part = ItemTable(self.db, Memory(), np.unique(np.asarray(ids, np.int64)))
        part._whole = self._whole or self
        return part

    @property
    def is_whole(self) -> bool:
        return self._chosen is None

    @property
    def has_vectors(self) -> bool:
        return "gallery" in self.memory

    @property
    def ids(self) -> np.ndarray:
        if self._chosen is not None:
            return self._chosen
        if self.has_vectors:
            return self._gallery.ids
        return self.memory.get("ids", lambda: np.fromiter(read_field(self.db, "id"), np.int64))

    def rows(self, ids: Any) -> np.ndarray:
        """The rows of those ``ids`` that the table has."""
        ids = np.asarray(ids, np.int64)
        rows = np.searchsorted(self.ids, ids)
        rows, ids = rows[rows < len(self.ids)], ids[rows < len(self.ids)]
        return rows[self.ids[rows] == ids]

    @property
    def vectors(self) -> np.ndarray:
        if self._whole is None:
            return self._gallery.vectors
        if self._whole.has_vectors:
            return self._whole.vectors[self._whole.rows(self.ids)]
        return self.memory.get("vectors", lambda: read_vectors(self.db, self.ids.tolist()))

    @property
    def is_hu(self) -> np.ndarray:
        if self.has_vectors:
            return self._gallery.is_hu
        return self.column("unit").has_any(["hu"])

    @property
    def is_scout(self) -> np.ndarray:
        return self.field("localizer").has_any(["True"])

    @property
    def _gallery(self) -> Gallery:
        return self.memory.get("gallery", lambda: load_gallery(self.db))

    def column_names(self) -> list[str]:
        """The columns that a filter can name."""
        headings = self.memory.get("headings", lambda: metadata_headings(self.db))
        return [*_FILTER_FIELDS, *map(column_name, headings)]

    def find_column(self, name: Any) -> str:
        """The column that a name means. The first items nearly always show all the columns."""
        if name in _FILTER_FIELDS:
            return name
        if "headings" not in self.memory:
            some = self.memory.get(
                "some headings", lambda: metadata_headings(self.db, _FIRST_ITEMS)
            )
            with suppress(ValueError):
                return find_column(name, [*_FILTER_FIELDS, *map(column_name, some)])
        return find_column(name, self.column_names())

    def column(self, name: str) -> Column:
        """A column that a filter can name."""
        if name in _FILTER_FIELDS:
            return self.field(name)
        return self._load(read_metadata, heading_of(name))

    def field(self, name: str) -> Column:
        """A field of the items, or a value that the store derives from several."""
        return self._load(read_field, name)

    def passing(self, conditions: Filter) -> np.ndarray:
        """Whether each item passes a filter. The result must not be changed."""

        def apply() -> np.ndarray:
            passing = np.ones(len(self.ids), bool)
            for condition in conditions:
                passing &= condition.holds(self.column(condition.column))
            return passing

        return self.memory.get_recent(("passing", conditions), apply)

    def doubt(self, condition: Condition) -> str | None:
        """Why a condition may not do what was meant."""
        column = self.column(condition.column)
        return self.memory.get_recent(("doubt", condition), lambda: [condition.doubt(column)])[0]

    @property
    def positions(self) -> np.ndarray:
        """Each item's place along its stack, in millimetres, or NaN."""
        column = self.field("position")
        return self.memory.get("positions", lambda: np.array(column.values, float)[column.codes])

    def stacks(self, *, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
        """The rows of one stack after another, without scout views, and where each stack starts.

        In order, a stack passes through the body once, and the crops of each label make their own.
        """
        return self.memory.get(("stacks", ordered), lambda: self._make_stacks(ordered))

    def _make_stacks(self, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
        keys = self.field("stack").codes.astype(np.int64) << 32
        if ordered:
            keys += self.field("box_label").codes
        frames = self.field("frame")
        rows = np.lexsort((np.array(frames.values)[frames.codes], keys))
        rows = rows[~self.is_scout[rows]]
        is_first = np.diff(keys[rows], prepend=-1) != 0
        edges = np.append(np.flatnonzero(is_first), len(rows)).tolist()
        for start, stop in pairwise(edges if ordered else ()):
            if stop - start > 1:
                members = rows[start:stop].copy()
                fields = (self.field(name).at(members) for name in ("position", "number"))
                for places in split_stacks(list(map(_Slice, *fields))):
                    is_first[start], rows[start : start + len(places)] = True, members[places]
                    start += len(places)
        return rows, np.flatnonzero(is_first)

    def _load(self, read: Any, name: str) -> Column:
        def load() -> Column:
            if self._whole and (read, name) in self._whole.memory:
                return self._whole._load(read, name).take(self._whole.rows(self.ids))
            column = Column.of(read(self.db, name, self._chosen))
            return column.map(partial(from_stored, name)) if read is read_field else column

        return self.memory.get((read, name), load)
