"""Seeing that an update has nothing to do, in less time than importing scikit-learn takes."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .. import __version__
from . import store
from .store import Database, StoredModel


class Settling:
    """A hash of all that an update of a folder depends on, taken before the update reads it."""

    def __init__(self, index: Path) -> None:
        self._index = index
        self._hash = hashlib.sha256(f"{__version__} {str(index)!a}".encode())
        self._files: list[Path] = []
        self._is_sure = True

    def watch_folder(self, folder: Path) -> None:
        self._hash.update(os.fsencode(folder))
        try:
            self._walk(str(folder))
        except OSError:
            self._is_sure = False

    def watch_files(self, files: Iterable[Path]) -> None:
        """Take in tables and masks, which may lie outside the folder."""
        for file in files:
            self._files.append(file.absolute())
            try:
                self._add("", file.stat())
            except OSError:
                self._is_sure = False

    def _walk(self, folder: str) -> None:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            if not entry.is_dir():
                if entry.path.removesuffix("-journal") != str(self._index):
                    self._add(entry.path, entry.stat())
            elif entry.is_symlink():
                self._is_sure = False
            elif not entry.name.startswith("."):
                self._walk(entry.path)

    def _add(self, path: str, now: os.stat_result) -> None:
        self._hash.update(
            ascii((path, now.st_size, now.st_mtime_ns, now.st_ino, now.st_ctime_ns)).encode()
        )

    @property
    def value(self) -> str | None:
        return self._hash.hexdigest() if self._is_sure else None

    def store(self, db: Database, *, is_settled: bool) -> None:
        """Record that a faultless update ended on this state, or that none did."""
        lines = [self.value, *map(os.fsdecode, self._files)] if is_settled and self.value else []
        model = StoredModel(json.dumps(lines)) if lines else None
        if store.get_model(db, "settled") != model:
            store.put_model(db, "settled", model)


def count_if_settled(index: Path, folder: Path, table: Path | None) -> int | None:
    """The items in an index, if its last update was a faultless one of this folder as it is now.

    At any doubt the answer is None, and a real update decides.
    """
    with suppress(OSError, ValueError), store.reading(index.resolve()) as db:
        if not db.get("finished") or not (model := store.get_model(db, "settled")):
            return None
        value, *files = json.loads(model.text)
        if table is not None and [table.resolve()] != [Path(file).resolve() for file in files]:
            return None
        now = Settling(db.path)
        now.watch_folder(folder.resolve())
        now.watch_files(map(Path, files))
        if now.value == value:
            return store.count_items(db)
    return None
