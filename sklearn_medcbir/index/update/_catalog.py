"""Comparing files with the index, and reading the headers of those that it does not know."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from ...datasets import FileContents
from ...io import Picture, reads_differently
from ...utils.batches import map_batches
from .. import store
from .._head_start import StartedFolder
from .._stamps import Stamp, has_stamp, is_same_file, pixel_hash, stamp_of
from ..store import FORMAT_VERSION, Database, FileRow, ItemRow
from ._work import Work, details_in

_SAID = ("frame", "box", "shrink", "label", "given_patient", "metadata", "n_tables")


class Catalog:
    """The files of one source, each with its row and the items that the index has of it."""

    def __init__(
        self, work: Work, *, forget_items: bool = False, started: StartedFolder | None = None
    ) -> None:
        self.work, self.db, self.roots = work, work.db, work.roots
        self.ids: dict[Path, int] = {}
        self.items: dict[int, list[ItemRow]] = defaultdict(list)
        self._forget_items, self._started = forget_items, started
        self._mount_depth = cache(_mount_depth)

    def look_at(
        self,
        paths: Iterable[Path],
        inspect: Callable[[Path], FileContents],
        folder: Path | None = None,
        root: int | None = None,
    ) -> dict[Path, FileContents]:
        """Bring the rows of files up to date, and say what each file holds.

        The files of a ``folder`` get their paths from its ``root``. The items of a file that has
        changed are erased.
        """
        stamps = self._stamps(paths)
        known = self._find_rows(stamps)
        unchanged = self._unchanged(known, stamps)
        for item in store.find_items(self.db, "file", [row.id for row in known.values()]):
            self.items[item.file].append(item)

        new_ids = iter(store.new_file_ids(self.db, len(stamps) - len(known)))
        rows, contents = {}, {}
        for path, stamp in stamps.items():
            row = known.get(path) or FileRow(next(new_ids), None, b"")
            rows[path] = self._placed(row, path, stamp, folder, root)
            if path in unchanged and (found := self._recall(rows[path], folder is not None)):
                contents[path] = found

        unknown = [path for path in stamps if path not in contents]
        contents |= self._read_headers(inspect, {path: stamps[path] for path in unknown})
        stale = []
        for path in unknown:
            row, found = rows[path], contents[path]
            if path not in unchanged or self._is_read_otherwise(row, path, found):
                old = self.items.pop(row.id, [])
                stale += [item.id for item in old]
                row = with_former_items(row, old)._replace(digest=None)
            rows[path] = _with_contents(row, found, folder is not None)

        erase_items(self.db, stale)
        store.put_files(self.db, [row for path, row in rows.items() if row != known.get(path)])
        self.work.files |= {row.id: row for row in rows.values()}
        self.ids |= {path: row.id for path, row in rows.items()}
        return contents

    def look_at_arrays(self, pictures: Sequence[Picture]) -> list[int]:
        """The file id of each array. An array is known by its pixels and its copy number."""
        keys = _array_keys(pictures, self.work.recipe.hash_name)
        known = {row.path: row for row in store.find_files(self.db, "path", keys)}
        for item in store.find_items(self.db, "file", [row.id for row in known.values()]):
            self.items[item.file].append(item)
        new = [key for key in keys if key not in known]
        ids = store.new_file_ids(self.db, len(new))
        rows = [FileRow(id, None, key, n_frames=1) for id, key in zip(ids, new, strict=True)]
        store.put_files(self.db, rows)
        known |= {row.path: row for row in rows}
        for key, picture in zip(keys, pictures, strict=True):
            self.work.files[known[key].id], self.work.arrays[known[key].id] = known[key], picture
        return [known[key].id for key in keys]

    def _stamps(self, paths: Iterable[Path]) -> dict[Path, Stamp]:
        stamps = {}
        for path in paths:
            try:
                stamps[path] = stamp_of(path)
            except OSError as error:
                self.work.report.failed[path] = f"{error.strerror}."
        return stamps

    def _read_headers(
        self, inspect: Callable[[Path], FileContents], stamps: dict[Path, Stamp]
    ) -> dict[Path, FileContents]:
        contents = self._started.take(inspect, stamps) if self._started else {}
        unread = [path for path in stamps if path not in contents]
        inspect_all = partial(_inspect_all, inspect)
        for places, results in self.work.spread("Reading headers", inspect_all, unread):
            contents.update(zip(unread[places], results, strict=True))
        return contents

    def _find_rows(self, stamps: dict[Path, Stamp]) -> dict[Path, FileRow]:
        """The row of each known file, by any path that leads to it. A second row is erased."""
        found = self.roots.find_all(stamps)
        others = {self._real(path): path for path in stamps if path not in found}
        for row in store.find_files(self.db, "inode", [stamps[p].inode for p in others.values()]):
            if (path := self.roots.path(row)) and (same := others.get(self._real(path))):
                found.setdefault(same, []).append(row)
        known, doubles = {}, []
        for path, rows in found.items():
            if len(rows) > 1:
                rows.sort(key=lambda row: not is_same_file(row, path, stamps[path]))
            known[path], *rest = rows
            doubles += rest
        erase_files(self.db, doubles)
        return known

    def _real(self, path: Path) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return self.roots.real_folder(folder), name

    def _unchanged(self, known: dict[Path, FileRow], stamps: dict[Path, Stamp]) -> set[Path]:
        if self._forget_items:
            return set()
        touched = [(row, p, stamps[p]) for p, row in known.items() if not has_stamp(row, stamps[p])]
        batches = map_batches(_changed_among, touched, n_jobs=self.work.n_jobs) if touched else ()
        return known.keys() - set(chain.from_iterable(batches))

    def _placed(
        self, row: FileRow, path: Path, stamp: Stamp, folder: Path | None, root: int | None
    ) -> FileRow:
        """A row with its file's stamp. One that lies outside the folder keeps its path."""
        keys = self.roots.keys(path)
        key = next((key for key in keys if key[0] == root), keys[0])
        if row.root is None or (
            folder and key != (row.root, row.path) and folder in self.roots.path(row).parents  # type: ignore[union-attr]
        ):
            row = row._replace(root=key[0], path=key[1], in_folder=False)
        return row._replace(mount_depth=self._mount_depth(os.path.dirname(path)), **stamp._asdict())  # noqa: PTH120

    def _recall(self, row: FileRow, in_folder: bool) -> FileContents | None:
        """What an unchanged file holds, if its row and its items say it all."""
        if row.reading != FORMAT_VERSION or (in_folder and not row.in_folder):
            return None
        items = self.items.get(row.id, [])
        if row.status == "failed":
            return FileContents(failure=row.reason)
        if row.status == "skipped":
            return FileContents(unread_format=row.reason)
        if row.status == "mask" and not (items and in_folder):
            return FileContents(is_mask=True) if in_folder else None
        frames = {item.frame: item for item in items}
        if len(frames) != row.n_frames or row.n_tiles not in (None, len(items)):
            return None
        details = tuple(details_in(frames[frame]) for frame in range(len(frames)))
        tiles: Any = row.n_tiles and tuple((item.frame, item.box, item.shrink) for item in items)
        return FileContents(details, is_mask=row.status == "mask", tiles=tiles)

    def _is_read_otherwise(self, row: FileRow, path: Path, found: FileContents) -> bool:
        """Whether this release reads other pixels from a file than the one that indexed it."""
        if found.may_pass:
            return False
        if not found.details:
            return True
        if row.reading == FORMAT_VERSION:
            return False
        old = {item.frame: details_in(item) for item in self.items.get(row.id, ())}
        return bool(old) and reads_differently(path, old, row.n_frames or 0, found.details)


