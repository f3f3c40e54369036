"""The innermost loop of a search: a few queries against a few gallery rows, in registers.

It is written in LLVM's portable vector types, because the automatic vectoriser tends to use half
of a register and to add up each pair on its own. Every pair is summed in the same order wherever
it lies, so equal rows tie exactly.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ..utils.simd import INT32, call, fetch_early, pick, repeat

_FLOAT, _INT64 = ir.FloatType(), ir.IntType(64)
# How far ahead of a lone query the gallery is fetched from memory, in floats.
_LOOKAHEAD = 1200


def _filled(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _vector_at(builder: Any, values: Any, offset: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(values, [offset]), vector.as_pointer())


def _add_terms(builder: Any, metric: str, total: Any, a: Any, b: Any) -> Any:
    """``total`` plus what the bins ``a`` and ``b`` give under ``metric``."""
    if metric == "coarse":
        return builder.add(total, builder.select(builder.icmp_unsigned("<", a, b), a, b))
    if metric == "intersection":
        # Floats that are not negative order as their bits do, and integer units are idle here.
        a, b = (builder.bitcast(bins, ir.VectorType(INT32, bins.type.count)) for bins in (a, b))
        least = builder.select(builder.icmp_signed("<", a, b), a, b)
        return builder.fadd(total, builder.bitcast(least, total.type))
    gap = builder.fsub(a, b)
    if metric == "l1":
        return builder.fadd(total, call(builder, f"llvm.fabs.v{a.type.count}f32", a.type, gap))
    factor = gap
    if metric == "chi2":  # The tiny term turns 0 / 0 into 0.
        factor = builder.fdiv(gap, builder.fadd(builder.fadd(a, _filled(a, 1e-30)), b))
    # Squared gaps, unlike dot products, lose nothing to an offset that the vectors share.
    return builder.fadd(total, builder.fmul(gap, factor, flags=["contract"]), flags=["contract"])


def _add_lanes(builder: Any, totals: list[Any], add: Any) -> Any:
    """One vector that holds the sum of each of ``totals``."""
    n_sums, n_padded = len(totals), 1 << (len(totals) - 1).bit_length()
    totals = totals + [_filled(totals[0], 0)] * (n_padded - n_sums)
    while len(totals) > 1:
        both = range(2 * totals[0].type.count)
        halves = zip(totals[::2], totals[1::2], strict=True)
        totals = [pick(builder, first, second, both) for first, second in halves]
    sums = totals[0]
    while sums.type.count > n_padded:
        sums = add(*(pick(builder, sums, sums, range(at, sums.type.count, 2)) for at in (0, 1)))
    return pick(builder, sums, sums, range(n_sums))


def _lane_totals(
    builder: Any, metric: str, vector: Any, queries: list[Any], rows: list[Any], n_bins: Any
) -> list[Any]:
    """A vector of partial sums for each pair of a query and a row, which come as pointers."""
    lanes, zero = vector.count, ir.Constant(vector, None)
    totals = [cgutils.alloca_once_value(builder, zero) for _ in range(len(queries) * len(rows))]

    def add_bins(start: Any, fresh: Any = None) -> None:
        def load(row: Any) -> Any:
            bins = builder.load(_vector_at(builder, row, start, vector), align=2)
            return bins if fresh is None else builder.select(fresh, bins, zero)

        row_bins = [load(row) for row in rows]
        for at, query in enumerate(queries):
            a = load(query)
            for total, b in zip(totals[at * len(rows) :], row_bins, strict=False):
                builder.store(_add_terms(builder, metric, builder.load(total), a, b), total)
        for at in range(len(rows)) if len(queries) == 1 < len(rows) else ():
            passed = builder.mul(start, _INT64(len(rows)))
            fetch_early(builder, rows[0], builder.add(passed, _INT64(_LOOKAHEAD + at * lanes)))

    padded = metric == "coarse"
    last = n_bins if padded else builder.sub(n_bins, _INT64(lanes))
    with cgutils.for_range_slice(builder, _INT64(0), last, _INT64(lanes)) as (start, _):
        add_bins(start)
    if not padded:  # The last load ends with the row, so it may overlap bins already counted.
        overlap = builder.trunc(builder.and_(builder.neg(n_bins), _INT64(lanes - 1)), INT32)
        positions = ir.Constant(ir.VectorType(INT32, lanes), list(range(lanes)))
        add_bins(last, builder.icmp_signed(">=", positions, repeat(builder, overlap, lanes)))
    return [builder.load(total) for total in totals]


def _distances(builder: Any, metric: str, lanes: int, *operands: Any) -> Any:
    """One for each pair. For "l2" it is the square, and for "coarse" minus the intersection."""
    if metric == "coarse":
        totals = _lane_totals(builder, metric, ir.VectorType(ir.IntType(16), 2 * lanes), *operands)
        pairs = [builder.bitcast(total, ir.VectorType(INT32, lanes)) for total in totals]
        low, shift = _filled(pairs[0], 0xFFFF), _filled(pairs[0], 16)
        wide = [builder.add(builder.and_(pair, low), builder.lshr(pair, shift)) for pair in pairs]
        sums = builder.sitofp(
            _add_lanes(builder, wide, builder.add), ir.VectorType(_FLOAT, len(wide))
        )
        return builder.fsub(_filled(sums, 0), sums)
    totals = _lane_totals(builder, metric, ir.VectorType(_FLOAT, lanes), *operands)
    sums = _add_lanes(builder, totals, builder.fadd)
    if metric == "intersection":
        return builder.fsub(_filled(sums, 1), sums)
    # For rows of length 1, half of the squared distance is 1 minus the cosine.
    return builder.fmul(sums, _filled(sums, 0.5)) if metric == "cosine" else sums


def _tile(  # type: ignore[no-untyped-def]
    typing, metric, height, width, lanes, queries, first, gallery, rows, at, n_rows, bounds, out
):
    """Write the distances of ``queries[first:]`` to ``gallery[rows[at:n_rows]]`` into ``out``.

    Return a bit for each pair that is under its query's bound. ``metric`` to ``lanes`` are
    constants. A tile that reaches past the last query or row repeats it.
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
        found = _distances(builder, metric.literal_value, lanes.literal_value, *pairs, n_bins)
        builder.store(found, builder.bitcast(out.data, found.type.as_pointer()), align=4)
        limits = _vector_at(builder, bounds.data, _INT64(0), ir.VectorType(_FLOAT, n_queries))
        limits = builder.load(limits, align=4)
        limits = pick(builder, limits, limits, [n // n_rows for n in range(found.type.count)])
        under = builder.fcmp_ordered("<", found, limits)
        return builder.zext(builder.bitcast(under, ir.IntType(found.type.count)), _INT64)

    return index(metric, height, width, lanes, *kinds), generate


def _lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return numba.int64(numba.int64), generate


tile: Any = intrinsic(prefer_literal=True)(_tile)
lowest_bit: Any = intrinsic(_lowest_bit)
