"""A summary of an index."""

import os
from pathlib import Path
from typing import Any

from ._file import Database, reading
from ._roots import Roots
from ._vectors import count_vectors

_SEARCHABLE = "FROM frames WHERE chunk IS NOT NULL"


def describe_index(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Give what ``ImageIndex.info`` gives, without loading the retriever.

    So it also works on an index that is unfinished, or whose classes are not trusted.
    """
    with reading(Path(path).resolve()) as db:
        return _summarise(db)


def _summarise(db: Database) -> dict[str, Any]:
    roots = Roots(db)

    def counts(column: str) -> dict[str, int]:
        query = f"SELECT {column}, count(*) {_SEARCHABLE} AND {column} IS NOT NULL GROUP BY 1"
        return {str(value): count for value, count in db.execute(query)}

    failed = db.execute("SELECT root, path, reason FROM files WHERE status = 'failed'")
    return {
        "path": str(db.path),
        "finished": bool(db.get("finished")),
        "n_images": count_vectors(db),
        "n_files": db.value(f"SELECT count(DISTINCT file) {_SEARCHABLE}"),
        "n_patients": db.value(f"SELECT count(DISTINCT patient) {_SEARCHABLE}"),
        "n_series": db.value(f"SELECT count(DISTINCT series) {_SEARCHABLE}"),
        "modalities": counts("modality"),
        "units": counts("unit"),
        "labels": counts("label"),
        "folders": [str(place) for place in roots.places.values()],
        "n_skipped": db.value("SELECT count(*) FROM files WHERE status = 'skipped'"),
        "failed": {str(roots.path(root, path)): reason for root, path, reason in failed},
        **{key: db.get(key) for key in ("retriever", "n_features", "n_fitted", "library_version")},
        "format_version": db.value("PRAGMA user_version"),
    }
