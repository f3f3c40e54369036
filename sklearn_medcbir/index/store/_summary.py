"""Counts over all items, for a person who asks what an index holds."""

from collections import Counter
from typing import Any

from ._database import Database
from ._items import from_stored


def summarize(db: Database) -> dict[str, Any]:
    """The numbers of distinct files, patients and series, and the items by kind."""
    distinct = "count(DISTINCT file), count(DISTINCT patient), count(DISTINCT series)"
    counts = db.execute(f"SELECT {distinct} FROM items").fetchone()
    modalities, units, labels = Counter[str](), Counter[str](), Counter[str]()
    kinds = db.execute("SELECT modality, unit, label, count(*) FROM items GROUP BY 1, 2, 3")
    for modality, unit, stored, count in kinds:
        label = from_stored("label", stored)
        for tally, values in ((modalities, modality), (units, unit), (labels, label)):
            for value in values if isinstance(values, tuple) else [values]:
                if value is not None:
                    tally[str(value)] += count
    return {
        **dict(zip(("n_files", "n_patients", "n_series"), counts, strict=True)),
        "modalities": dict(sorted(modalities.items())),
        "units": dict(sorted(units.items())),
        "labels": dict(sorted(labels.items())),
    }
