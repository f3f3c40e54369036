"""Storing vectors that were made elsewhere."""

from pathlib import Path
from typing import Any

import numpy as np

from ...io import Region, as_list, locate
from ...neighbors import prepare, require_faiss
from .. import store
from .._recipe import Recipe, recipe_identity
from .._report import no_progress
from .._roots import Roots, normal
from ..store import Database, FileRow
from ._given import add_common_roots, given_labels, given_patients

_BATCH_BYTES = 2**25


def store_vectors(
    path: Path,
    vectors: Any,
    images: Any,
    *,
    labels: Any,
    patients: Any,
    metric: str,
    approximate: bool,
) -> None:
    """Make an index of vectors. They are read a batch at a time, and stored all or none."""
    recipe = Recipe.of_vectors(metric)
    vectors = vectors if isinstance(vectors, np.ndarray) else np.asarray(vectors)
    if vectors.ndim != 2 or not vectors.size or vectors.dtype.kind not in "biuf":
        raise ValueError(
            f"Got vectors of shape {vectors.shape} and type {vectors.dtype}. Pass numbers, with "
            "a row for each image."
        )
    columns: dict[str, Any] = {}
    if labels is not None:
        columns["label"] = given_labels(labels, len(vectors))
    if patients is not None:
        columns["patient"] = columns["given_patient"] = given_patients(patients, len(vectors))
    if approximate:
        require_faiss()

    is_new, is_stored = not path.exists(), False
    try:
        with store.writing(path, create=True) as db:
            is_stored = recipe_identity(db) is not None
            if is_stored and store.count_items(db):
                raise FileExistsError(f"There is an index at {path}. Give a new path.")
            store.FILES.clear(db)
            recipe.write(db)
            columns |= _store_files(db, images, len(vectors))
            _store_items(db, vectors, columns, metric)
            db.put("patients_linked", True)
            db.put("approximate", bool(approximate))
            db.save(finished=not approximate)
            is_stored = True
            if approximate:
                from .._approximate import refresh_approximate

                refresh_approximate(db, metric, -1, no_progress)
                db.save(finished=True)
    except BlockingIOError:
        is_stored = True  # The file is another writer's.
        raise
    finally:
        if is_new and not is_stored:
            path.unlink(missing_ok=True)


def _store_files(db: Database, images: Any, n_vectors: int) -> dict[str, Any]:
    """Give each image's path a row, and return the fields that say where each item is.

    No file is opened, so the images need not be on this machine.
    """
    if images is None:
        files = store.new_file_ids(db, n_vectors)
        return {"file": files, "stack": files}
    images = as_list(images)
    if len(images) != n_vectors:
        raise ValueError(f"Got {len(images)} images for {n_vectors} vectors. Pass one for each.")
    names, frames, boxes = zip(*map(locate, images), strict=True)
    if None in names:
        raise ValueError(
            f"Image {names.index(None)} is an array. Pass paths, or Frame or Region references "
            "to files, or no images."
        )
    roots, paths = Roots(db), {name: normal(name) for name in names}
    add_common_roots(roots, paths.values())
    keys = {name: roots.keys(path)[0] for name, path in paths.items()}
    distinct = dict.fromkeys(keys.values())
    ids = dict(zip(distinct, store.new_file_ids(db, len(distinct)), strict=True))
    store.FILES.append(db, (FileRow(id, *key) for key, id in ids.items()))
    files = [ids[keys[name]] for name in names]  # type: ignore[assignment]
    shrinks = [image.shrink if isinstance(image, Region) else 1 for image in images]
    return {"file": files, "stack": files, "frame": frames, "box": boxes, "shrink": shrinks}


def _store_items(db: Database, vectors: np.ndarray, columns: dict[str, Any], metric: str) -> None:
    step = max(1, min(_BATCH_BYTES // (4 * vectors.shape[1]), 2**16))
    for start in range(0, len(vectors), step):
        rows = slice(start, start + step)
        batch = np.asarray(vectors[rows], np.float32)
        if not np.isfinite(batch).all():
            at = start + np.flatnonzero(~np.isfinite(batch).all(axis=1))[0]
            raise ValueError(f"Vector {at} holds NaN or infinity. Replace them, or leave it out.")
        ids = store.new_item_ids(db, len(batch))
        store.VECTORS.put(db, ids, prepare(batch, metric), np.zeros(len(ids), bool))
        store.add_item_columns(db, {"id": ids, **{k: v[rows] for k, v in columns.items()}})
