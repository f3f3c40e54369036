"""The labels, patients and metadata that a caller gives with a list of images or vectors."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...utils.labels import as_label, names_a_patient
from .._roots import Roots
from ..store import storable


def given_labels(labels: Any, n_images: int) -> list[Any]:
    found = _one_for_each("labels", labels, n_images)
    found = [value if type(value) in (int, bool) else as_label(value) for value in found]
    return _checked("labels", found, tuple)


def given_patients(patients: Any, n_images: int) -> list[str | None]:
    found = _checked("patients", _one_for_each("patients", patients, n_images))
    return [str(name) if names_a_patient(name) else None for name in found]


def given_metadata(columns: Mapping[str, Any], n_images: int) -> list[dict[str, Any] | None]:
    """A dict for each image, from a sequence for each heading."""
    rows: list[dict[str, Any]] = [{} for _ in range(n_images)]
    for heading, values in columns.items():
        found = _checked(heading, _one_for_each(heading, values, n_images))
        for row, value in zip(rows, found, strict=True):
            if value is not None:
                row[heading] = value
    return [row or None for row in rows]


def _one_for_each(name: str, values: Any, n_images: int) -> list[Any]:
    is_column = np.iterable(values) and not isinstance(values, str | Mapping | set)
    if not is_column or getattr(values, "ndim", 1) != 1 or len(values) != n_images:
        raise ValueError(
            f"Got {name}={values!r:.80} for {n_images} images. Pass one value for each image."
        )
    values = values.tolist() if hasattr(values, "tolist") else values
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _checked(name: str, values: list[Any], *other_types: type) -> list[Any]:
    if not all(isinstance(value, (str, int, float, type(None), *other_types)) for value in values):
        raise ValueError(f"Got {name}={values!r:.80}. Each must be text, a number or None.")
    return [None if value != value else storable(value) for value in values]  # NaN


def add_common_roots(roots: Roots, paths: Iterable[Path]) -> None:
    """See that each of some absolute paths lies under a root."""
    by_drive = defaultdict(list)
    for folder in set(map(os.path.dirname, paths)):
        if not roots.keys(f"{folder}{os.sep}"):
            real = Path(folder).resolve()
            by_drive[real.drive].append(real)
    for outside in by_drive.values():
        roots.set_options(roots.add(Path(os.path.commonpath(outside))), None)
