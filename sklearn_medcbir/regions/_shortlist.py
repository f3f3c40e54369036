"""A rough score for every frame, from its summary, by which a search chooses the maps to read."""

import numpy as np

from ..utils.jit import kernel
from ..utils.parallel import run_in_threads
from ._background import Background
from ._maps import N_CHANNELS, OUTSIDE, SUMMARY_SIDE
from ._template import Template, position_cost

_CELLS = SUMMARY_SIDE**2
# A filter is cut down to its strongest cells, and to its strongest mixtures of channels.
_N_TAPS, _RANK = 40, 6


def rough_scores(
    summaries: np.ndarray,
    rows: np.ndarray,
    template: Template,
    background: Background,
    share: float,
    n_jobs: int | None,
) -> np.ndarray:
    """The best score in each of ``rows``, for the box alone and with a share of surroundings."""
    inside, around = template.filters().reshape(2, N_CHANNELS, -1)
    filters = np.stack([inside, (1 - share) * inside + share * around])
    turn = np.linalg.svd(filters[1] @ filters[1].T)[0].T
    filters = (turn @ filters)[:, :_RANK]
    taps = np.argsort(-np.square(filters).sum(axis=1), kind="stable")[:, :_N_TAPS]
    weights = np.take_along_axis(filters, taps[:, None], axis=2).swapaxes(1, 2)
    down, across = np.subtract(np.divmod(taps, 2 * template.radius + 1), template.radius)
    cost = position_cost(template.grid(), template.centre).ravel()
    arguments = (
        np.ascontiguousarray(summaries).reshape(len(summaries), N_CHANNELS, _CELLS),
        background.mean,
        np.ascontiguousarray(turn @ background.matrix, np.float32),
        np.float32(background.floor),
        _CELLS + down * SUMMARY_SIDE + across,
        np.ascontiguousarray(weights, np.float32),
        np.outer([0, -share], cost).astype(np.float32),
    )
    scores = np.empty((len(rows), 2), np.float32)

    def work(start: int, stop: int) -> None:
        _score(rows[start:stop], *arguments, scores[start:stop])

    run_in_threads(work, len(rows), n_jobs)
    return scores


@kernel(fastmath=True)
def _score(
    rows: np.ndarray,
    summaries: np.ndarray,
    mean: np.ndarray,
    matrix: np.ndarray,
    floor: float,
    starts: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Make each summary's features as ``Background.features`` does, and slide the filters.

    The rows of a summary lie end to end between two runs of zeros, so that a filter's cell is one
    offset. Past the side of the frame it meets the next row, which only adds a little noise.
    """
    features = np.zeros((_RANK, 3 * _CELLS), np.float32)
    centred = np.empty((N_CHANNELS, _CELLS), np.float32)
    whitened = np.empty((N_CHANNELS, _CELLS), np.float32)
    totals = np.empty(_CELLS, np.float32)
    for at in range(len(rows)):
        summary = summaries[rows[at]]
        for channel in range(N_CHANNELS):
            for cell in range(_CELLS):
                value = summary[channel, cell]
                centred[channel, cell] = (np.float32(value) - mean[channel]) * (value != OUTSIDE)
        for out in range(N_CHANNELS):
            for cell in range(_CELLS):
                total = np.float32(0)
                for channel in range(N_CHANNELS):
                    total += matrix[out, channel] * centred[channel, cell]
                whitened[out, cell] = total
        for cell in range(_CELLS):
            total = floor
            for channel in range(N_CHANNELS):
                total += whitened[channel, cell] * whitened[channel, cell]
            totals[cell] = np.float32(1) / np.sqrt(total)
        for channel in range(_RANK):
            for cell in range(_CELLS):
                features[channel, _CELLS + cell] = whitened[channel, cell] * totals[cell]
        for which in range(len(weights)):
            for cell in range(_CELLS):
                totals[cell] = priors[which, cell]
            for tap in range(weights.shape[1]):
                w0, w1, w2, w3, w4, w5 = weights[which, tap]
                if w0 == 0:  # A small box has few cells.
                    break
                start = np.uint64(starts[which, tap])
                for cell in range(_CELLS):
                    i = start + np.uint64(cell)
                    totals[cell] += (
                        (w0 * features[0, i] + w1 * features[1, i])
                        + (w2 * features[2, i] + w3 * features[3, i])
                        + (w4 * features[4, i] + w5 * features[5, i])
                    )
            best = totals[0]
            for cell in range(_CELLS):
                best = max(best, totals[cell])
            scores[at, which] = best
