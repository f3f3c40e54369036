"""Labels and groups as integer codes."""

from itertools import chain, islice
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d

UNLABELLED = -1

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def _is_missing(value: Any) -> bool:
    same = value == value  # NaN differs from itself, and pandas' NA cannot say.
    return value is None or not (same is True or same is np.True_)


def _per_image(name: str, values: Any, n_images: int | None) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple) and "nan" in array:
        array = np.asarray(values, dtype=object)  # NumPy has made text of a NaN.
    array = column_or_1d(array, warn=True)
    if n_images not in (None, len(array)):
        raise ValueError(f"Got {len(array)} {name} for {n_images} images. Pass one for each image.")
    return array


def labels_in(value: Any) -> tuple[Any, ...]:
    """One image's labels, sorted: none, one, or those of a set, a list or the text ``a|b``."""
    if isinstance(value, str):
        parts = {part.strip() for part in value.split("|")} - {""} if "|" in value else {str(value)}
    elif isinstance(value, _COLLECTIONS):
        parts = {label for part in value for label in labels_in(part)}
    else:
        return () if _is_missing(value) else (value.item() if hasattr(value, "item") else value,)
    _check_alike("labels", list(parts))
    return tuple(sorted(parts))


def as_label(value: Any) -> Any:
    """One image's labels in the form that results have: None, a plain value or a sorted tuple."""
    labels = labels_in(value)
    return labels[0] if len(labels) == 1 else labels or None


def encode_label_sets(y: Any, n_images: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and a row for each image with the places of its labels among them.

    The rows are as long as the most labels that an image has, and ``UNLABELLED`` fills the rest.
    """
    sets = _several_labels(y)
    if sets is None:
        classes, codes = _encode_single(_per_image("labels", y, n_images))
        return classes, codes[:, None]
    sizes = _per_image("labels", [len(labels) for labels in sets], n_images)
    classes, flat = _encode_single(np.fromiter(chain.from_iterable(sets), dtype=object))
    codes = np.full((len(sets), max(1, sizes.max())), UNLABELLED)
    codes[np.arange(codes.shape[1]) < sizes[:, None]] = flat
    return classes, codes


def encode_labels(y: Any, n_images: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each image's place among them or ``UNLABELLED``.

    Where images have several labels, each combination counts as a class, named ``a|b``.
    """
    classes, codes = encode_label_sets(y, n_images)
    if codes.shape[1] == 1:
        return classes, codes[:, 0]
    names = ["|".join(map(str, classes[row[row != UNLABELLED]])) or None for row in codes]
    return _encode_single(np.array(names, dtype=object))


def _several_labels(y: Any) -> list[tuple[Any, ...]] | None:
    """Each image's labels, or None if ``y`` has the plain form of one value for each image."""
    if isinstance(y, list | tuple):
        values: Any = y
        if {type(row) for row in y} in ({list}, {np.ndarray}) and len(set(map(len, y))) == 1:
            values = np.array(y, dtype=object) if len(y[0]) > 1 else y
    else:
        values = y.toarray() if issparse(y) else np.asarray(y)
        if values.ndim == 0 or values.shape[1:] == (1,):
            return None
    if isinstance(values, np.ndarray):
        if values.ndim == 2 and values.dtype.kind != "U" and _is_zeros_and_ones(values):
            names = np.asarray(getattr(y, "columns", range(values.shape[1])))
            return [labels_in(names[row]) for row in values.astype(bool)]
        if values.dtype.kind not in "OU":
            return None
        values = values.tolist()
    if any(isinstance(v, _COLLECTIONS) or (isinstance(v, str) and "|" in v) for v in values):
        return list(map(labels_in, values))
    return None


def _is_zeros_and_ones(values: np.ndarray) -> bool:
    return set(values.ravel().tolist()) <= {0, 1}


def _encode_single(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.ones(len(labels), dtype=bool)
    if labels.dtype == object:
        known[:] = [not _is_missing(label) for label in labels]
        labels = labels[known]
        if not any(isinstance(label, str) for label in labels):
            labels = np.array(labels.tolist())
        elif not all(isinstance(label, str) for label in labels):
            raise ValueError("Got labels of which only some are text. Make them all text.")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise ValueError(
            "Unknown label type: y has continuous values, NaN or infinity. "
            "Pass text or whole numbers, and None for an unlabelled image."
        )
    codes = np.full(len(known), UNLABELLED)
    classes, codes[known] = np.unique(labels, return_inverse=True)
    return classes, codes


def recode(codes: np.ndarray, classes: np.ndarray, new_classes: np.ndarray) -> np.ndarray:
    """Turn places in ``classes`` into places in ``new_classes``, which holds them all."""
    places = np.searchsorted(new_classes, classes) if len(classes) else np.empty(0, dtype=int)
    return np.append(places, UNLABELLED)[codes]


def join_classes(*parts: np.ndarray) -> np.ndarray:
    """The sorted union of sets of classes."""
    filled = [part for part in parts if len(part)]
    _check_alike("labels", [part[0] for part in filled])
    return np.unique(np.concatenate(filled)) if filled else parts[0]


def stack_label_sets(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Put the rows of two results of ``encode_label_sets`` one after the other."""
    codes = np.full((len(first) + len(second), max(first.shape[1], second.shape[1])), UNLABELLED)
    codes[: len(first), : first.shape[1]] = first
    codes[len(first) :, : second.shape[1]] = second
    return codes


def encode_groups(
    groups: Any, n_images: int, known: dict[Any, int]
) -> tuple[np.ndarray, dict[Any, int]]:
    """Each image's group as a code, and the codes given to groups that ``known`` lacks."""
    names = _per_image("groups", groups, n_images).tolist()
    distinct = dict.fromkeys(names)
    if any(map(_is_missing, distinct)):
        raise ValueError(
            "Got None or NaN in groups. An unknown patient cannot be kept apart from the others, "
            "so give each such image, or its study, a group of its own."
        )
    _check_alike("groups", [*distinct, *islice(known, 1)])
    unknown = (name for name in distinct if name not in known)
    new = {name: code for code, name in enumerate(unknown, start=len(known))}
    codes = [new[name] if name in new else known[name] for name in names]
    return np.array(codes, dtype=np.int64), new


def group_of_unknown(study: str | None, path: object) -> str:
    """The group of an image whose patient is not known: its study, or else its file."""
    return f"study:{study}" if study else f"file:{path}"


def names_a_patient(group: Any) -> bool:
    """Whether a group is a patient, and is neither missing nor made by ``group_of_unknown``."""
    if isinstance(group, str):
        return bool(group) and not group.startswith(("study:", "file:"))
    return not _is_missing(group)


def _check_alike(name: str, values: list[Any]) -> None:
    """Refuse a mix of 7 and "7", which would silently count as different."""
    examples = {isinstance(value, str): value for value in values}
    if len(examples) > 1:
        raise ValueError(
            f"Got {name} both as text ({examples[True]!r}) and not ({examples[False]!r}). "
            "Use one type throughout."
        )
