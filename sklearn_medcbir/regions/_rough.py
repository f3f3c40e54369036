"""A rough and quick score for many frames, by which a search chooses where to look in full."""

import numpy as np

from ..utils.jit import kernel
from ._background import Background
from ._maps import N_CHANNELS, OUTSIDE
from ._template import Template, position_cost

# A filter is cut down to its strongest cells, and to its strongest mixtures of channels.
_N_TAPS, _RANK = 24, 4
_SHARE = 0.6


class RoughScorer:
    """Scores summaries or maps for a template's box alone, and for the box with surroundings."""

    def __init__(self, template: Template, background: Background) -> None:
        inside, around = template.filters().reshape(2, N_CHANNELS, -1)
        filters = np.stack([inside, (1 - _SHARE) * inside + _SHARE * around])
        turn = np.linalg.svd(filters[1] @ filters[1].T)[0].T
        filters = (turn @ filters)[:, :_RANK]
        taps = np.argsort(-np.square(filters).sum(axis=1), kind="stable")[:, :_N_TAPS]
        weights = np.take_along_axis(filters, taps[:, None], axis=2).swapaxes(1, 2)
        down, across = np.subtract(np.divmod(taps, 2 * template.radius + 1), template.radius)
        cost = position_cost(template.grid(), template.centre).ravel()
        self._arguments = (
            background.mean,
            np.ascontiguousarray(turn @ background.matrix, np.float32),
            np.float32(background.floor),
            (len(cost) + down * template.side + across).astype(np.uint64),
            np.ascontiguousarray(weights, np.float32),
            (1 - np.outer([0, _SHARE], cost)).astype(np.float32),
        )

    def scores(self, cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The two best scores, plus 1, in some rows of bytes of shape (n, channels, side, side)."""
        flat = np.ascontiguousarray(cells).reshape(len(cells), N_CHANNELS, -1)
        flat.flags.writeable = False  # Numba would compile again for input that is read-only.
        scores = np.empty((len(rows), 2), np.float32)
        _score(flat, rows, *self._arguments, scores.view(np.int32))
        return scores


@kernel(fastmath=True)
def _score(
    cells: np.ndarray,
    rows: np.ndarray,
    mean: np.ndarray,
    matrix: np.ndarray,
    floor: np.float32,
    starts: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Make each frame's features as ``Background.features`` does, and slide the filters.

    The lines of a grid lie end to end between two runs of zeros, so that a filter's cell is one
    offset. Past the side of the grid it meets the next line, which only adds a little noise.
    """
    n_cells = cells.shape[2]
    features = np.zeros((_RANK, 3 * n_cells), np.float32)
    centred = np.empty((N_CHANNELS, n_cells), np.float32)
    whitened = np.empty((N_CHANNELS, n_cells), np.float32)
    totals = np.empty(n_cells, np.float32)
    # Positive floats sort as their bits do, and only a maximum of integers is vectorised.
    bits = totals.view(np.int32)
    for at in range(len(rows)):
        frame = cells[rows[at]]
        for channel in range(N_CHANNELS):
            centre = mean[channel]
            for cell in range(n_cells):
                value = np.float32(frame[channel, cell])
                centred[channel, cell] = value - centre if value != OUTSIDE else np.float32(0)
        for out in range(N_CHANNELS):
            for cell in range(n_cells):
                total = np.float32(0)
                for channel in range(N_CHANNELS):
                    total += matrix[out, channel] * centred[channel, cell]
                whitened[out, cell] = total
        for cell in range(n_cells):
            total = floor
            for channel in range(N_CHANNELS):
                total += whitened[channel, cell] * whitened[channel, cell]
            totals[cell] = np.float32(1) / np.sqrt(total)
        for channel in range(_RANK):
            middle = features[channel, n_cells:]
            for cell in range(n_cells):
                middle[cell] = whitened[channel, cell] * totals[cell]
        for which in range(len(weights)):
            for cell in range(n_cells):
                totals[cell] = priors[which, cell]
            for tap in range(weights.shape[1]):
                a, b, c, d = weights[which, tap]
                if a == 0 and b == 0:  # A small box has few cells.
                    break
                start = starts[which, tap]
                for cell in range(n_cells):
                    i = start + np.uint64(cell)  # Unsigned, so that Numba tests for no wrap.
                    first = a * features[0, i] + b * features[1, i]
                    totals[cell] += first + c * features[2, i] + d * features[3, i]
            best = np.int32(0)
            for cell in range(n_cells):
                best = max(best, bits[cell])
            scores[at, which] = best
