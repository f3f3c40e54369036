"""A few numbers that tell what kind of picture an image is."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..io import LUMA, ImageLoader
from ..utils.base import StatelessTransformer, VectorOutputMixin
from ..utils.pickling import public

# Traits that were stored under another version cannot be compared with these.
TRAITS_VERSION = 1
N_TRAITS = 80

_SIZE = 64
TRAITS_LOADER = ImageLoader(size=_SIZE, intensity="auto", color=True)
_GRID = 8
_N_SCALES = 3
_N_SHADES = 9
_NOISE = np.float32(0.004)  # Detail weaker than one grey level in 255 counts as none.
_TO_OPPONENTS = np.array([LUMA, [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# Each cell's ring, from 0 in the centre to 3 at the border.
_RINGS = np.maximum.outer(*[np.abs(np.arange(_GRID) - 3.5).astype(int)] * 2).ravel()
_RING_MEANS = (np.eye(4)[_RINGS] / np.bincount(_RINGS)).astype(np.float32)


@public
class ImageTraits(VectorOutputMixin, StatelessTransformer):
    """Describe the kind of each picture by its brightness, colour, texture and rough layout.

    A retriever's vectors cannot show that an image is foreign, because its encoder drops whatever
    it has not seen. Traits are not learnt, so they can. They stay the same when an image is
    mirrored or turned by a right angle. :class:`Typicality` judges them.

    Parameters
    ----------
    window : (float, float), default=None
        A level and a width through which CT is seen, as in :class:`~sklearn_medcbir.ImageLoader`.

    Examples
    --------
    >>> from sklearn_medcbir.audit import ImageTraits
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> ImageTraits().transform(make_phantoms().images[:3]).shape
    (3, 80)
    """

    _n_features_out = N_TRAITS

    def __init__(self, *, window: tuple[float, float] | None = None) -> None:
        self.window = window

    def transform(self, X: Any) -> np.ndarray:
        """Turn whatever :class:`ImageLoader` takes into float32 vectors of shape ``(n, 80)``."""
        loader = clone(TRAITS_LOADER).set_params(window=self.window)
        return traits_of(np.asarray(loader.transform(X)))


def traits_of(images: np.ndarray) -> np.ndarray:
    """The traits of a stack of images from ``TRAITS_LOADER``."""
    channels = _TO_OPPONENTS @ images.reshape(len(images), -1, 3).swapaxes(1, 2)
    grey, *colors = channels.reshape(-1, 3, _SIZE, _SIZE).swapaxes(0, 1)
    traits = [*_brightness(grey), *_texture(grey), *_tissues(grey)]
    for color in colors:
        cells = _cells(color)
        detail = np.log(_cells(_details(color)[0]) + _NOISE)
        traits += [8 * cells.mean(axis=1), 8 * cells.std(axis=1), detail.mean(axis=1)]
    return np.column_stack(traits).astype(np.float32)


# Each trait is scaled so that 1 is a plain difference, such as a quarter of the grey scale.
def _brightness(grey: np.ndarray) -> list[np.ndarray]:
    values = np.sort(grey.reshape(len(grey), -1), axis=1)
    cells = _cells(grey)
    rings = cells @ _RING_MEANS
    spreads = np.sqrt(np.square(cells - rings[:, _RINGS]) @ _RING_MEANS)
    return [4 * values[:, (_SHARES * _SIZE**2).astype(int)], 4 * rings, 4 * spreads]


def _texture(grey: np.ndarray) -> list[np.ndarray]:
    traits, finer = [], None
    for _ in range(_N_SCALES):
        slope, along_axes, bend = _details(grey)
        edges, lines = _cells(slope) + _NOISE, _cells(np.abs(bend)) + _NOISE
        energy = np.log(edges)
        traits += [energy @ _RING_MEANS, energy.std(axis=1), energy.max(axis=1)]
        # How thin the details are, whether they are dark or bright, and how they lie.
        ratios = [np.log(lines / edges), _cells(bend) / lines, _cells(along_axes) / edges]
        if finer is not None:
            ratios.append(energy - finer)
        for ratio in ratios:
            traits += [4 * ratio.mean(axis=1), 4 * ratio.std(axis=1)]
        traits.append(4 * np.abs(_cells(along_axes).mean(axis=1) / edges.mean(axis=1)))
        grey, finer = _halve(grey), energy
    return traits


def _tissues(grey: np.ndarray) -> list[np.ndarray]:
    """How much of the picture has each shade, and how rough it is there."""
    slope = _details(grey)[0].reshape(len(grey), -1)
    roughness = np.log(slope + _NOISE)
    places = grey.reshape(len(grey), -1) * (_N_SHADES - 1)
    shares, rough = [], []
    for shade in range(_N_SHADES):
        near = np.maximum(1 - np.abs(places - shade), 0)
        area = near.sum(axis=1)
        shares.append(6 * np.sqrt(area / _SIZE**2))
        # A shade that hardly occurs is drawn to a middling roughness, as if by 40 more pixels.
        rough.append((np.einsum("ij,ij->i", near, roughness) - 2 * 40) / (area + 40))
    return shares + rough


def _details(images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each pixel: the slope, how much of it lies along one axis alone, and the Laplacian."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge")
    above, below = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]
    left, right = padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    down, across = np.abs(below - above), np.abs(right - left)
    return down + across, np.abs(down - across), 4 * images - above - below - left - right


def _halve(images: np.ndarray) -> np.ndarray:
    rows = images[:, ::2] + images[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]) / 4


def _cells(maps: np.ndarray) -> np.ndarray:
    """The mean of each map in each cell of the grid, as a row."""
    while maps.shape[1] > _GRID:
        maps = _halve(maps)
    return maps.reshape(len(maps), -1)
