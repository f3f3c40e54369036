"""The compiled scan of a gallery.

Each query keeps its best hits in a max-heap of *keys*: the bits of the float32 distance above
the row's index. Keys sort by distance and then by index.

Many histogram queries at once are *screened* in 16-bit integers, at twice the speed. Bins are
rounded up, so a coarse intersection is never too small and no true hit is lost. The few pairs
that pass are computed again in floats, so the results are the same bit for bit.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..utils.jit import kernel
from ..utils.simd import register_lanes
from ._tile import lowest_bit, tile

NO_HIT = 0x7F800000_FFFFFFFF  # Distance infinity, index -1.

# This much of the gallery stays in the second-level cache while all queries pass over it.
_BLOCK_BYTES = 2**19
_LARGEST_COARSE = 2**16 - 1
# The sums give a row of zeros another distance than 1 under these two.
_BLANKS_NEED_MENDING = ("chi2", "cosine")


@kernel(inline=True)
def _worst(heaps: np.ndarray, query: int) -> np.float32:
    return np.int32(heaps[query, 0] >> 32).view(np.float32)


@kernel(inline=True)
def _offer(heaps: np.ndarray, query: int, distance: float, row: int) -> None:
    """Put a hit in the place of the query's worst, if it is better."""
    # Rounding can leave a distance just under zero, and then its bits are negative too.
    bits = np.int64(np.float32(distance).view(np.int32))
    key = np.maximum(bits, 0) << 32 | row
    size, at = heaps.shape[1], 0
    if size <= 16:  # A sorted list is a heap too, and it needs no branch that may be mispredicted.
        while at + 1 < size:
            heaps[query, at] = max(heaps[query, at + 1], min(heaps[query, at], key))
            at += 1
    elif key < heaps[query, 0]:
        while 2 * at + 1 < size:
            child = 2 * at + 1
            child += heaps[query, min(child + 1, size - 1)] > heaps[query, child]
            if heaps[query, child] <= key:
                break
            heaps[query, at] = heaps[query, child]
            at = child
    heaps[query, at] = min(heaps[query, at], key)


@kernel(inline=True)
def _is_blank(vectors: np.ndarray, row: int) -> bool:
    at = 0
    while at < vectors.shape[1] and vectors[row, at] == 0:
        at += 1
    return at == vectors.shape[1]


