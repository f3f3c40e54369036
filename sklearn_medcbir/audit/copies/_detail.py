"""How well the detail of two aligned pictures agrees, whatever their tones."""

from typing import NamedTuple

import numpy as np

from ._kernels import blur


class Measure(NamedTuple):
    """A way to sum up the correlations in all tiles. Amplitudes are shares of the grey scale."""

    blurs: tuple[float, float]  # Detail is the difference of these two, in pixels.
    tile: int  # The side of a tile. Tiles overlap by half.
    faint: float  # A tile counts little if either picture has less detail there.
    share: float  # The result is the correlation that this share of the tiles falls short of.
    noise: float = 0.0  # Differences that are small beside this do not count.


class Overlay:
    """Two aligned pictures, of which one is brought to the tones of the other.

    That is the one whose shades better foretell the other's, such as CT beside its windowed export.
    """

    def __init__(self, first: np.ndarray, second: np.ndarray, where: np.ndarray) -> None:
        one, other, some = (array[::2, ::2] for array in (first, second, where))
        if _unexplained(one, other, some) > _unexplained(other, one, some):
            first, second = second, first
        self._source, self._target, self.where = first, second, where
        self._retoned = _retoned(first, second, where)

    def leave_out_writing(self) -> None:
        """Narrow ``where`` to the pixels that are not near a gross difference."""
        near_writing = blur(np.abs(self._retoned - self._target) > 0.2, 1.0) > 0.02
        self.where = self.where & ~near_writing
        if near_writing.any() and self.where.any():
            retoned = _retoned(self._source, self._target, self.where)
            self._retoned = np.where(near_writing, self._target, retoned)

    def correlation(self, measure: Measure) -> tuple[float, float]:
        """The correlation by this measure, and the number of tiles that it rests on."""
        source, retoned, target = (
            self.where * (blur(image, measure.blurs[0]) - blur(image, measure.blurs[1]))
            for image in (self._source, self._retoned, self._target)
        )
        products = source * source, retoned * retoned, target * target, retoned * target
        source, retoned, target, shared = (_tile_means(one, measure.tile) for one in products)
        # Retoning flattens whatever the target does not share, so it must not decide what counts.
        weaker = np.minimum(source, target)
        weights = np.square(weaker / (weaker + measure.faint**2))
        if weights.sum() < 1:
            return 0.0, 0.0
        noise = measure.noise**2
        correlations = (shared + noise) / (np.sqrt(retoned * target) + noise + 1e-12)
        order = np.argsort(correlations)
        passed = weights[order].cumsum()
        at = np.searchsorted(passed, measure.share * passed[-1])
        return min(float(correlations[order[at]]), 1.0), float(passed[-1])


def _unexplained(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> float:
    errors = (_retoned(source, target, where) - target)[where]
    return float(np.square(errors).mean() / (target[where].var() + 1e-9))


def _retoned(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The source with each shade replaced by the mean of what the target shows in its place."""
    shades = (source * np.float32(4095)).astype(np.intp)
    known = shades[where]
    bins = known >> 5
    counts = np.bincount(bins)
    used = counts > 0
    xs, ys = (np.bincount(bins, values)[used] / counts[used] for values in (known, target[where]))
    return np.interp(np.arange(4096), xs, ys).astype(np.float32)[shades]


def _tile_means(image: np.ndarray, tile: int) -> np.ndarray:
    half = tile // 2
    for _ in range(2):
        halves = image[: len(image) // half * half].reshape(-1, half, image.shape[1]).sum(axis=1)
        image = np.ascontiguousarray((halves[1:] + halves[:-1]).T) / tile
    return image.ravel()
