"""The compiled scan of a gallery.

The scan compares a few queries with a few gallery rows at once, a *tile*, and keeps each pair's
running sum in a vector register. The tile is written in LLVM's portable vector types, because
the automatic vectoriser tends to use half of a register and to add up each pair on its own.
Every pair is summed in the same order wherever it lies, so equal rows tie exactly.

Each query keeps its best hits in a max-heap of *keys*: the bits of the float32 distance above
the row's index. Keys sort by distance and then by index.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from .._jit import kernel

NO_HIT = 0x7F800000_FFFFFFFF  # Distance infinity, index -1.

# This much of the gallery stays in the second-level cache while all queries pass over it.
_BLOCK_BYTES = 2**18
_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


def _filled(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """The given lanes of two vectors laid end to end."""
    mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _add_terms(builder: Any, metric: str, total: Any, a: Any, b: Any) -> Any:
    """``total`` plus what the bins ``a`` and ``b`` give under ``metric``."""
    if metric == "intersection":
        flags = ("nnan", "nsz")
        return builder.fadd(total, builder.select(builder.fcmp_ordered("<", a, b, flags), a, b))
    gap = builder.fsub(a, b)
    if metric == "l1":
        signature = ir.FunctionType(a.type, [a.type])
        name = f"llvm.fabs.v{a.type.count}f32"
        fabs = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.fadd(total, builder.call(fabs, [gap]))
    factor = gap
    if metric == "chi2":  # The tiny term turns 0 / 0 into 0.
        factor = builder.fdiv(gap, builder.fadd(builder.fadd(a, _filled(a, 1e-30)), b))
    # Squared gaps, unlike dot products, lose nothing to an offset that the vectors share.
    return builder.fadd(total, builder.fmul(gap, factor, flags=["contract"]), flags=["contract"])


def _add_lanes(builder: Any, totals: list[Any]) -> Any:
    """One vector that holds the sum of each of ``totals``."""
    n_sums = len(totals)
    while len(totals) > 1:
        both = range(2 * totals[0].type.count)
        totals = [_pick(builder, *totals[at : at + 2], both) for at in range(0, len(totals), 2)]
    sums = totals[0]
    while sums.type.count > n_sums:
        even, odd = (_pick(builder, sums, sums, range(at, sums.type.count, 2)) for at in (0, 1))
        sums = builder.fadd(even, odd)
    return sums


def _vector_at(builder: Any, floats: Any, offset: Any, lanes: int) -> Any:
    return builder.bitcast(builder.gep(floats, [offset]), ir.VectorType(_FLOAT, lanes).as_pointer())


def _pair_distances(
    builder: Any, metric: str, lanes: int, queries: list[Any], rows: list[Any], n_bins: Any
) -> Any:
    """The distance from each query to each row, given as pointers. For "l2", its square."""
    zero = ir.Constant(ir.VectorType(_FLOAT, lanes), None)
    totals = [cgutils.alloca_once_value(builder, zero) for _ in range(len(queries) * len(rows))]

    def add_bins(start: Any, fresh: Any = None) -> None:
        def load(row: Any) -> Any:
            bins = builder.load(_vector_at(builder, row, start, lanes), align=4)
            return bins if fresh is None else builder.select(fresh, bins, zero)

        row_bins = [load(row) for row in rows]
        for at, query in enumerate(queries):
            a = load(query)
            for total, b in zip(totals[at * len(rows) :], row_bins, strict=False):
                builder.store(_add_terms(builder, metric, builder.load(total), a, b), total)

    last = builder.sub(n_bins, _INT64(lanes))
    with cgutils.for_range_slice(builder, _INT64(0), last, _INT64(lanes)) as (start, _):
        add_bins(start)
    # The last load ends where the row ends, so it may overlap bins that are already counted.
    overlap = builder.trunc(builder.and_(builder.neg(n_bins), _INT64(lanes - 1)), _INT32)
    positions = ir.Constant(ir.VectorType(_INT32, lanes), list(range(lanes)))
    overlaps = builder.insert_element(positions, overlap, _INT32(0))
    overlaps = _pick(builder, overlaps, overlaps, [0] * lanes)
    add_bins(last, builder.icmp_signed(">=", positions, overlaps))

    sums = _add_lanes(builder, [builder.load(total) for total in totals])
    if metric == "intersection":
        return builder.fsub(_filled(sums, 1), sums)
    # For rows of length 1, half of the squared distance is 1 minus the cosine.
    return builder.fmul(sums, _filled(sums, 0.5)) if metric == "cosine" else sums


@intrinsic(prefer_literal=True)
def _tile(  # type: ignore[no-untyped-def]
    typing, metric, height, width, lanes, queries, first, gallery, rows, at, n_rows, bounds, out
):
    """Write the distances of ``queries[first:]`` to ``gallery[rows[at:n_rows]]`` into ``out``.

    Return whether any is under its query's bound. ``metric`` to ``lanes`` are constants. A tile
    that reaches past the last query or row repeats it.
    """
    index = numba.int64
    kinds = (queries, index, gallery, rows, index, index, bounds, out)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        queries, first, gallery, rows, at, stop, bounds, out = (
            value if kind is index else context.make_array(kind)(context, builder, value)
            for kind, value in zip(kinds, values[4:], strict=True)
        )
        n_queries, n_rows = height.literal_value, width.literal_value
        all_queries, n_bins = cgutils.unpack_tuple(builder, queries.shape)

        def count(start: Any, size: int, stop: Any) -> list[Any]:
            last = builder.sub(stop, _INT64(1))
            steps = [builder.add(start, _INT64(step)) for step in range(size)]
            return [builder.select(builder.icmp_signed("<", n, last), n, last) for n in steps]

        def pointers(matrix: Any, chosen: list[Any]) -> list[Any]:
            return [builder.gep(matrix.data, [builder.mul(row, n_bins)]) for row in chosen]

        chosen = [builder.load(builder.gep(rows.data, [n])) for n in count(at, n_rows, stop)]
        pairs = pointers(queries, count(first, n_queries, all_queries)), pointers(gallery, chosen)
        found = _pair_distances(builder, metric.literal_value, lanes.literal_value, *pairs, n_bins)
        n_pairs = n_queries * n_rows
        builder.store(found, _vector_at(builder, out.data, _INT64(0), n_pairs), align=4)
        limits = builder.load(_vector_at(builder, bounds.data, _INT64(0), n_queries), align=4)
        limits = _pick(builder, limits, limits, [pair // n_rows for pair in range(n_pairs)])
        under = builder.bitcast(builder.fcmp_ordered("<", found, limits), ir.IntType(n_pairs))
        return builder.icmp_unsigned("!=", under, under.type(0))

    return numba.boolean(metric, height, width, lanes, *kinds), generate


@kernel(inline=True)
def _worst(heaps: np.ndarray, query: int) -> np.float32:
    return np.int32(heaps[query, 0] >> 32).view(np.float32)


@kernel(inline=True)
def _offer(heaps: np.ndarray, query: int, distance: float, row: int) -> None:
    """Put a hit in the place of the query's worst, if it is better."""
    # Rounding can leave a distance just under zero, and then its bits are negative too.
    key = max(np.int64(np.float32(distance).view(np.int32)), 0) << 32 | row
    if key >= heaps[query, 0]:
        return
    size, at = heaps.shape[1], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heaps[query, min(child + 1, size - 1)] > heaps[query, child]
        if heaps[query, child] <= key:
            break
        heaps[query, at] = heaps[query, child]
        at = child
    heaps[query, at] = key


