"""Where the indexed files are, also after the archive or the index has moved."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from . import store
from ._stamps import inode_of, is_absent, seems_same_file
from .store import Database, FileRow, RootRow

_N_PROBES = 4  # From each end of a root's files.

Key = tuple[int, bytes]  # A root, and a path from there.


class Roots:
    """The folders that the stored paths start from. They may lie inside one another."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.rows = {row.id: row for row in store.all_roots(db)}
        self.places = {id: self._choose_place(row) for id, row in self.rows.items()}
        self.real_folder = cache(os.path.realpath)
        self._prefixes = cache(self._find_prefixes)

    def _choose_place(self, row: RootRow) -> Path:
        """A root is where it was, unless it has moved together with the index."""
        alone = Path(os.path.realpath(os.fsdecode(row.absolute)))
        together = Path(os.path.realpath(normal(self.db.path.parent / os.fsdecode(row.relative))))
        if together == alone or not (n_together := self.count_found(row.id, together)):
            return alone
        return together if n_together >= self.count_found(row.id, alone) else alone

    def probes(self, root: int) -> list[FileRow]:
        """A few files by which a root is known."""
        return store.sample_files(self.db, root, _N_PROBES)

    def count_found(self, root: int, place: Path) -> int:
        """How many of a root's probes are at a place."""
        return sum(seems_same_file(row, place / os.fsdecode(row.path)) for row in self.probes(root))

    def path(self, file: FileRow) -> Path | None:
        """Where a file is. An array has no path."""
        return None if file.root is None else self.places[file.root] / os.fsdecode(file.path)

    def state(self, file: FileRow) -> Literal["same", "changed", "absent"]:
        """Whether the file at a row's path is the one that was indexed."""
        path = self.path(file)
        if path is None or not os.access(path, os.R_OK):
            return "absent"
        if file.size is None:  # Its vector was made elsewhere, so nothing is known of it.
            return "same"
        if file.digest is None:  # Format 1 cannot tell a copy with a new time from an edit.
            return "same" if path.stat().st_size == file.size else "changed"
        return "same" if seems_same_file(file, path) else "changed"

    def offline(self) -> list[Path]:
        """The roots of which no probe can be reached."""
        return [
            place
            for root, place in self.places.items()
            if (probes := self.probes(root))
            and all(is_absent(place / os.fsdecode(row.path)) for row in probes)
        ]

    def keys(self, path: str | Path) -> list[Key]:
        """Each way to a file from a root: first as it is spelt, and from the deepest root."""
        folder, name = os.path.split(path)
        return [(root, prefix + os.fsencode(name)) for root, prefix in self._prefixes(folder)]

    def _find_prefixes(self, folder: str) -> list[Key]:
        by_depth = sorted(self.places.items(), key=lambda item: -len(item[1].parts))
        return [
            (root, os.fsencode("".join(f"{part}/" for part in inner.relative_to(place).parts)))
            for inner in dict.fromkeys([self.absolute_folder(folder), Path(folder).resolve()])
            for root, place in by_depth
            if inner.is_relative_to(place)
        ]

    def find(self, path: str | Path) -> FileRow | None:
        """The file at a path."""
        return next(iter(self.find_all([path := normal(path)]).get(path, ())), None)

    def find_all(self, paths: Iterable[Path]) -> dict[Path, list[FileRow]]:
        """The rows of those absolute paths that have any."""
        keys = {path: self.keys(path) for path in paths}
        stored = {stored for found in keys.values() for _, stored in found}
        by_key = defaultdict(list)
        for row in store.find_files(self.db, "path", stored):
            by_key[row.root, row.path].append(row)
        rows = ((path, [row for key in keys[path] for row in by_key.get(key, ())]) for path in keys)
        return {path: list(dict.fromkeys(found)) for path, found in rows if found}

    def files_under(self, folder: Path) -> list[FileRow]:
        ranges = self._prefixes(str(folder))
        ranges = ranges + [(root, b"") for root, at in self.places.items() if folder in at.parents]
        found = (
            row
            for root, prefix in ranges
            for row in store.find_files(self.db, "root", [root])
            if row.path.startswith(prefix)
        )
        return list(dict.fromkeys(found))

    def absolute_folder(self, folder: str | os.PathLike[str]) -> Path:
        """A folder's absolute path. Links are resolved, except those inside a root."""
        given = normal(folder)
        for start in [*reversed(given.parents), given]:
            real = Path(self.real_folder(start))
            if any(map(real.is_relative_to, self.places.values())):
                return real / given.relative_to(start)
        return Path(folder).resolve()

    def add(self, folder: Path) -> int:
        """The id of the root at a folder, which is made if need be."""
        root = next((root for root, place in self.places.items() if place == folder), None)
        if root is None:
            root = self.db.count_up("last_root", 1) + 1
            self.rows[root] = RootRow(root, b"", b"")
            self.move(root, folder)
        return root

    def move(self, root: int, place: Path) -> None:
        """Record where a root is."""
        if self.places.get(root) != place:
            self.places[root] = place
            self._prefixes.cache_clear()
        relative = os.fsencode(relative_path(place, self.db.path.parent))
        self._put(self.rows[root]._replace(absolute=os.fsencode(place), relative=relative))

    def set_options(self, root: int, options: str | None) -> None:
        """Record how a root is listed, and which folder it is to its file system."""
        self._put(self.rows[root]._replace(options=options))
        with suppress(OSError):
            self._put(self.rows[root]._replace(inode=inode_of(self.places[root].stat())))

    def record(self) -> None:
        """Store where the roots are now, and forget those without files."""
        store.erase_empty_roots(self.db)
        self.rows = {row.id: row for row in store.all_roots(self.db)}
        self.places = {root: self.places[root] for root in self.rows}
        self._prefixes.cache_clear()
        for root, place in self.places.items():
            self.move(root, place)

    def _put(self, row: RootRow) -> None:
        self.rows[row.id] = row
        store.put_root(self.db, row)


def normal(path: str | os.PathLike[str]) -> Path:
    """An absolute path without ``..``, whose links stay links."""
    if isinstance(path, Path) and path.is_absolute() and ".." not in path.parts:
        return path
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative_path(path: Path, start: Path) -> str:
    """The way from ``start`` to ``path``. Between two drives of Windows there is none."""
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()
