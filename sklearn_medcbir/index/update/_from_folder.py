"""Comparing a folder with the index. Nothing is forgotten that may only be out of reach."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...datasets import Inventory, list_folder, make_inventory, tile_hint, walk_folder
from ...io import locate
from .. import store
from .._head_start import StartedFolder
from .._options import FolderOptions, Options, stored_cutting
from .._settled import Settling
from .._stamps import is_absent, is_same_file
from ..store import FileRow, ItemRow, storable
from ._catalog import Catalog, erase_files, erase_items
from ._changes import SAID, UNSAID, Changes, pair_up
from ._moves import follow_moves
from ._work import Entry, Work, new_row


def compare_folder(work: Work, given: Any, options: Options, settling: Settling) -> Changes:
    """List a folder, erase what it has lost, and say what is to be added and edited."""
    roots, db = work.roots, work.db
    if options.patients is not None or not (
        isinstance(options.labels, str | os.PathLike | None)
        or hasattr(options.labels, "itertuples")
    ):
        raise ValueError(
            "Got a folder with a list of labels or patients. A folder takes a table with the "
            "columns file, label and patient: pass its path or a DataFrame as labels."
        )
    follow_moves(roots, lambda: walk_folder(roots.absolute_folder(given))[0], work.report)
    folder = roots.absolute_folder(given)
    settling.watch_folder(folder)
    cutting, known = options.cutting(db), roots.files_under(folder)
    is_recut = cutting != stored_cutting(db)
    if is_recut and _count_items(work, known) < store.count_items(db):
        raise ValueError(
            f"The index {db.path} holds images from outside {folder}, so --crop, --tile and --mpp "
            "cannot change. Leave them out, or give a new path."
        )

    started = given if isinstance(given, StartedFolder) else None
    catalog = Catalog(work, forget_items=is_recut, started=started)
    changes = Changes(is_of_folder=True)
    parts = _parts(work, folder, options)
    for root, listed in parts.items():
        is_own = root == next(iter(parts))
        inner = [roots.places[other] for other in parts if other != root]
        inner = [place for place in inner if roots.places[root] in place.parents]
        scope = folder if is_own else roots.places[root]
        labels = options.labels if is_own else None
        _Part(catalog, root, scope, listed, labels).compare(cutting, inner, changes, settling)
    if not any(file.status in ("image", "mask") for file in work.files.values()):
        remark = " (is its drive mounted? Nothing was removed)" * bool(_count_items(work, known))
        raise nothing_found(work, f"Found no readable image in {folder}{remark}")

    unwanted = [
        row
        for file, rows in catalog.items.items()
        if roots.path(work.files[file]) not in work.report.failed
        for row in rows
    ]
    erase_items(db, [row.id for row in unwanted])
    unlisted = [file for file in known if file.id not in work.files]
    gone = unwanted + erase_files(db, list(_surely_gone(work, folder, unlisted)))
    changes.before += gone
    work.report.removed = len(gone)
    for name, value in cutting.items():
        db.put(name, value)
    return changes


def nothing_found(work: Work, what: str) -> ValueError:
    failed = work.report.failed
    first = next((f", such as {path}: {reason}" for path, reason in failed.items()), "")
    detail = f"{len(failed)} failed{first}" if failed else " ".join(work.report.remarks)
    return ValueError(f"{what}. {detail or 'Check the path.'}")


def _count_items(work: Work, files: list[FileRow]) -> int:
    return len(store.find_items(work.db, "file", [file.id for file in files], ["id"]))


def _parts(work: Work, folder: Path, given: Options) -> dict[int, FolderOptions]:
    """The root that a folder is listed from, and then those inside it that have options.

    A part of a known folder gets the labels that it has as a part of that folder. A folder that
    was indexed with options keeps them when its parent is indexed.
    """
    roots = work.roots
    known = {
        root: FolderOptions.read(row.options, roots.places[root])
        for root, row in roots.rows.items()
        if row.options is not None
    }
    around = [root for root in known if folder.is_relative_to(roots.places[root])]
    nearest = max(around, key=lambda root: len(roots.places[root].parts), default=None)
    remembered = FolderOptions() if nearest is None else known[nearest]
    own = remembered.overridden(given)
    if nearest is None or own != remembered or given.labels is not None:
        nearest = roots.add(folder)
    inside = {
        root: listed
        for root, listed in known.items()
        if folder in roots.places[root].parents
        and listed != FolderOptions()
        and roots.places[root].is_dir()
    }
    if inside and own != remembered:
        names = " and ".join(str(roots.places[root]) for root in inside)
        work.report.notes.append(f"The options do not apply to {names}, which has its own.")
    return {nearest: own, **inside}


class _Part:
    """The files under ``scope``, as they are listed from one root with its options."""

    def __init__(
        self, catalog: Catalog, root: int, scope: Path, listed: FolderOptions, labels: Any
    ) -> None:
        self.catalog, self.work, self.report = catalog, catalog.work, catalog.work.report
        self.root, self.top, self.scope = root, catalog.roots.places[root], scope
        self.listed, self.is_named_now = listed, labels is not None
        self.table = listed.table if labels is None else labels
        self.has_lost_table = labels is None and (
            listed.had_data_frame or (listed.table is not None and not listed.table.exists())
        )

    def compare(
        self, cutting: dict[str, Any], inner: list[Path], changes: Changes, settling: Settling
    ) -> None:
        work, report, lost = self.work, self.report, self.has_lost_table
        listing = list_folder(
            self.top,
            None if lost else self.table,
            columns=None if lost else self.listed.columns,
            exclude=self.listed.exclude,
            **cutting,
        )
        settling.watch_files(listing.tables)
        # Reading the index as an image would close a handle on it, and so drop its locks.
        own = {work.db.path.name, f"{work.db.path.name}-journal"}
        files = [
            file
            for file in listing.files
            if (self.scope == self.top or self.scope in file.parents)
            and not any(map(file.is_relative_to, inner))
            and not (file.name in own and file.parent.resolve() == work.db.path.parent)
        ]
        contents = self.catalog.look_at(files, listing.inspect, self.scope, self.root)
        inventory = make_inventory(listing, contents)
        work.roots.set_options(self.root, self.listed.as_text(self.top))

        report.skipped += inventory.skipped
        report.tables += inventory.tables
        report.masks += inventory.masks
        report.failed |= {p: r for p, r in inventory.failed.items() if p.is_relative_to(self.scope)}
        report.missing += inventory.missing
        report.remarks += inventory.notes
        shapes = [item.shape for item in inventory.items]
        report.remarks += filter(None, [tile_hint(shapes, work.recipe.pipeline())])
        if not lost:
            report.label_source = report.label_source or inventory.label_source
        self._merge(list(pair_up(self.catalog, self._entries(inventory))), changes)

    def _entries(self, inventory: Inventory) -> Iterator[Entry]:
        for item in inventory.items:
            path, label = item.path, item.label
            n_tables = sum(table.parent in path.parents for table in inventory.tables)
            row = new_row(
                *(self.catalog.ids[path], locate(item.image)[1], item.image, item.details),
                label=storable(label),
                given_patient=storable(item.patient),
                metadata=dict(item.metadata) or None,
                n_tables=1 if self.table is not None and not self.has_lost_table else n_tables,
            )
            yield Entry(row, item.image)

    def _merge(self, pairs: list[tuple[Entry, ItemRow | None]], changes: Changes) -> None:
        """Take over what the tables say. What a lost table said stays, and is not guessed anew."""
        kept = {
            at
            for at, (entry, old) in enumerate(pairs)
            if old and old.n_tables > entry.row.n_tables and not self.is_named_now
        }
        differing = [pairs[at][0] for at in kept if _says_otherwise(pairs[at][0].row, pairs[at][1])]
        folders = {os.path.dirname(locate(entry.image)[0] or "") for entry in differing}  # noqa: PTH120
        n_unlabelled = 0
        for at, (entry, old) in enumerate(pairs):
            is_unnamed = not (old or entry.row.n_tables) and (
                self.has_lost_table
                or (folders and os.path.dirname(locate(entry.image)[0] or "") in folders)  # noqa: PTH120
            )
            n_unlabelled += bool(is_unnamed)
            if at in kept or is_unnamed or (self.has_lost_table and old):
                entry = Entry(entry.row._replace(**dict.fromkeys(SAID, UNSAID)), entry.image)
            changes.add(entry, old)
        if self.has_lost_table and self.listed.table:
            self.report.notes.append(
                f"The label table {self.listed.table} is gone, so labels stay as they were and "
                "new files get none. Name a table with --labels."
            )
        elif n_unlabelled if self.has_lost_table else differing:
            self.report.notes.append(
                f"The table or list that gave {len(kept):,} images in {self.scope} their labels "
                "and patients is gone, so they stay as they were and new files beside them get "
                "none. Name a table with --labels."
            )


def _says_otherwise(row: ItemRow, old: Any) -> bool:
    is_same_patient = old.given_patient in (row.given_patient, row.header_patient)
    return not is_same_patient or (old.label, old.metadata) != (row.label, row.metadata)


def _surely_gone(work: Work, folder: Path, unlisted: list[FileRow]) -> Iterator[FileRow]:
    """The files that a folder has lost or that are now excluded, but not those out of reach."""
    failed = work.report.failed
    for file in unlisted:
        path = work.roots.path(file)
        if path is None or not failed.keys().isdisjoint([path, *path.parents]):
            continue
        # A listing passes over hidden folders, but a list may have named a file in one.
        is_hidden = any(name.startswith(".") for name in path.parent.parts[len(folder.parts) :])
        if is_hidden and is_same_file(file, path):
            continue
        drive = path.parents[min(file.mount_depth or 0, len(path.parents) - 1)]
        if folder in drive.parents and _is_unmounted(drive):
            failed[drive] = "its drive is not mounted. Its images stay in the index."
        else:
            yield file


def _is_unmounted(drive: Path) -> bool:
    """Whether what was the top of a drive is now an empty folder, or gone."""
    if is_absent(drive):
        return True
    return not os.path.ismount(drive.resolve()) and drive.is_dir() and not any(drive.iterdir())
