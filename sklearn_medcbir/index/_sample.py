"""The choice of the items that a retriever is fitted on."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..utils.steps import SAMPLE_SIZE
from . import store
from .store import Database, FileRow, ItemRow

_GOLDEN = 0x9E3779B9  # Its multiples spread the frames of one volume evenly over 32 bits.


def choose_sample(
    rows: Sequence[ItemRow], files: Mapping[int, FileRow], *, by_label: bool
) -> list[int]:
    """The places of at most ``SAMPLE_SIZE`` rows, in order.

    The sample is spread evenly over modalities, and within each over patients. With ``by_label``
    it is spread over labels too. The order of the rows plays no part, so an index that has grown
    chooses as a new one does.
    """
    lots, strata, patients = np.fromiter(
        (
            (
                _lot(row, files[row.file]),
                _code((row.modality, row.label if by_label else None)),
                _code(row.patient or row.study or files[row.file].path),
            )
            for row in rows
        ),
        dtype=(np.int64, 3),
    ).T
    turn_of_patient = _rank_within(strata ^ patients, lots)
    turn_of_stratum = _rank_within(strata, patients, turn_of_patient)
    return np.sort(np.lexsort((strata, turn_of_stratum))[:SAMPLE_SIZE]).tolist()


def draw(rows: Sequence[ItemRow], files: Mapping[int, FileRow], count: int) -> list[int]:
    """The places of at most ``count`` rows, each as likely as any other, in order."""
    lots = np.fromiter((_lot(row, files[row.file]) for row in rows), np.int64)
    return np.sort(np.argsort(lots, kind="stable")[:count]).tolist()


def sample_key(row: ItemRow) -> tuple[int, int]:
    """Two numbers that name an item, also before it has an id."""
    return row.file, _code((row.frame, row.box))


def fitted_keys(db: Database) -> set[tuple[int, int]] | None:
    """The ``sample_key`` of each item that the model learnt from. Format 1 does not say."""
    keys = store.get_array(db, "sample")
    return None if keys is None else set(map(tuple, keys.tolist()))


def has_some_of_the_sample(db: Database, rows: Sequence[ItemRow]) -> bool:
    return not (fitted_keys(db) or set()).isdisjoint(map(sample_key, rows))


def fitted_items(db: Database) -> list[ItemRow] | None:
    """The items that the model learnt from, as far as the index still has them."""
    if (keys := fitted_keys(db)) is None:
        return None
    rows = store.find_items(db, "file", sorted({file for file, _ in keys}))
    return [row for row in rows if sample_key(row) in keys]


def fitted_ids(db: Database) -> np.ndarray | None:
    rows = fitted_items(db)
    return None if rows is None else np.array(sorted(row.id for row in rows), np.int64)


def _lot(row: ItemRow, file: FileRow) -> int:
    return (
        zlib.crc32(file.path) + row.frame * _GOLDEN + (_code(row.box) if row.box else 0)
    ) % 2**32


def _code(value: Any) -> int:
    return zlib.crc32(repr(value).encode())


def _rank_within(groups: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each item's place in its group, ordered by the last key first."""
    order = np.lexsort((*keys, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
