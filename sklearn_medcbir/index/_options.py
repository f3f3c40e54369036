"""The options that an index remembers, so that a later update needs none."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._roots import normal, relative_path
from .store import Database

CUTTING = ("crop", "tile", "mpp")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the caller of an update said. None stands for "as the index remembers"."""

    labels: Any = None
    patients: Any = None
    columns: Any = None
    exclude: Any = None
    crop: bool | None = None
    tile: int | None = None
    mpp: float | None = None
    regions: bool | None = None
    approximate: bool | None = None

    def cutting(self, db: Database) -> dict[str, Any]:
        """How frames are cut into items. That is the same for the whole index."""
        now = stored_cutting(db)
        if self.crop:
            now |= {"tile": None, "mpp": None}
        if self.tile is not None:
            now["crop"] = False
        return now | {name: value for name in CUTTING if (value := getattr(self, name)) is not None}


def stored_cutting(db: Database) -> dict[str, Any]:
    return {"crop": bool(db.get("crop")), "tile": db.get("tile"), "mpp": db.get("mpp")}


@dataclass(frozen=True)
class FolderOptions:
    """How one folder is listed."""

    table: Path | None = None  # The table that was named for it.
    columns: dict[str, Any] | None = None
    exclude: tuple[str, ...] = ()
    had_data_frame: bool = False  # Its labels came from a DataFrame, which cannot be read again.

    @classmethod
    def read(cls, text: str | None, folder: Path) -> "FolderOptions":
        """A table moves with its folder or stays where it was, so both paths are tried."""
        stored = json.loads(text or "{}")
        tables = [normal(folder / stored[key]) for key in ("table", "table_at") if key in stored]
        table = next(filter(Path.exists, tables), tables[0] if tables else None)
        exclude = tuple(stored.get("exclude", ()))
        return cls(table, stored.get("columns"), exclude, stored.get("had_data_frame", False))

    def as_text(self, folder: Path) -> str:
        stored = {**vars(self), "table": self.table and relative_path(self.table, folder)}
        stored["table_at"] = self.table and str(self.table)
        return json.dumps({key: value for key, value in stored.items() if value}, default=list)

    def overridden(self, given: Options) -> "FolderOptions":
        """These options, with those that the caller gave in their place."""
        table, columns, had_data_frame = self.table, self.columns, self.had_data_frame
        if given.labels is not None:
            had_data_frame = not isinstance(given.labels, str | os.PathLike)
            table = None if had_data_frame else Path(given.labels).resolve()
            if self.table and table != self.table and self.table.exists():
                columns = None  # Those were the headings of another table.
        exclude = self.exclude if given.exclude is None else given.exclude
        exclude = [exclude] if isinstance(exclude, str | os.PathLike) else exclude
        return FolderOptions(
            table,
            columns if given.columns is None else given.columns or None,
            tuple(filter(None, map(os.fspath, exclude))),
            had_data_frame,
        )