def _inspect_all(inspect: Callable[[Path], FileContents], paths: list[Path]) -> list[FileContents]:
    return list(map(inspect, paths))


def _changed_among(files: list[tuple[FileRow, Path, Stamp]]) -> list[Path]:
    return [path for row, path, stamp in files if not is_same_file(row, path, stamp)]


def _with_contents(row: FileRow, found: FileContents, in_folder: bool) -> FileRow:
    if found.may_pass:  # An image file without items is looked at again by the next update.
        return row._replace(status="image", reason=None, n_frames=row.n_frames or 1)
    status = "failed" if found.failure else "image" if found.details else "skipped"
    return row._replace(
        status="mask" if found.is_mask else status,
        reason=store.storable(found.failure or found.unread_format),
        n_frames=len(found.details),
        n_tiles=None if found.tiles is None else len(found.tiles),
        reading=FORMAT_VERSION,
        in_folder=in_folder or row.in_folder,
    )


def _array_keys(pictures: Iterable[Picture], hash_name: str) -> list[bytes]:
    """What stands for the path of each array: its pixel hash, and which copy of those pixels."""
    keys, copies = [], Counter[bytes]()
    for picture in pictures:
        digest = pixel_hash(picture.pixels, hash_name)
        keys.append(digest + copies[digest].to_bytes(4))
        copies[digest] += 1
    return keys


def with_former_items(file: FileRow, items: Sequence[ItemRow]) -> FileRow:
    """A row that holds what was said of items that are erased, until they are stored again."""
    former = {(item.frame, item.box, item.label): item for item in (*former_items(file), *items)}
    said = [[getattr(item, name) for name in _SAID] for item in former.values()]
    return file._replace(former_items=json.dumps(said) if said else None)


def former_items(file: FileRow) -> list[ItemRow]:
    """The items that a changed file had, with only their place and what was said of them."""
    items = []
    for said in json.loads(file.former_items or "[]"):
        values: list[Any] = [tuple(value) if isinstance(value, list) else value for value in said]
        items.append(ItemRow(0, file.id, **dict(zip(_SAID, values, strict=True))))
    return items


def erase_items(db: Database, ids: Collection[int]) -> None:
    if ids:
        store.erase_items(db, ids)
        store.DRAFTS.clear(db)


def erase_files(db: Database, files: Sequence[FileRow]) -> list[ItemRow]:
    """Erase files with their items, and return the items."""
    ids = [file.id for file in files]
    items = store.find_items(db, "file", ids)
    erase_items(db, [item.id for item in items])
    store.FILES.erase(db, ids)
    return items


def _mount_depth(folder: str) -> int:
    """How many folders lie between this one and the top of its drive."""
    chain = [Path(folder), *Path(folder).parents]
    return next((at for at, up in enumerate(chain) if os.path.ismount(up.resolve())), len(chain))
