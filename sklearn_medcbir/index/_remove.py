"""Erasing images from an index."""

import os
from typing import Any

from ..io import Frame, read_pictures
from ..io._read import as_list, path_of
from ._catalog import Catalog
from ._file import FRAME_BITS, Database
from ._readers import pixel_hash
from ._records import Match
from ._roots import Roots, normal
from ._update import forget_model
from ._vectors import count_vectors


def remove_images(db: Database, images: Any) -> int:
    """Remove all of the images or none. Return the number of frames."""
    roots = Roots(db)
    files: list[int] = []
    frames: list[int] = []
    for image in as_list([images] if isinstance(images, str | os.PathLike | Frame) else images):
        found = _files_of(roots, image)
        if isinstance(image, Frame | Match):
            ids = [(file << FRAME_BITS) + image.frame for file in found]
            found = [id for id in ids if db.value("SELECT 1 FROM frames WHERE id = ?", id)]
        if not found:
            raise ValueError(f"The index does not hold {image!r:.200}. Nothing was removed.")
        (frames if isinstance(image, Frame | Match) else files).extend(found)
    was_finished = db.get("finished")
    count = Catalog(roots).delete(files, frames)
    if not count_vectors(db):
        forget_model(db)
    roots.record()
    db.finish(complete=was_finished)
    return count


def _files_of(roots: Roots, image: Any) -> list[int]:
    if isinstance(image, Match):
        return [image.item + 1]
    if (path := path_of(image)) is not None:
        file = roots.find(normal(path))
        return [file] if file else roots.files_under(roots.spell(path))
    [picture] = read_pictures([image])
    query = "SELECT id FROM files WHERE root IS NULL AND path BETWEEN ? AND ?"
    digest = pixel_hash(picture.pixels)
    return roots.db.column(query, digest, digest + b"\xff" * 4)
