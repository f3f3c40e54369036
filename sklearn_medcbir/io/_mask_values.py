"""Telling a mask from a scan by its values, and what a mask marks."""

import numpy as np

from ._read import read_details, read_pictures
from ._region import Region
from ._types import Frame, PathLike

_FRAMES_SAMPLED = 9
_LARGEST_SAMPLE = 2048  # Rows and columns.
_FEW_VALUES, _MOST_LABELS = 4, 64
_RINGING = 40  # The grey levels by which JPEG blurs the edge between black and white.


def looks_like_mask(path: PathLike) -> bool:
    """Tell whether a file's header or values show it to be a mask or a label volume.

    A mask has a few values, which fill whole areas. A blank file passes for an empty mask. The
    file's name does not count. At most nine frames are decoded, and only one of most scans.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import looks_like_mask
    >>> looks_like_mask(get_path("ct"))
    False
    """
    details = read_details(path)
    if details[0].label_map:
        return True
    spread = np.linspace(0, len(details) - 1, _FRAMES_SAMPLED + 2)[1:-1].round().astype(int)
    middle_first = sorted(set(spread), key=lambda frame: abs(2 * frame - len(details)))
    samples = [_middle(Frame(path, frame), details[frame].shape) for frame in middle_first]
    return all(_has_mask_values(picture.pixels) for picture in read_pictures(samples))


def _middle(frame: Frame, shape: tuple[int, int]) -> Frame | Region:
    if max(shape) <= _LARGEST_SAMPLE:
        return frame
    margins = np.maximum(0, np.subtract(shape, _LARGEST_SAMPLE) // 2)
    return Region(frame, [*margins, *(shape - margins)])


def _has_mask_values(pixels: np.ndarray) -> bool:
    if _is_blurred_mask(pixels):
        return True
    labels = pixels if pixels.ndim == 2 else pixels @ np.array([1 << 32, 1 << 16, 1])
    values, counts = np.unique(labels, return_counts=True)
    if not _FEW_VALUES < len(values) <= _MOST_LABELS:
        return len(values) <= _FEW_VALUES
    marked = labels[:, 1:] != values[counts.argmax()]
    repeated = marked & (labels[:, 1:] == labels[:, :-1])
    return bool(repeated.sum() > 0.7 * marked.sum())


def _is_blurred_mask(pixels: np.ndarray) -> bool:
    """Whether a picture is black and white but for its edges, as a mask saved as JPEG is."""
    if pixels.dtype != np.uint8:
        return False
    white, grey = pixels >= 255 - _RINGING, (pixels > _RINGING) & (pixels < 255 - _RINGING)
    return bool(grey.sum() < 0.1 * white.sum() and grey.mean() < 0.02)


def marked_in(mask: np.ndarray) -> np.ndarray:
    """Where a mask is not zero, without the faint specks that JPEG leaves around its edges."""
    # White comes in several shades only after lossy compression, and never among labels.
    lossy = _is_blurred_mask(mask) and len(np.unique(mask[mask >= 255 - _RINGING])) > _FEW_VALUES
    marked = mask > 127 if lossy else mask != 0
    return np.asarray(np.atleast_3d(marked).any(axis=2))
