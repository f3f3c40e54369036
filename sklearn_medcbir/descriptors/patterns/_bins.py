"""Which bin a circular binary code falls in."""

from functools import cache

import numpy as np

BINS = ("plain", "uniform", "rotation_invariant", "rotation_invariant_uniform")
MAX_TABLE_BITS = 16


def n_bins(n_bits: int, bins: str) -> int:
    """The length of one histogram."""
    if bins == "uniform":
        return n_bits * (n_bits - 1) + 3
    if bins == "rotation_invariant_uniform":
        return n_bits + 2
    return 2**n_bits if bins == "plain" else int(_table(n_bits, bins).max()) + 1


def to_bins(codes: np.ndarray, n_bits: int, bins: str) -> np.ndarray:
    """The bin of each code."""
    if bins == "plain":
        return codes
    codes = codes.astype(np.min_scalar_type(2**n_bits - 1), copy=False)
    if n_bits <= MAX_TABLE_BITS:
        return _table(n_bits, bins).take(codes)
    return _uniform_bins(codes, n_bits, bins)


def merge_counts(counts: np.ndarray, n_bits: int, bins: str) -> np.ndarray:
    """Turn counts of codes, along the last axis, into counts of bins."""
    return counts @ np.eye(n_bins(n_bits, bins))[_table(n_bits, bins)]


@cache
def _table(n_bits: int, bins: str) -> np.ndarray:
    codes = np.arange(2**n_bits, dtype=np.uint32)
    if bins != "rotation_invariant":
        return _uniform_bins(codes, n_bits, bins)
    smallest = np.min([_rotate(codes, n_bits, by) for by in range(n_bits)], axis=0)
    return np.unique(smallest, return_inverse=True)[1].astype(np.uint16)


def _rotate(codes: np.ndarray, n_bits: int, by: int) -> np.ndarray:
    return ((codes << by) | (codes >> (n_bits - by))) & (2**n_bits - 1)


def _uniform_bins(codes: np.ndarray, n_bits: int, bins: str) -> np.ndarray:
    """Bins in order of the number of ones, then of the bit at which their run starts."""
    ones = np.bitwise_count(codes).astype(np.uint16)
    run_starts = codes & ~_rotate(codes, n_bits, 1)
    if bins == "uniform":
        start = np.bitwise_count(run_starts - 1) * (run_starts > 0)
        index = ((ones - 1) * n_bits + 1 + start) * (ones > 0)
    else:
        index = ones
    others = np.uint16(n_bins(n_bits, bins) - 1)
    return np.maximum(index, (np.bitwise_count(run_starts) > 1) * others)
