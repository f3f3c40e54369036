"""From a picture to a map: a grid of cells, each with ten bytes on what lies there.

A frame keeps its proportions and lies in the middle of a square grid. The channels are fixed, so
nothing is fitted and a stored map stays valid however the archive grows.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from ..io import HU_RANGE, LUMA, ImageLoader, Picture, read_pictures

# Stored maps are only comparable with maps of the same version. Raise it with any change here.
MAP_VERSION = 1
MAP_SIDE, SUMMARY_SIDE = 40, 16
# The channels: brightness, its two harmonics, two of colour and five of edges.
KINDS = {
    "brightness": slice(0, 1),
    "tones": slice(1, 3),
    "color": slice(3, 5),
    "edges": slice(5, 10),
}
N_CHANNELS = 10
MAP = np.dtype([("cells", np.uint8, (N_CHANNELS, MAP_SIDE, MAP_SIDE)), ("shape", "<u4", (2,))])
SUMMARY_SHAPE = (N_CHANNELS, SUMMARY_SIDE, SUMMARY_SIDE)
# The bytes from 1 to 255 stand for -1 to 1, and this one for a cell outside the frame.
OUTSIDE = 0
PIXELS_IN_CELL = 4

_LEAST_SHARE = 0.25  # Of a summary's cell, that must lie in the frame.
_POOLING = 0.45  # The deviation of the Gaussian that averages over a cell, in cells.
# Most findings lie in this quarter of the Hounsfield range, so it gets half of the scale on top.
_SOFT_TISSUE = (-200, 300)
_FAINTEST_EDGE = 0.001
_ANGLES = np.arange(8) * np.pi / 4
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1).astype(np.float32)
# The five lowest harmonics say nearly all that the eight directions do.
_HARMONICS = np.array(
    [np.full(8, 0.5**0.5), *(wave(k * _ANGLES) for k in (1, 2) for wave in (np.cos, np.sin))],
    np.float32,
)
_OPPONENTS = np.array([[1, -1, 0], [0.5, 0.5, -1]], np.float32)


def describe_frame(image: Any) -> np.ndarray:
    """Describe every place in an image, so that a box can be looked for in it.

    Parameters
    ----------
    image : path, Frame, Region, Picture or array

    Returns
    -------
    ndarray of shape (), of the dtype ``MAP``
        The field ``"cells"`` holds 40x40 cells, and ``"shape"`` the image's rows and columns.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.regions import describe_frame
    >>> described = describe_frame(get_path("ct"))
    >>> described["cells"].shape, described["shape"].tolist()
    ((10, 40, 40), [128, 128])
    """
    [picture] = read_pictures([image])
    described = np.zeros((), MAP)
    described["shape"] = picture.pixels.shape[:2]
    (top, left), extent = _place_in_grid(described["shape"])
    channels = _channels(_pixels(picture, extent * PIXELS_IN_CELL), extent)
    levels = np.rint(128 + 127 * channels.clip(-1, 1))
    described["cells"][:, top : top + extent[0], left : left + extent[1]] = levels
    return described


def summarize(maps: np.ndarray) -> np.ndarray:
    """Average maps on a grid of 16x16 cells. A search holds these summaries in memory.

    Parameters
    ----------
    maps : ndarray of any shape, of the dtype ``MAP``

    Returns
    -------
    ndarray of shape (..., 10, 16, 16), uint8

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.regions import describe_frame, summarize
    >>> summarize(describe_frame(np.eye(64))).shape
    (10, 16, 16)
    """
    cells, shape = maps["cells"], SUMMARY_SHAPE[1:]
    share = _pool(cells[..., :1, :, :] != OUTSIDE, shape)
    means = np.rint(_pool(cells, shape) / share.clip(_LEAST_SHARE))
    return np.where(share > _LEAST_SHARE, means, OUTSIDE).astype(np.uint8)


def to_places(boxes: Any, shapes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The centres and sizes of boxes in frames of ``shapes``, in sides of the grid."""
    corner, extent = _place_in_grid(shapes)
    start, stop = (corner + ends * extent / shapes for ends in np.split(np.asarray(boxes), 2, -1))
    return (start + stop) / 2 / MAP_SIDE, (stop - start) / MAP_SIDE


