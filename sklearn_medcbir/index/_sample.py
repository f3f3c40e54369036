"""The choice of the frames that a retriever is fitted on."""

import zlib
from typing import Any

import numpy as np

from ._file import Database

SAMPLE_SIZE = 1024
_GOLDEN = 0x9E3779B9  # Its multiples spread the frames of one volume evenly over 32 bits.


def choose_sample(db: Database, *, by_label: bool) -> list[int]:
    """The ids of at most ``SAMPLE_SIZE`` frames.

    Modalities (split by label, on request) take turns, and within each so do its patients. The
    choice depends only on what the index holds, so a resumed build makes the same one.
    """
    rows = db.execute(
        "SELECT frames.id, frame, path, files.modality, label, "
        "coalesce(given_patient, files.patient, files.study, path) "
        "FROM frames JOIN files ON files.id = file WHERE status = 'image' ORDER BY frames.id"
    )
    ids, lots, strata, patients = np.fromiter(
        (
            (
                frame_id,
                (zlib.crc32(path) + frame * _GOLDEN) % 2**32,
                _code((modality, label if by_label else None)),
                _code(patient),
            )
            for frame_id, frame, path, modality, label, patient in rows
        ),
        dtype=(np.int64, 4),
    ).T
    turn_of_patient = _rank_within(strata ^ patients, lots)
    turn_of_stratum = _rank_within(strata, patients, turn_of_patient)
    return np.sort(ids[np.lexsort((strata, turn_of_stratum))[:SAMPLE_SIZE]]).tolist()


def _code(value: Any) -> int:
    return zlib.crc32(repr(value).encode())


def _rank_within(groups: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each item's place in its group, ordered by the last key first."""
    order = np.lexsort((*keys, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
