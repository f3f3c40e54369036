"""Recognising a folder that has moved, without mistaking one that is offline for it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from .. import store
from .._report import Report
from .._roots import Roots
from .._stamps import inode_of, seems_same_file, stamp_of
from ..store import FileRow


def follow_moves(roots: Roots, list_files: Callable[[], Iterable[Path]], report: Report) -> None:
    """Move each root that has lost its files to where they are among the listed files."""
    lost = [
        root
        for root, place in roots.places.items()
        if roots.probes(root) and not roots.count_found(root, place)
    ]
    by_name = defaultdict(list)
    for path in list_files() if lost else ():
        by_name[path.name].append(path)
    for root in lost:
        place = _likeliest_place(roots.probes(root), by_name)
        if place is not None and place.resolve() != roots.places[root]:
            _move(roots, root, place.resolve(), report)


def _likeliest_place(probes: list[FileRow], by_name: dict[str, list[Path]]) -> Path | None:
    votes: Counter[Path] = Counter()
    for row in probes:
        parts = Path(os.fsdecode(row.path)).parts
        for path in by_name.get(parts[-1], ()):
            if path.parts[-len(parts) :] == parts and seems_same_file(row, path):
                votes[path.parents[len(parts) - 1]] += 1
    return max(votes, key=votes.__getitem__, default=None)


def _move(roots: Roots, root: int, place: Path, report: Report) -> None:
    """Move a root that was renamed. Of one that was copied, move only the files that came along."""
    if roots.rows[root].inode == inode_of(place.stat()):
        roots.move(root, place)
        return
    rows = store.find_files(roots.db, "root", [root])
    found, left = [], []
    for row in rows:
        if seems_same_file(row, path := place / os.fsdecode(row.path)):
            found.append(row._replace(**stamp_of(path)._asdict()))
        elif row.status == "image":
            left.append(row)
    if len(found) <= len(left):
        return  # Another folder has copies of a few of its files.
    former = roots.places[root]
    roots.move(root, place)
    store.put_files(roots.db, found)
    if left:
        behind = roots.add(former)
        store.put_files(roots.db, [row._replace(root=behind) for row in left])
        report.notes.append(
            f"Most files of {former} are now in {place}, but {len(left):,} of them are not. Their "
            f"images stay in the index. If they are gone, run: medcbir remove INDEX {former}"
        )
