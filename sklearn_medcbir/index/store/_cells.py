"""The cells of approximate search: for each, the ids and short codes of the items in it.

They are derived from the vectors. An item is in one cell or in none, and it leaves its cell when
its vector is erased or replaced. So the cells are up to date when they hold every item.
"""

import zlib
from collections.abc import Collection, Iterable

import numpy as np

from ...utils.grouping import group_places
from ._database import Database
from ._items import ITEMS
from ._models import put_model
from ._table import Table
from ._vectors import VectorTable

NO_CELL = -1
# The names of the arrays that were learnt to make the cells.
CELL_ARRAYS = ("cell_group_centres", "cell_groups", "cell_centres", "cell_code_range")


class _CellNumbers(VectorTable):
    """The number of each item's cell, kept as a vector of length 1."""

    def look_up(self, db: Database, ids: np.ndarray) -> np.ndarray:
        """The cell of each item, or ``NO_CELL``."""
        cells = np.full(len(ids), NO_CELL)
        if db.get(self.width_key) is None:
            return cells
        shape = self._shape(db)
        for chunk, members in group_places(ids // shape[0]):
            if row := self._row(db, chunk):
                slots = self._read(db, row, shape)[ids[members] % shape[0]]
                cells[members] = np.where(slots[:, 1], slots[:, 2].view("<f4"), NO_CELL)
        return cells


# A cell has a row for each time that items were added to it: their ids, and then their codes.
# An empty cell has an empty row, so that it differs from a lost one.
CELLS = Table("cells", ("id", "crc32", "members"))
CELL_OF_ITEM = _CellNumbers("cell_of_item", "cell_of_item_width")


class DamagedCell(Exception):
    """A cell is lost or fails its checksum. The vectors are sound, so it can be made again."""


def count_in_cells(db: Database) -> int:
    return db.get("n_in_cells") or 0


def ids_in_no_cell(db: Database) -> np.ndarray:
    ids = np.fromiter((row[0] for row in ITEMS.select(db, ["id"])), np.int64)
    return np.sort(ids[CELL_OF_ITEM.look_up(db, ids) == NO_CELL])


def keep_empty_cells(db: Database, cells: Iterable[int]) -> None:
    for cell in cells:
        _append(db, cell, np.empty(0), np.empty(0))


def add_to_cells(db: Database, ids: np.ndarray, cells: np.ndarray, codes: np.ndarray) -> None:
    """Put items that are in no cell into ``cells``, with a row of ``codes`` for each."""
    db.put("cell_code_size", codes.shape[1])
    for cell, members in group_places(cells):
        _append(db, cell, ids[members], codes[members])
    CELL_OF_ITEM.put(db, ids.tolist(), cells[:, None], np.zeros(len(ids), bool))
    db.count_up("n_in_cells", len(ids))
    db.count_up("n_cell_changes", len(ids))


def read_cell(db: Database, cell: int, code_size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The ids and the codes of each part of a cell."""
    parts = []
    for _, crc32, members in CELLS.find(db, "id", [cell]):
        if not isinstance(members, bytes) or zlib.crc32(members) != crc32:
            raise DamagedCell
        n_items = len(members) // (8 + code_size)
        codes = np.frombuffer(members, np.uint8, n_items * code_size, 8 * n_items)
        parts.append((np.frombuffer(members, "<i8", n_items), codes.reshape(n_items, code_size)))
    if not parts:
        raise DamagedCell
    return parts


def erase_from_cells(db: Database, ids: Collection[int]) -> None:
    """Take items out of their cells. Only those cells are written again."""
    if not (len(ids) and count_in_cells(db)):
        return
    gone = np.unique(np.fromiter(ids, np.int64))
    cells = CELL_OF_ITEM.look_up(db, gone)
    gone = gone[cells != NO_CELL]
    try:
        for cell in np.unique(cells[cells != NO_CELL]).tolist():
            parts = read_cell(db, cell, db.get("cell_code_size"))
            CELLS.erase(db, [cell])
            members, codes = map(np.concatenate, zip(*parts, strict=True))
            kept = ~np.isin(members, gone)
            _append(db, cell, members[kept], codes[kept])
    except DamagedCell:
        clear_cells(db)
        return
    CELL_OF_ITEM.erase_slots(db, gone.tolist())
    db.count_up("n_in_cells", -len(gone))
    db.count_up("n_cell_changes", len(gone))


def clear_cells(db: Database) -> None:
    """Erase the cells and what was learnt to make them."""
    for table in (CELLS, CELL_OF_ITEM):
        table.clear(db)
    for name in CELL_ARRAYS:
        put_model(db, name, None)
    db.put("n_in_cells", None)
    db.put("approximate_recall", None)


def _append(db: Database, cell: int, ids: np.ndarray, codes: np.ndarray) -> None:
    members = ids.astype("<i8").tobytes() + codes.tobytes()
    CELLS.append(db, [(cell, zlib.crc32(members), members)])
