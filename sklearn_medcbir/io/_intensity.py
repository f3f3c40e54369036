"""The scales on which intensities are compared."""

import numpy as np

from ._types import Picture

HU_RANGE = (-1024.0, 1024.0)
_SOFT_TISSUE, _LUNG_AND_TISSUE = (40, 400), (-300, 1400)
_OUTLYING = 0.001
_GROUP = 32


def own_range(pixels: np.ndarray) -> tuple[float, float]:
    """The range of the values without the darkest and brightest thousandth."""
    values = pixels.reshape(-1)
    rank = int(values.size * _OUTLYING)
    low, high = _extreme(values, rank, largest=False), _extreme(values, rank, largest=True)
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def _extreme(values: np.ndarray, rank: int, *, largest: bool) -> float:
    """The value ``rank`` places from one end of the sorted values, without sorting them.

    It lies in one of the ``rank + 1`` groups with the most extreme values.
    """
    if rank == 0:
        return float(values.max() if largest else values.min())
    whole = values.size - values.size % _GROUP
    groups = values[:whole].reshape(_GROUP, -1)
    dtype, sign = np.result_type(values.dtype, np.float32), -1 if largest else 1
    ends = sign * (groups.max(axis=0) if largest else groups.min(axis=0)).astype(dtype)
    bound = np.partition(ends, rank)[rank]
    candidates = np.concatenate([groups[:, ends < bound].ravel(), values[whole:]], dtype=dtype)
    candidates *= sign
    if len(candidates) > rank:
        bound = min(bound, np.partition(candidates, rank)[rank])
    return sign * float(bound)


def display_window(picture: Picture) -> tuple[float, float]:
    """Choose the level and the width at which to show a picture, in its own values.

    CT gets a soft-tissue window, unless that would leave a good part of the body black. 8-bit
    colour stays as it is, because stretching a stain or a photograph would falsify its colours.
    Any other picture gets its own range.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import display_window, read_pictures
    >>> display_window(next(read_pictures([get_path("rgb_color")])))
    (127.5, 255)
    """
    pixels = picture.pixels
    if picture.details.unit == "hu":
        lung = np.count_nonzero((pixels > -900) & (pixels < -500))
        return _LUNG_AND_TISSUE if lung > 0.3 * np.count_nonzero(pixels >= -500) else _SOFT_TISSUE
    if pixels.ndim == 3 and pixels.dtype == np.uint8:
        return 127.5, 255
    low, high = own_range(pixels)
    width = high - low or 1
    return low + width / 2, width


def apply_window(pixels: np.ndarray, level: float, width: float) -> np.ndarray:
    """Turn values into the 8-bit picture that a viewer would export with this window.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.io import apply_window
    >>> apply_window(np.array([-1000, 0, 1000]), level=40, width=400).tolist()
    [0, 102, 255]
    """
    values = pixels.astype(np.float32)
    values -= level - width / 2
    values *= 255 / width
    return np.rint(np.clip(values, 0, 255, out=values), out=values).astype(np.uint8)
