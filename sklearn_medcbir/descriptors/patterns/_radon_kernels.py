"""The two code rules of the local Radon pattern, as loops without branches."""

from typing import Any

import numpy as np

from ...utils.jit import kernel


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


# The built-in min and max also handle NaN, which costs floats several instructions.
@kernel(inline=True)
def _min(a: Any, b: Any) -> Any:
    return a if a < b else b


@kernel(inline=True)
def _max(a: Any, b: Any) -> Any:
    return a if a > b else b


@kernel(inline=True)
def _order(a: Any, b: Any) -> Any:
    return _min(a, b), _max(a, b)


@kernel(inline=True)
def _sort_eight(values: Any) -> Any:
    a, b, c, d, e, f, g, h = values
    (a, c), (b, d), (e, g), (f, h) = _order(a, c), _order(b, d), _order(e, g), _order(f, h)
    (a, e), (b, f), (c, g), (d, h) = _order(a, e), _order(b, f), _order(c, g), _order(d, h)
    (a, b), (c, d), (e, f), (g, h) = _order(a, b), _order(c, d), _order(e, f), _order(g, h)
    (c, e), (d, f) = _order(c, e), _order(d, f)
    (b, e), (d, g) = _order(b, e), _order(d, g)
    (b, c), (d, e), (f, g) = _order(b, c), _order(d, e), _order(f, g)
    return a, b, c, d, e, f, g, h


@kernel(inline=True)
def _sorted_short_sums(above: np.ndarray, level: np.ndarray, below: np.ndarray, at: int) -> Any:
    """Each adds one of b and h to one of d and f, so ordering those pairs nearly sorts them."""
    same = level.dtype.type
    (b, h), (d, f) = _order(above[at + 1], below[at + 1]), _order(level[at], level[at + 2])
    second, third = _order(same(b + f), same(h + d))
    return same(b + d), second, third, same(h + f)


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
        long = _sort_eight((p[0], p[1], p[2], q[1], r[0], r[1], r[2], s[1]))
        short = _sorted_short_sums(values, level, below, at)
        # With twelve values, ">= median" is the same as ">= the 7th smallest". That is the least
        # maximum over the five ways to take seven values from the starts of the two sorted lists.
        seventh = _min(_max(long[2], short[3]), _max(long[3], short[2]))
        seventh = _min(seventh, _min(_max(long[4], short[1]), _max(long[5], short[0])))
        seventh = _min(seventh, long[6])
        median = (seventh, seventh, seventh)
        out[at] = (
            _three_bits(p, median)
            | _three_bits(q, median) << 3
            | _three_bits(r, median) << 6
            | _three_bits(s, median) << 9
        )
