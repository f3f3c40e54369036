"""A summary of an index."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from . import store
from ._options import stored_cutting
from ._roots import Roots
from .store import Database

_SETTINGS = ("retriever", "retriever_name", "n_features", "n_fitted", "library_version")


def describe_index(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Give what ``ImageIndex.info`` gives, without loading the retriever.

    So it also works on an index that is unfinished, or whose classes are not trusted.
    """
    with store.reading(Path(path).resolve()) as db:
        roots = Roots(db)
        left_out = store.find_files(db, "status", ["skipped", "mask", "failed"])
        statuses = Counter(file.status for file in left_out)
        return {
            "path": str(db.path),
            "finished": bool(db.get("finished")),
            "n_images": store.count_items(db),
            **store.summarize(db),
            "folders": [str(place) for place in roots.places.values()],
            "n_skipped": statuses["skipped"],
            "n_masks": statuses["mask"],
            "failed": {str(roots.path(f)): f.reason for f in left_out if f.status == "failed"},
            **stored_cutting(db),
            "regions": db.get("regions") is not None,
            "approximate": _approximate(db),
            **{key: db.get(key) for key in _SETTINGS},
            "format_version": db.format,
        }


def _approximate(db: Database) -> dict[str, Any] | None:
    """Where the cells are not in use, searches are exact."""
    if not db.get("approximate"):
        return None
    recall = db.get("approximate_recall")
    in_use = bool(recall) and store.count_in_cells(db) == store.count_items(db)
    return {"recall": recall if in_use else 1.0, "in_use": in_use}
