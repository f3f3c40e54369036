"""Sliding a template over every place of every map, and choosing the weight of its surroundings."""

import numpy as np

from ._fourier import correlate, filter_spectra
from ._maps import MAP_SIDE
from ._template import Template, nearness, position_cost

# The shares that the surroundings can get. The last one only serves to choose among the others.
SHARES = np.array([0.1, 0.35, 0.6, 0.75], np.float32)
PEAK = np.dtype(
    [
        ("score", np.float32),
        ("inside", np.float32),
        ("centre", np.float32, 2),
        ("size", np.float32, 2),
    ]
)

_SCALES = np.array([0.74, 1, 1.35], np.float32)
# A small pattern finds a likeness by chance more easily, so a score grows with this power of scale.
_CHANCE = 0.3
_N_WITNESSES = 10


class Slider:
    """Finds a template's best place in maps, for several shares of the surroundings."""

    def __init__(self, template: Template, shares: np.ndarray = SHARES) -> None:
        self._shares = shares
        filters = np.stack(
            [template.filters(scale) * min(scale, 1) ** _CHANCE for scale in _SCALES], axis=1
        )
        self._spectra = filter_spectra(np.concatenate(filters))
        self._grid = template.grid()
        self._sizes = np.outer(_SCALES, template.size)
        self._cost = position_cost(self._grid, template.centre)

    def peaks(self, features: np.ndarray) -> np.ndarray:
        """The ``PEAK`` of each map under each share, and last that of the surroundings alone."""
        inside, around = np.split(correlate(self._spectra, features), 2, axis=1)
        gain = around - self._cost - inside
        scores = [*(inside + share * gain for share in self._shares), around]
        return np.stack([self._peak(score, inside) for score in scores], axis=1)

    def _peak(self, scores: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """The top of each map's scores, of shape (n, scales, side, side), between the cells."""
        frames = np.arange(len(scores))
        best = scores.reshape(len(scores), -1).argmax(axis=1)
        scale, row, col = np.unravel_index(best, scores.shape[1:])
        top = scores[frames, scale, row, col]
        # A parabola through the top and its two neighbours, down and across.
        rows = (row + np.array([[[-1], [0]], [[1], [0]]])).clip(0, MAP_SIDE - 1)
        cols = (col + np.array([[[0], [-1]], [[0], [1]]])).clip(0, MAP_SIDE - 1)
        before, after = top - scores[frames, scale, rows, cols]
        step = 0.5 * (before - after) / (before + after).clip(1e-9)
        peaks = np.empty(len(scores), PEAK)
        peaks["score"], peaks["inside"] = top, inside[frames, scale, row, col]
        peaks["centre"] = self._grid[row, col] + step.T / MAP_SIDE
        peaks["size"] = self._sizes[scale]
        return peaks


def choose_share(peaks: np.ndarray, centre: np.ndarray) -> int:
    """Say which of ``SHARES`` suits a query, from the peaks of all frames that were searched.

    Surroundings help where two things hold. They recur in one part of the frame, as anatomy does
    and scattered cells do not. And the places that they point to look like the box, as they do
    for an organ and not for a lesion that could lie anywhere.
    """
    n_witnesses = min(_N_WITNESSES, 1 + len(peaks) // _N_WITNESSES)
    order = np.argsort(-peaks["score"], axis=0, kind="stable")[:n_witnesses]
    by_box, *_, by_both, by_surroundings = np.take_along_axis(peaks, order, axis=0).T
    recur = nearness(by_surroundings["centre"], centre).mean()
    predict = by_both["inside"].mean() / max(by_box["inside"].mean(), 1e-6)
    trust = np.interp(recur, (0.35, 0.6), (0, 1)) * np.interp(predict, (0.57, 0.77), (0, 1))
    return round(2 * float(trust))
