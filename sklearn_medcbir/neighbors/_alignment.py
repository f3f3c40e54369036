"""Laying a run of slices along one stack, at every place, stretch and direction."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# People differ in size by about this much, as logarithms.
_BODY_SIZES = np.linspace(-0.3, 0.3, 7)
_ANY_SIZES = np.log(2) * np.arange(-7, 8) / 3
# A copy may keep every second or third slice, whatever its header says of the spacing.
_SLICE_RATIOS = np.array([1 / 4, 1 / 3, 1 / 2, 1, 2, 3, 4])
_MOST_PENALTY = 1.5
_REVERSED_PENALTY = 1.2
# Placements whose cost is within about this share of the best one's are averaged with it.
_NEAR_TIE = 0.04


@dataclass(frozen=True)
class Probes:
    """The slices of a query that are compared."""

    offsets: np.ndarray  # From the query's first slice, in millimetres or else in slices.
    weights: np.ndarray
    step: float  # The usual gap between the query's slices.
    in_millimetres: bool


def usual_step(positions: np.ndarray) -> float:
    """The median gap between neighbouring slices, or 1 if there is none."""
    return float(np.median(np.diff(positions))) if len(positions) > 1 else 1.0


def along_axis(positions: np.ndarray | None, n_slices: int) -> tuple[np.ndarray, bool]:
    """Each slice's way from the first, and whether that is in millimetres or in slices."""
    if positions is not None and n_slices > 1:
        way = np.abs(positions - positions[0])
        if (np.diff(way) > 0).all():  # Not so for NaN, or for slices out of order.
            return way, True
    return np.arange(n_slices, dtype=np.float64), False


def align(
    distances: np.ndarray, probes: Probes, positions: np.ndarray | None
) -> tuple[float, int, int]:
    """The cost of the best placement, and the first and last slice that it covers.

    ``distances`` has a row for each probe and a column for each slice of the stack. The cost is
    the weighted mean distance of the probes to the slices that they land on, times a penalty for
    an unlikely stretch. So a copy, at a distance of nothing, wins at any stretch.
    """
    way, in_millimetres = along_axis(positions, distances.shape[1])
    step = usual_step(way)
    # Half a slice, unless gaps in the stack would make the grid far longer than the stack.
    cell = max(step / 2, way[-1] / (8 * len(way)))
    stretches, penalties = _stretches(probes, step, measured=in_millimetres)
    landings = stretches[:, None] * (probes.offsets - probes.offsets[-1] / 2) / cell
    shifts = np.rint(landings - landings.min(axis=1, keepdims=True)).astype(np.int64)
    spans = shifts.max(axis=1)

    # The grid is padded, as a query may overhang. A probe off the end costs its mean distance.
    slices = np.interp(np.arange(round(way[-1] / cell) + 1) * cell, way, np.arange(len(way)))
    below = slices.astype(np.int64)
    above, share = np.minimum(below + 1, len(way) - 1), (slices - below).astype(np.float32)
    margin = int(spans.max())
    grid = np.repeat(distances.mean(axis=1, keepdims=True), len(slices) + 2 * margin, axis=1)
    inside = distances[:, below] * (1 - share) + distances[:, above] * share
    grid[:, margin : margin + len(slices)] = inside

    found = []
    for shift, span, penalty, stretch in zip(shifts, spans, penalties, stretches, strict=True):
        starts = np.arange(-span, len(slices))
        windows = sliding_window_view(grid[:, margin - span :], len(starts), axis=1)
        costs = probes.weights @ windows[np.arange(len(shift)), shift] * penalty
        # A thick slice of the query covers several thin ones.
        reach = (abs(stretch) * probes.step - step) / 2
        found.append([costs, starts * cell - reach, (starts + span) * cell + reach])
    costs, firsts, lasts = np.hstack(found)

    best = costs.argmin()
    nearby = np.maximum(abs(firsts - firsts[best]), abs(lasts - lasts[best])) <= max(
        (lasts[best] - firsts[best]) / 2, step
    )
    votes = nearby * np.exp((costs[best] - costs) / (_NEAR_TIE * costs[best] + 1e-30))
    first, last = (int(abs(way - votes @ end / votes.sum()).argmin()) for end in (firsts, lasts))
    return float(costs[best]), min(first, last), max(first, last)


def _stretches(probes: Probes, step: float, *, measured: bool) -> tuple[np.ndarray, np.ndarray]:
    """The factors from the query's offsets to the stack's, and their penalties of at least 1."""
    slice_for_slice = step / probes.step
    if measured and probes.in_millimetres:
        stretches = np.concatenate([np.exp(_BODY_SIZES), slice_for_slice * _SLICE_RATIOS])
        penalties = np.minimum(1 + np.log(stretches) ** 2, _MOST_PENALTY)
        turned = _REVERSED_PENALTY
    else:  # Nothing is known of thickness or direction.
        ratios = np.concatenate([np.exp(_ANY_SIZES), _SLICE_RATIOS])
        stretches, penalties, turned = slice_for_slice * ratios, 1 + np.log(ratios) ** 2 / 10, 1.01
    return np.concatenate([stretches, -stretches]), np.concatenate([penalties, penalties * turned])