@kernel(inline=True)
def _is_blank(vectors: np.ndarray, row: int) -> bool:
    at = 0
    while at < vectors.shape[1] and vectors[row, at] == 0:
        at += 1
    return at == vectors.shape[1]


def scan_for(metric: str, n_queries: int, n_bins: int) -> Callable[..., None]:
    """The scan that suits a search, with a tile that fits the processor's registers."""
    features = (numba.config.CPU_FEATURES or get_host_cpu_features()).split(",")  # type: ignore[attr-defined]
    lanes = 16 if "+avx512f" in features else 8 if "+avx" in features else 4
    height, width = (1, 8) if n_queries < 3 else (4, 4 if lanes == 16 else 2)
    return _make_scan(metric, height, width, lanes if n_bins >= lanes else 1)


@cache
def _make_scan(metric: str, height: int, width: int, lanes: int) -> Callable[..., None]:
    # The sums give a row of zeros another distance than 1 under these two.
    mend_blanks = metric in ("chi2", "cosine")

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
        block_size = (_BLOCK_BYTES // (4 * gallery.shape[1] * width) + 1) * width
        rows = np.empty(block_size, np.int64)
        found = np.empty(height * width, np.float32)
        bounds = np.empty(height, np.float32)
        while start < stop:
            n_rows = 0
            while start < stop and n_rows < block_size:
                rows[n_rows] = start
                n_rows += len(allowed) == 0 or allowed[start]
                start += 1
            for first in range(0, len(queries), height):
                n_picks = min(height, len(queries) - first)
                for i in range(height):
                    bounds[i] = _worst(heaps, first + i) if i < n_picks else -np.inf
                for at in range(0, n_rows, width):
                    if not _tile(
                        metric, height, width, lanes,
                        queries, first, gallery, rows, at, n_rows, bounds, found,
                    ):  # fmt: skip
                        continue
                    for i in range(n_picks):
                        for j in range(min(width, n_rows - at)):
                            query, row, distance = first + i, rows[at + j], found[i * width + j]
                            if distance >= bounds[i]:
                                continue
                            if len(query_groups) and query_groups[query] == gallery_groups[row]:
                                continue
                            if mend_blanks and (
                                _is_blank(queries, query) or _is_blank(gallery, row)
                            ):
                                distance = np.float32(1)
                            _offer(heaps, query, distance, row)
                            bounds[i] = _worst(heaps, query)

    # Numba names its cache files and symbols after the function, so each variant needs a name.
    scan.__qualname__ = f"scan_{metric}_{height}x{width}x{lanes}"
    return kernel()(scan)