def to_boxes(centres: np.ndarray, sizes: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The reverse of ``to_places``. A box is cut to its frame, and keeps at least one pixel."""
    corner, extent = _place_in_grid(shapes)
    start, stop = (
        np.rint(((centres + side * sizes / 2) * MAP_SIDE - corner) * shapes / extent)
        for side in (-1, 1)
    )
    start = start.clip(0, shapes - 1)
    return np.hstack([start, stop.clip(start + 1, shapes)]).astype(np.int64)


def _place_in_grid(shapes: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first row and column, and the number of each, that frames of ``shapes`` take in a map."""
    shapes = np.asarray(shapes, np.int64)
    # Two cells are the fewest that leave a trace in the summary.
    extent = np.rint(MAP_SIDE * shapes / shapes.max(axis=-1, keepdims=True)).clip(2).astype(int)
    return (MAP_SIDE - extent) // 2, extent


def _pixels(picture: Picture, size: np.ndarray) -> np.ndarray:
    loader = ImageLoader(
        size=tuple(size.tolist()), intensity="auto", color=picture.pixels.ndim == 3
    )
    [pixels] = loader.transform([picture])
    if picture.details.unit != "hu":
        return pixels
    low, high = np.interp(_SOFT_TISSUE, HU_RANGE, (0, 1)).tolist()
    return (pixels + (pixels.clip(low, high) - low) / (high - low)) / 2


def _channels(pixels: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """The ten channels of each cell, from about -1 to 1."""
    channels = np.zeros((N_CHANNELS, *extent), np.float32)
    grey = pixels
    if pixels.ndim == 3:
        grey = pixels @ np.array(LUMA, np.float32)
        colors = np.tensordot(_OPPONENTS, _pool(pixels.transpose(2, 0, 1), extent), 1)
        channels[KINDS["color"]] = np.tanh(2 * colors)
    channels[KINDS["brightness"]] = 2 * _pool(grey, extent) - 1
    # Unlike the mean, these tell a grey cell from one that is half black and half white.
    turn = np.float32(2 * np.pi) * grey
    channels[KINDS["tones"]] = _pool(np.stack([np.cos(turn), np.sin(turn)]), extent)
    gradient = np.stack(np.gradient(grey))
    gradient /= np.cbrt(np.square(gradient).sum(axis=0) + np.float32(1e-8))
    along = np.maximum(np.tensordot(_DIRECTIONS, gradient, 1), 0)
    # This is each edge's strength times the cube of a cosine, which favours the nearest direction.
    along *= along * along
    # The fourth root keeps bone and air from drowning the faint edges of soft tissue.
    strength = np.sqrt(np.sqrt(_pool(along, extent) + _FAINTEST_EDGE))
    channels[KINDS["edges"]] = np.tensordot(_HARMONICS, strength, 1)
    channels[KINDS["edges"].start] -= 1.9  # This sum of all directions starts at 1.
    return channels


def _pool(planes: np.ndarray, shape: Any) -> np.ndarray:
    down, across = (
        gaussian_weights(length, int(n_cells), _POOLING)
        for length, n_cells in zip(planes.shape[-2:], shape, strict=True)
    )
    return down @ planes @ across.T


@lru_cache(maxsize=128)
def gaussian_weights(length: int, n_cells: int, deviation: float) -> np.ndarray:
    """The weight of each of ``length`` samples in each cell. ``deviation`` is in cells."""
    offsets = (np.arange(length) + 0.5) * n_cells / length - 0.5 - np.arange(n_cells)[:, None]
    # The tails are cut, since a processor is slow on the tiniest numbers.
    weights = np.exp(-0.5 * np.square(offsets / deviation)) * (np.abs(offsets) < 4 * deviation)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
