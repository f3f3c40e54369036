"""Operations on pixel values that the formats share."""

import numpy as np

LUMA = (0.299, 0.587, 0.114)
_BAND_PIXELS = 1 << 16  # Colour becomes grey a band at a time, which stays in the cache.


def fill_padding(pixels: np.ndarray, padding: np.ndarray) -> np.ndarray:
    """Give the pixels marked as padding the lowest real value, in place."""
    if padding.any() and not padding.all():
        np.copyto(pixels, pixels.flat[padding.argmin()], where=padding)
        np.copyto(pixels, pixels.min(), where=padding)
    return pixels


def fill_below(pixels: np.ndarray, lowest: int) -> np.ndarray:
    """Treat the values below ``lowest`` as padding, in place."""
    if pixels.min() >= lowest:
        return pixels
    if pixels.dtype.kind == "f":
        return fill_padding(pixels, pixels < lowest)
    # Counted upwards from ``lowest`` without a sign, padding wraps round to the top.
    pixels -= lowest
    above = int(pixels.view(f"u{pixels.itemsize}").min())
    pixels += lowest
    if lowest + above > np.iinfo(pixels.dtype).max:
        return pixels
    return np.maximum(pixels, np.full(pixels.shape[-1], lowest + above, pixels.dtype), out=pixels)


def finish_values(pixels: np.ndarray) -> np.ndarray:
    """Decoded values in the machine's byte order, with NaN and infinity treated as padding."""
    pixels = np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W"])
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
    """Give the luma of a colour frame as float32, or a grey frame as it is.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.io import to_grey
    >>> to_grey(np.full((1, 2, 3), 80)).tolist()
    [[80.0, 80.0]]
    """
    if pixels.ndim == 2:
        return pixels
    grey = np.empty(pixels.shape[:2], np.float32)
    step = max(1, _BAND_PIXELS // pixels.shape[1])
    for top in range(0, len(pixels), step):
        grey[top : top + step] = _luma(pixels[top : top + step])
    return grey


def _luma(pixels: np.ndarray) -> np.ndarray:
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
