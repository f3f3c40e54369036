"""Where the indexed files are, also after the archive or the index has moved."""

import os
from contextlib import suppress
from pathlib import Path

from ._file import Database

_PROBES = 16


class Roots:
    """The folders that the stored paths start from. They may lie inside one another."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.places: dict[int, Path] = {}
        self._prefixes: dict[str, list[tuple[int, bytes]]] = {}
        for root, absolute, relative in db.execute("SELECT id, absolute, relative FROM roots"):
            alone = Path(os.fsdecode(absolute))
            together = normal(db.path.parent / os.fsdecode(relative))
            moved = together != alone and self._found(root, together) >= max(
                self._found(root, alone), 1
            )
            self.places[root] = together if moved else alone

    def path(self, root: int, stored: bytes) -> Path:
        return self.places[root] / os.fsdecode(stored)

    def keys(self, path: str | Path) -> list[tuple[int, bytes]]:
        """Each root that holds an absolute path, the deepest first, and the path from there."""
        folder, name = os.path.split(path)
        if folder not in self._prefixes:
            by_depth = sorted(self.places.items(), key=lambda item: -len(item[1].parts))
            self._prefixes[folder] = [
                (root, os.fsencode("".join(f"{part}/" for part in inner.relative_to(place).parts)))
                for inner in dict.fromkeys([Path(folder), Path(os.path.realpath(folder))])
                for root, place in by_depth
                if inner.is_relative_to(place)
            ]
        return [(root, prefix + os.fsencode(name)) for root, prefix in self._prefixes[folder]]

    def find(self, path: str | Path) -> int | None:
        """The id of the file at an absolute path."""
        for key in self.keys(path):
            if file := self.db.value("SELECT id FROM files WHERE root = ? AND path = ?", *key):
                return file
        return None

    def files_under(self, folder: Path) -> list[int]:
        ranges = [(root, prefix) for root, prefix in self.keys(f"{folder}{os.sep}")]
        ranges += [(root, b"") for root, at in self.places.items() if folder in at.parents]
        query = "SELECT id FROM files WHERE root = ? AND (?2 = x'' OR substr(path, 1, ?) = ?2)"
        found = (self.db.column(query, root, prefix, len(prefix)) for root, prefix in ranges)
        return sorted(set().union(*found))

    def spell(self, folder: str | os.PathLike[str]) -> Path:
        """A folder's absolute path. Links are resolved, except those inside a root."""
        given = normal(folder)
        inside = any(given.is_relative_to(place) for place in self.places.values())
        return given if inside else Path(folder).resolve()

    def recognise(self, folder: Path) -> None:
        """If a folder holds the very files that a root has lost, that root has moved there."""
        if folder in self.places.values():
            return
        for root, place in self.places.items():
            if not self._found(root, place) and self._found(root, folder, same_time=True):
                self._settle(root, folder)
                return

    def add(self, folder: Path) -> int:
        """The id of the root at a folder, which is made if need be."""
        root = next((root for root, place in self.places.items() if place == folder), None)
        if root is None:
            root = self.db.value("SELECT coalesce(max(id), 0) + 1 FROM roots")
            self.db.execute("INSERT INTO roots VALUES (?, x'', x'', 0, NULL)", (root,))
            self._settle(root, folder)
        return root

    def record(self) -> None:
        """Store where the roots are now, and forget those without files."""
        empty = "DELETE FROM roots WHERE NOT EXISTS (SELECT 1 FROM files WHERE root = roots.id)"
        self.db.execute(empty)
        self.places = {root: self.places[root] for root in self.db.column("SELECT id FROM roots")}
        for root, place in self.places.items():
            self._settle(root, place)

    def _settle(self, root: int, place: Path) -> None:
        self.places[root] = place
        self._prefixes.clear()
        self.db.execute(
            "UPDATE roots SET absolute = ?1, relative = ?2 "
            "WHERE id = ?3 AND (absolute, relative) != (?1, ?2)",
            (os.fsencode(place), relative_path(place, self.db.path.parent), root),
        )

    def _found(self, root: int, place: Path, *, same_time: bool = False) -> int:
        """How many of some files of a root are at a place, going by their sizes."""
        query = "SELECT path, size, mtime_ns FROM files WHERE root = ? AND status = 'image'"
        count = 0
        for end in ("ASC", "DESC"):
            rows = self.db.execute(f"{query} ORDER BY path {end} LIMIT {_PROBES}", (root,))
            for stored, size, mtime_ns in rows:
                with suppress(OSError):
                    now = (place / os.fsdecode(stored)).stat()
                    count += now.st_size == size and (not same_time or now.st_mtime_ns == mtime_ns)
        return count


def normal(path: str | os.PathLike[str]) -> Path:
    """An absolute path without ``..``, whose links stay links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative_path(path: Path, start: Path) -> bytes:
    """The way from ``start`` to ``path``. Between two drives of Windows there is none."""
    way = os.path.relpath(path, start) if path.drive == start.drive else path
    return os.fsencode(Path(way).as_posix())
