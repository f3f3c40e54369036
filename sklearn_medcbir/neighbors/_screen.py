"""Half a byte for each value of a gallery, by which a lone query dismisses most rows unread.

One query is bound by the speed of memory. Each row is kept a second time, rounded to 16 levels a
column, with the length of its rounding error. The distance to the rounded row, minus that length,
cannot be more than the true distance. So only rows where it is small need an exact comparison.
"""

from dataclasses import dataclass

import numpy as np

from ..utils.parallel import run_in_threads
from ..utils.pickling import public

# A smaller gallery stays in the processor's cache, where the plain scan is as quick.
_FEWEST_VALUES = 2**23
BYTES_AT_ONCE = 32  # A row of levels is padded to a multiple of this.
_SAMPLE = 4096
# For a normal distribution, 16 levels err least when they reach this many deviations each way.
_REACH = 2.5
_TOP_LEVEL = 15
# Room for the rounding of float32 sums.
_SLACK = 1e-3


@public
@dataclass(frozen=True, eq=False)
class Screen:
    """A rounded copy of a gallery. :func:`make_screen` makes it, and :func:`top_k` takes it."""

    centre: np.ndarray  # (d,)
    steps: np.ndarray  # (d,): a value is about centre + steps * (level - 7.5)
    levels: np.ndarray  # (n, about d / 2), uint8: a padded row's second half is in the high bits
    lengths: np.ndarray  # (n,): the squared length of each rounded row, from the centre
    errors: np.ndarray  # (n,): the distance of each row from its rounded form

    def least_distances(self, query: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """For each row, a number that its Euclidean distance from the query is not under."""
        from ._screen_kernels import bound_rows

        offset = query.astype(np.float64) - self.centre
        weights = np.zeros(2 * self.levels.shape[1])
        weights[: len(offset)] = offset * self.steps
        # The weights become 16-bit integers, whose sum over a row must fit in 32 bits.
        unit = abs(weights).max() / min(2**15 - 1, 2**31 // (16 * len(weights))) or 1.0
        whole = np.rint(weights / unit).astype(np.int16)
        rounding = _TOP_LEVEL * abs(weights - unit * whole).sum()
        middle = _TOP_LEVEL * unit * whole.sum(dtype=np.int64)
        base = (1 - _SLACK) * (offset @ offset) + middle - rounding
        least = np.empty(len(self.levels), np.float32)

        def work(start: int, stop: int) -> None:
            arrays = (
                array[start:stop] for array in (self.levels, self.lengths, self.errors, least)
            )
            bound_rows(whole, 2 * unit, base, *arrays)

        run_in_threads(work, len(least), n_jobs)
        return least


def make_screen(gallery: np.ndarray, metric: str, n_jobs: int | None = None) -> Screen | None:
    """Round a gallery, so that :func:`top_k` can answer single queries several times faster.

    The answers stay exact. The screen takes about a seventh of the gallery's memory, and making
    it takes as long as a few searches.

    Parameters
    ----------
    gallery : ndarray of shape (n, d)
        As ``prepare`` returns it. It must not change while the screen is in use.
    metric : str
    n_jobs : int, default=None

    Returns
    -------
    Screen or None
        None where it would not help: for a small gallery, and for metrics other than ``"l2"``
        and ``"cosine"``.

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import make_screen, prepare
    >>> print(make_screen(prepare([[1, 3]], "l2"), "l2"))
    None
    """
    n_rows, n_columns = gallery.shape
    if metric not in ("l2", "cosine") or gallery.size < _FEWEST_VALUES or n_columns < BYTES_AT_ONCE:
        return None
    from ._screen_kernels import round_rows

    sample = gallery[:: max(1, n_rows // _SAMPLE)].astype(np.float64)
    centre = sample.mean(axis=0).astype(np.float32)
    steps = np.maximum(sample.std(axis=0) * 2 * _REACH / _TOP_LEVEL, 1e-30).astype(np.float32)
    levels = np.empty((n_rows, -(-n_columns // (2 * BYTES_AT_ONCE)) * BYTES_AT_ONCE), np.uint8)
    lengths, errors = np.empty((2, n_rows), np.float32)

    def work(start: int, stop: int) -> None:
        arrays = (array[start:stop] for array in (gallery, levels, lengths, errors))
        round_rows(centre, steps, *arrays)

    run_in_threads(work, n_rows, n_jobs)
    errors += _SLACK * (errors + np.sqrt(lengths))
    return Screen(centre, steps, levels, lengths * np.float32(1 - _SLACK), errors)