@kernel(fastmath=True, inline=True)
def _coarse_scale(queries: np.ndarray, lanes: int) -> np.float32:
    """The largest scale at which no lane's sum overflows. It is at most the query's own."""
    n_bins, largest = queries.shape[1], np.float32(1 / lanes)
    sums = np.empty(lanes, np.float32)
    for query in range(len(queries)):
        sums[:] = 0
        for start in range(0, n_bins, lanes):
            for lane in range(min(lanes, n_bins - start)):
                sums[lane] += queries[query, np.uint64(start + lane)]
        for lane in range(lanes):
            largest = max(largest, sums[lane])
    # Each bin is rounded up by under 1, and the sums above are a little off too.
    return np.float32(0.99 * (_LARGEST_COARSE - n_bins // lanes - 1) / largest)


@kernel(fastmath=True)
def _coarsen(vectors: np.ndarray, row: int, scale: float, out: np.ndarray, at: int) -> None:
    for column in range(vectors.shape[1]):
        value = min(np.ceil(vectors[row, column] * scale), np.float32(_LARGEST_COARSE))
        out[at, column] = np.int32(value)


@kernel()
def _coarse_zeros(n_rows: int, n_bins: int, lanes: int) -> np.ndarray:
    """Rows padded to whole vectors, which start on a cache line."""
    length = -(-n_bins // lanes) * lanes
    space = np.zeros(n_rows * length + 32, np.uint16)
    start = -np.int64(space.ctypes.data) % 64 // 2
    return space[start : start + n_rows * length].reshape((n_rows, length))


def _full_tile(lanes: int) -> tuple[int, int]:
    """The queries and the rows whose sums fit in the processor's registers together."""
    return (6, 4) if lanes == 16 else (4, 2)


def scan_for(metric: str, n_queries: int, n_bins: int) -> Callable[..., None]:
    """The scan that suits a search, with a tile that fits the processor's registers."""
    lanes = register_lanes()
    height, width = (1, 4) if n_queries < 3 else _full_tile(lanes)
    screened = metric == "intersection" and n_queries >= 32 and 64 <= n_bins <= 2**15
    return _make_scan(metric, height, width, lanes if n_bins >= lanes else 1, screened)


@cache
def _make_scan(
    metric: str, height: int, width: int, lanes: int, screened: bool
) -> Callable[..., None]:
    mend_blanks = metric in _BLANKS_NEED_MENDING

    def scan(
        queries: np.ndarray,
        query_groups: np.ndarray,
        gallery: np.ndarray,
        gallery_groups: np.ndarray,
        allowed: np.ndarray,
        start: int,
        stop: int,
        heaps: np.ndarray,
    ) -> None:
        """Offer ``gallery[start:stop]`` to each query's heap. Empty groups or masks bar no row."""
        n_bins = gallery.shape[1]
        block_size = (_BLOCK_BYTES // ((2 if screened else 4) * n_bins * width) + 1) * width
        rows = np.empty(block_size, np.int64)
        found = np.empty(height * width, np.float32)
        bounds = np.empty(height, np.float32)
        # A tile's value is under `gain * worst + shift` if the distance may be under the worst.
        gain, shift = np.float32(1), np.float32(0)
        if screened:
            gain = _coarse_scale(queries, 2 * lanes)
            shift = np.float32(gain * ((n_bins // lanes + 16) * 2.0**-23 - 1))
            coarse_queries = _coarse_zeros(len(queries), n_bins, 2 * lanes)
            coarse_block = _coarse_zeros(block_size, n_bins, 2 * lanes)
            places, exact = np.empty(block_size, np.int64), np.empty(1, np.float32)
            for query in range(len(queries)):
                _coarsen(queries, query, gain, coarse_queries, query)

        while start < stop:
            n_rows = 0
            while start < stop and n_rows < block_size:
                rows[n_rows] = start
                n_rows += len(allowed) == 0 or allowed[start]
                start += 1
            if screened:
                for at in range(n_rows):
                    places[at] = at
                    _coarsen(gallery, rows[at], gain, coarse_block, at)

            for first in range(0, len(queries), height):
                for i in range(height):
                    real = first + i < len(queries)
                    bounds[i] = gain * _worst(heaps, first + i) + shift if real else -np.inf
                for at in range(0, n_rows, width):
                    # fmt: off
                    if screened:
                        passed = tile("coarse", height, width, lanes, coarse_queries, first,
                                      coarse_block, places, at, n_rows, bounds, found)
                    else:
                        passed = tile(metric, height, width, lanes, queries, first,
                                      gallery, rows, at, n_rows, bounds, found)
                    # fmt: on
                    while passed:
                        pair = lowest_bit(passed)
                        passed &= passed - 1
                        i, place = pair // width, at + pair % width
                        if place >= n_rows or found[pair] >= bounds[i]:
                            continue
                        query, row = first + i, rows[place]
                        if len(query_groups) and query_groups[query] == gallery_groups[row]:
                            continue
                        distance = found[pair]
                        if screened:
                            tile(metric, 1, 1, lanes, queries, query,
                                 gallery, rows, place, n_rows, bounds, exact)  # fmt: skip
                            distance = exact[0]
                        if mend_blanks and (_is_blank(queries, query) or _is_blank(gallery, row)):
                            distance = np.float32(1)
                        _offer(heaps, query, distance, row)
                        bounds[i] = gain * _worst(heaps, query) + shift

    # Numba names its cache files and symbols after the function, so each variant needs a name.
    scan.__qualname__ = f"scan_{metric}_{height}x{width}x{lanes}" + "_screened" * screened
    return kernel()(scan)


def fill_for(metric: str, n_bins: int) -> Callable[..., None]:
    """The kernel that fills a matrix of distances."""
    lanes = register_lanes()
    return _make_fill(metric, *_full_tile(lanes), lanes if n_bins >= lanes else 1)


@cache
def _make_fill(metric: str, height: int, width: int, lanes: int) -> Callable[..., None]:
    mend_blanks = metric in _BLANKS_NEED_MENDING

    def fill(queries: np.ndarray, gallery: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
        found, unused = np.empty(height * width, np.float32), np.empty(height, np.float32)
        for at in range(0, len(rows), width):
            for first in range(0, len(queries), height):
                tile(metric, height, width, lanes, queries, first,
                     gallery, rows, at, len(rows), unused, found)  # fmt: skip
                for i in range(min(height, len(queries) - first)):
                    for j in range(min(width, len(rows) - at)):
                        distance = max(found[i * width + j], np.float32(0))
                        if mend_blanks and (
                            _is_blank(queries, first + i) or _is_blank(gallery, rows[at + j])
                        ):
                            distance = np.float32(1)
                        out[first + i, at + j] = distance

    fill.__qualname__ = f"fill_{metric}_{height}x{width}x{lanes}"
    return kernel()(fill)
