"""The two code rules of the local Radon pattern, as loops without branches."""

from typing import Any

import numpy as np

from .._jit import kernel


@kernel(inline=True)
def _sums(above: np.ndarray, level: np.ndarray, below: np.ndarray, at: int) -> Any:
    a, b, c = above[at], above[at + 1], above[at + 2]
    d, e, f = level[at], level[at + 1], level[at + 2]
    g, h, i = below[at], below[at + 1], below[at + 2]
    # Numba widens every integer sum to 64 bits; narrowing it again keeps the vector lanes full.
    same = level.dtype.type
    return (
        (same(a + b + c), same(d + e + f), same(g + h + i)),
        (same(b + d), same(c + e + g), same(f + h)),
        (same(a + d + g), same(b + e + h), same(c + f + i)),
        (same(b + f), same(a + e + i), same(d + h)),
    )


@kernel(inline=True)
def _order(a: Any, b: Any) -> Any:
    return min(a, b), max(a, b)


@kernel(inline=True)
def _sort_six(first: Any, second: Any) -> Any:
    (a, b, c), (d, e, f) = first, second
    (a, f), (b, d), (c, e) = _order(a, f), _order(b, d), _order(c, e)
    (b, c), (d, e) = _order(b, c), _order(d, e)
    (a, d), (c, f) = _order(a, d), _order(c, f)
    (a, b), (c, d), (e, f) = _order(a, b), _order(c, d), _order(e, f)
    (b, c), (d, e) = _order(b, c), _order(d, e)
    return a, b, c, d, e, f


@kernel(inline=True)
def _three_bits(left: Any, right: Any) -> Any:
    return (left[0] >= right[0]) | (left[1] >= right[1]) << 1 | (left[2] >= right[2]) << 2


@kernel()
def minmax_codes(values: np.ndarray, cols: int, out: np.ndarray) -> None:
    """Compare each of the twelve sums with the next."""
    level, below = values[cols:], values[2 * cols :]
    for at in range(len(out)):
        p, q, r, s = _sums(values, level, below, at)
        out[at] = (
            _three_bits(p, (p[1], p[2], q[0]))
            | _three_bits(q, (q[1], q[2], r[0])) << 3
            | _three_bits(r, (r[1], r[2], s[0])) << 6
            | (s[0] >= s[1]) << 9
            | (s[1] >= s[2]) << 10
        )


@kernel()
def median_codes(values: np.ndarray, cols: int, out: np.ndarray) -> None:
    """Compare each of the twelve sums with their median."""
    level, below = values[cols:], values[2 * cols :]
    for at in range(len(out)):
        p, q, r, s = _sums(values, level, below, at)
        x, y = _sort_six(p, q), _sort_six(r, s)
        # With twelve values, ">= median" is the same as ">= the 7th smallest". Pairing two sorted
        # halves in opposite orders puts one of the six largest in each pair.
        seventh = min(
            min(max(x[0], y[5]), max(x[1], y[4]), max(x[2], y[3])),
            min(max(x[3], y[2]), max(x[4], y[1]), max(x[5], y[0])),
        )
        median = (seventh, seventh, seventh)
        out[at] = (
            _three_bits(p, median)
            | _three_bits(q, median) << 3
            | _three_bits(r, median) << 6
            | _three_bits(s, median) << 9
        )
