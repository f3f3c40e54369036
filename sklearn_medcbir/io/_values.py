"""Operations on pixel values that the formats share."""

from dataclasses import replace

import numpy as np

from ._intensity import HU_RANGE
from ._types import FrameDetails, Picture

LUMA = (0.299, 0.587, 0.114)
_AIR_BELOW = -500


def unit_of(pixels: np.ndarray) -> str:
    """The unit of values that have no header to say it: only CT has air."""
    has_air = pixels.ndim == 2 and pixels.dtype.kind in "if" and pixels.min() < _AIR_BELOW
    return "hu" if has_air else "relative"


def in_unit(picture: Picture, unit: str | None, name: str) -> Picture:
    """A picture in the unit that the user states. ``name`` is what an error calls its values."""
    if unit is None or unit == picture.details.unit:
        return picture
    if unit == "hu":
        low, white = picture.pixels.min(), np.mean(picture.pixels > HU_RANGE[1])
        # Little of a body is that dense, and around dense bone some tissue is below 0.
        if white > (0.05 if low >= 0 else 0.5):
            raise ValueError(
                f"{name} run from {low:g} to {picture.pixels.max():g}, with {white:.0%} above "
                f"{HU_RANGE[1]:g}, so they cannot be Hounsfield units. Subtract the offset that "
                "they were saved with, such as 1024 or 32768, or treat them as relative."
            )
    return Picture(picture.pixels, replace(picture.details, unit=unit))


def picture_without_unit(pixels: np.ndarray, details: FrameDetails) -> Picture:
    """Finish a frame of a format that does not record its unit."""
    pixels = fill_non_finite(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")))
    unit = unit_of(pixels)
    return Picture(pixels, details if unit == details.unit else replace(details, unit=unit))


def fill_padding(pixels: np.ndarray, padding: np.ndarray) -> np.ndarray:
    """Give the pixels marked as padding the lowest real value, in place."""
    if padding.any() and not padding.all():
        np.copyto(pixels, pixels.flat[padding.argmin()], where=padding)
        np.copyto(pixels, pixels.min(), where=padding)
    return pixels


def fill_non_finite(pixels: np.ndarray) -> np.ndarray:
    """Treat NaN and infinity as padding, in place."""
    if pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return pixels
    return fill_padding(pixels, ~finite) if finite.any() else np.zeros_like(pixels)


def rescale(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """``stored * slope + intercept`` in a small dtype that holds it. May overwrite ``stored``."""
    if slope == 1 and intercept == 0:
        return stored
    if stored.dtype.kind in "iu" and slope % 1 == 0 and intercept % 1 == 0:
        for dtype in (np.int16, np.int32):
            if _fits(stored, int(slope), int(intercept), np.iinfo(dtype).max):
                # Whatever wraps round on the way wraps back, because the result fits.
                values: np.ndarray = stored.astype(dtype, copy=False)
                if slope != 1:
                    values *= int(slope)
                values += int(intercept)
                return values
    return stored * np.float64(slope) + intercept


def _fits(stored: np.ndarray, slope: int, intercept: int, limit: int) -> bool:
    """Whether the rescaled values stay within ``limit``. Looks only where the dtype may not."""
    possible = np.iinfo(stored.dtype)
    return max(abs(slope), abs(intercept)) <= limit and all(
        abs(bound * slope + intercept) <= limit or abs(int(actual()) * slope + intercept) <= limit
        for bound, actual in ((possible.min, stored.min), (possible.max, stored.max))
    )


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The luma of a colour frame, or a grey frame as it is."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = (pixels[..., channel].astype(np.float32) for channel in range(3))
    # Written round green, so that equal channels give exactly their value.
    for channel, weight in ((red, LUMA[0]), (blue, LUMA[2])):
        channel -= green
        channel *= weight
    red += blue
    green += red
    return green


def with_channels(pixels: np.ndarray) -> np.ndarray:
    """A frame with a channel axis, so that grey broadcasts to colour."""
    return pixels if pixels.ndim == 3 else pixels[..., None]
