"""Looking through an index without a query."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...io import FrameDetails, anatomical_order
from ...utils.validation import check_integer
from .._info import describe_index
from .._recipe import Recipe, recipe_identity
from .._results import Card, Item, Page
from ..store import ItemRow, count_items, find_items, load_gallery, reading, unfinished
from ._item_table import ItemTable
from ._memory import Memory
from ._view import View
from ._where import Filter, Where, read_filter

_RECORDS_AT_ONCE = 4096


class BrowsableIndex:
    """The half of ``ImageIndex`` that opens the file and says what it holds."""

    def __init__(self, path: str | os.PathLike[str], trusted: Iterable[type]) -> None:
        self.path = Path(path).resolve()
        self._lock = threading.Lock()
        self._revision: str | None = None
        self._memory = Memory()
        with reading(self.path) as db:
            if not (db.get("finished") or count_items(db)):
                raise unfinished(self.path)
            self._recipe = Recipe.read(db, _classes(trusted))

    def records(self) -> list[dict[str, Any]]:
        """Give a dict for each item, in the order of their ids. ``pandas.DataFrame`` takes them."""
        with self._view() as view:
            ids = view.table.ids
            parts = np.split(ids, range(_RECORDS_AT_ONCE, len(ids), _RECORDS_AT_ONCE))
            return [item.as_row() for part in parts for item in view.items(part.tolist())]

    def vectors(self) -> np.ndarray:
        """Give the stored vectors, scaled for the metric, in the order of :meth:`records`."""
        with self._view() as view:
            return load_gallery(view.db).vectors

    def item(self, id: int) -> Item:
        """Give the item with an id. If there is none, that is a ``KeyError``."""
        return self.items([id])[0]

    def items(self, ids: Sequence[int]) -> list[Item]:
        """Give the items with these ids, in the same order."""
        with self._view() as view:
            return view.items(ids)

    def stack(self, id: int) -> list[Item]:
        """Give the items of the scan or slide that an item is part of, in anatomical order."""
        with self._view() as view:
            [item] = view.items([id])
            by_frame: dict[tuple[int, int], list[ItemRow]] = {}
            for row in sorted(find_items(view.db, "stack", [item.stack])):
                by_frame.setdefault((row.file, row.frame), []).append(row)
            frames = [by_frame[frame] for frame in sorted(by_frame)]
            order = anatomical_order([_details(rows[0]) for rows in frames])
            return view.as_items([row for at in order for row in frames[at]])

    def browse(self, where: Where = None, *, start: int = 0, count: int = 100) -> Page:
        """Give ``count`` cards from ``start`` on, with one for each scan, slide or single image.

        A card shows and counts only its items that pass ``where``, which is as for :meth:`search`.
        """
        check_integer("start", start, minimum=0)
        check_integer("count", count, minimum=0)
        with self._view() as view:
            table, shown = view.table, slice(start, start + count)
            conditions = read_filter(where, table.find_column)
            ids, sizes = view.memory.get_recent(
                ("cards", conditions), lambda: _cards(table, conditions)
            )
            cards = map(Card, view.items(ids[shown].tolist()), sizes[shown].tolist())
            return Page(list(cards), len(ids), int(sizes.sum()))

    def columns(self) -> list[str]:
        """List the columns that a filter can name: the index's own, and the label table's."""
        with self._view() as view:
            return view.table.column_names()

    def counts(self, column: str, where: Where = None) -> dict[Any, int]:
        """Count the items that pass ``where`` by their value in a column, the most common first.

        An item with several labels counts for each. None stands for an unknown value.
        """
        with self._view() as view:
            table = view.table
            passing = table.passing(read_filter(where, table.find_column))
            return table.column(table.find_column(column)).count(passing)

    def are_current(self, items: Sequence[Item]) -> list[bool]:
        """For each item, whether its file is within reach and still holds what was indexed."""
        with self._view() as view:
            rows = view.rows_of(items)
            files = [file for file in view.files_of(rows) if file.root]
            same = {file.id for file in files if view.roots.state(file) == "same"}
            current = {row.id for row in rows if row.file in same}
            return [item.id in current and item.index == self.path for item in items]

    def offline(self) -> list[Path]:
        """List the indexed folders that are out of reach, as when a drive is not mounted."""
        with self._view() as view:
            return view.roots.offline()

    def info(self) -> dict[str, Any]:
        """Say what the index holds, in values that JSON can take. ``n_images`` counts items."""
        return describe_index(self.path)

    @property
    def finished(self) -> bool:
        """False while an update runs, and after one was stopped."""
        with reading(self.path) as db:
            return bool(db.get("finished"))

    @property
    def revision(self) -> str:
        """A text that changes whenever the index does."""
        with reading(self.path) as db:
            return db.get("revision")

    @property
    def has_regions(self) -> bool:
        """Whether a box can be found inside the indexed frames."""
        with self._view() as view:
            return view.has_regions

    def __len__(self) -> int:
        with reading(self.path) as db:
            return count_items(db)

    @contextmanager
    def _view(self) -> Iterator[View]:
        """A view of the file as it is now. What was loaded before an update is dropped."""
        with reading(self.path) as db:
            with self._lock:
                if self._revision != db.get("revision"):
                    if recipe_identity(db) != self._recipe.identity:
                        raise ValueError(
                            f"{self.path} now holds another retriever's index. Open it again."
                        )
                    self._revision, self._memory = db.get("revision"), Memory()
                memory = self._memory
            yield View(db, self._recipe, memory)


def _classes(trusted: Iterable[type]) -> list[type]:
    classes = list(trusted) if np.iterable(trusted) and not isinstance(trusted, str) else [trusted]
    if not all(isinstance(cls, type) for cls in classes):
        raise ValueError(f"Got trusted={trusted!r}. Pass a list of classes.")
    return classes  # type: ignore[return-value]


def _details(row: ItemRow) -> FrameDetails:
    fields = {name: getattr(row, name) for name in ("position", "number", "localizer")}
    return FrameDetails(shape=row.shape or (0, 0), **fields)


def _cards(table: ItemTable, conditions: Filter) -> tuple[np.ndarray, np.ndarray]:
    """For each stack, the id of the middle item that passes, and how many pass."""
    stacks = table.field("stack").codes
    order = table.memory.get("card order", lambda: np.lexsort((table.positions, stacks)))
    rows = order[table.passing(conditions)[order]]
    starts = np.flatnonzero(np.diff(stacks[rows], prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    return table.ids[rows[starts + sizes // 2]], sizes
