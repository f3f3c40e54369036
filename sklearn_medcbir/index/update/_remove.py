"""Erasing images from an index."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...io import Frame, Region, locate, read_pictures
from .. import store
from .._roots import Roots
from .._stamps import hash_name_of, pixel_hash
from ..store import FileRow
from ._catalog import erase_files, erase_items
from ._fit import forget_model
from ._linking import relink


def remove_items(path: Path, images: Sequence[Any], *, ids: Sequence[int] = ()) -> int:
    """Remove all of the images and the items with those ids, or none. Return how many items."""
    with store.writing(path) as db:
        roots = Roots(db)
        whole_files: list[FileRow] = []
        rows = store.find_items(db, "id", ids)
        if len(rows) < len(set(ids)):
            raise ValueError("The index has just lost some of these items. Nothing was removed.")
        for image in images:
            found: list[Any] = _files_of(roots, image)
            if isinstance(image, Frame | Region):
                _, frame, box = locate(image)
                found = store.find_items(db, "file", [file.id for file in found])
                found = [row for row in found if row.frame == frame and box in (None, row.box)]
            if not found:
                name = str(image) if isinstance(image, Path) else image
                raise ValueError(f"The index does not hold {name!r:.200}. Nothing was removed.")
            (rows if isinstance(image, Frame | Region) else whole_files).extend(found)

        erase_items(db, {row.id for row in rows})
        touched = store.find_files(db, "id", {row.file for row in rows})
        emptied = [file for file in touched if not store.find_items(db, "file", [file.id], ["id"])]
        store.put_files(db, [f._replace(former_items=None) for f in touched if f.former_items])
        removed = rows + erase_files(db, whole_files + emptied)
        store.DRAFTS.clear(db)
        relink(db, removed, [])
        if not store.count_items(db):
            forget_model(db)
            store.FILES.clear(db)
        roots.record()
        store.put_model(db, "settled", None)
        store.reclaim_space(db)
        db.save(finished=bool(db.get("finished")))
        return len({row.id for row in removed})


def _files_of(roots: Roots, image: Any) -> list[FileRow]:
    """The file at a path, the files under a folder, or all copies of an array."""
    if (path := locate(image)[0]) is not None:
        file = roots.find(path)
        return [file] if file else roots.files_under(roots.absolute_folder(path))
    [picture] = read_pictures([image])
    hashed = pixel_hash(picture.pixels, hash_name_of(roots.db))
    copies = store.find_items(roots.db, "pixel_hash", [hashed], ["file"])
    files = store.find_files(roots.db, "id", [file for (file,) in copies])
    return [file for file in files if file.root is None]
