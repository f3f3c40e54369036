"""Checks of parameters and input, with errors that say what came and what to do."""

import math
import os
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

Images = Sequence[np.ndarray] | np.ndarray

_MOST_CHANNELS = 4
_BLOCK = 2**18  # Values checked at once, so that the check needs no large array of its own.


def _refuse(name: str, value: object, expected: str) -> ValueError:
    return ValueError(f"Got {name}={value!r}. Set {name} to {expected}.")


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> None:
    """Refuse anything but a whole number from ``minimum`` to ``maximum``."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and minimum <= value <= maximum):
        bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise _refuse(name, value, f"an integer {bounds}")


def check_number(
    name: str, value: Any, minimum: float = 0, maximum: float = math.inf, *, strict: bool = False
) -> None:
    """Refuse anything but a finite number in the range; ``strict`` refuses ``minimum`` too."""
    finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (finite and minimum <= value <= maximum) or (strict and value == minimum):
        lower = f"above {minimum}" if strict else f"of at least {minimum}"
        upper = "" if maximum == math.inf else f" and at most {maximum}"
        raise _refuse(name, value, f"a number {lower}{upper}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse anything but one of ``choices``."""
    if np.ndim(value) != 0 or value not in tuple(choices):
        raise _refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse anything but None or a whole number other than zero."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise _refuse("n_jobs", n_jobs, "None, a number of cores, or -1 for all of them")


def _is_finite(array: Any) -> bool:
    if array.dtype.kind != "f":
        return True
    step = max(1, _BLOCK * len(array) // max(1, array.size))
    return all(np.isfinite(array[at : at + step]).all() for at in range(0, len(array), step))


def check_values(array: np.ndarray, who: object, what: str) -> None:
    """Refuse an array that holds anything but finite real numbers."""
    name = type(who).__name__
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} got {array.dtype} values in {what}. Pass real numbers.")
    if not _is_finite(array):
        raise ValueError(
            f"{name} got NaN or infinity in {what}. "
            "Replace those values first, for example with numpy.nan_to_num."
        )


def is_one_color_image(X: Any) -> bool:
    """Whether an array is far likelier one image with channels than a stack of very narrow ones."""
    is_stack = isinstance(X, np.ndarray) and X.ndim == 3 and X.dtype.kind in "biuf"
    return is_stack and X.shape[2] <= _MOST_CHANNELS < min(X.shape[:2])


def refuse_one_color_image(X: Any, name: str) -> None:
    """Refuse an image whose rows would pass for images."""
    if is_one_color_image(X):
        raise ValueError(
            f"{name} got an array of shape {X.shape}, which looks like one colour image. To pass "
            "one image, wrap it in a list: [image]. Pass so narrow a stack as list(images)."
        )


def _refuse_masks(arrays: Iterable[Any], name: str) -> None:
    if any(map(np.ma.is_masked, arrays)):
        raise ValueError(
            f"{name} got a masked array, but cannot leave pixels out. Fill them in with "
            "image.filled(value), or put ImageLoader() before it, which treats them as padding."
        )


def as_images(X: Any, who: object) -> Images:
    """Return ``X`` as one array or as a list of arrays, without looking at any pixel."""
    from scipy.sparse import issparse  # Slow to import, and reading headers needs none of it.

    name = type(who).__name__
    if issparse(X) or isinstance(X, str | os.PathLike) or not np.iterable(X):
        raise ValueError(
            f"{name} got a {type(X).__name__}. Pass a list or a dense array of images."
        )
    stacked = isinstance(X, np.ndarray) and X.dtype.kind in "biufc"
    given = [X] if stacked else list(X)
    refuse_one_color_image(X, name)
    _refuse_masks(given, name)
    images = np.asarray(X) if stacked else [np.asarray(image) for image in given]
    if len(images) == 0:
        raise ValueError(f"{name} got no images. Pass at least one.")
    return images


def check_images(
    X: Any, who: object, *, min_side: int = 1, color: bool = False, same_size: bool = False
) -> Images:
    """Return the images in ``X``, in their own dtype, as an array or a list of arrays.

    ``color=True`` also admits images of shape ``(rows, cols, 3)``.
    """
    name, images = type(who).__name__, as_images(X, who)
    expected = "(n, rows, cols)" + (" or (n, rows, cols, 3)" if color else "")
    stacked = isinstance(images, np.ndarray)
    for at, image in enumerate(images):
        if image.dtype.kind in "OSU":
            raise ValueError(
                f"{name} got {image.tolist()!r:.80} at {at}, not pixels. "
                "Put ImageLoader() before it to read files."
            )
        if image.ndim != 2 and not (color and image.shape[2:] == (3,)):
            remedy = (
                "To pass one image, wrap it in a list: [image]."
                if image.ndim < 2
                else "ImageLoader() before it turns colour into grey."
            )
            raise ValueError(
                f"{name} got an item of shape {image.shape} at {at}, but takes images of shape "
                f"{expected}. {remedy}"
            )
        if min(image.shape[:2]) < min_side:
            raise ValueError(
                f"{name} got an image of shape {image.shape} at {at}, but with these parameters "
                f"it needs {min_side} pixels a side. Enlarge it with ImageLoader(size=...)."
            )
        if same_size and image.shape != images[0].shape:
            raise ValueError(
                f"{name} got images of different sizes: {images[0].shape} at 0, "
                f"{image.shape} at {at}. Put ImageLoader(size=...) before it."
            )
        # What holds for the first image of a stack holds for all, unless one has a bad value.
        if stacked and at == 0 and image.dtype.kind != "c" and _is_finite(images):
            break
        check_values(image, who, f"image {at}")
    return images


def check_unit_range(image: np.ndarray, who: object, at: int) -> None:
    """Refuse an image that is not on the scale from 0 to 1."""
    low, high = image.min(), image.max()
    if low < -1e-3 or high > 1 + 1e-3:
        raise ValueError(
            f"{type(who).__name__} got values from {low:g} to {high:g} in image {at}, but takes "
            "0 to 1. Put ImageLoader(intensity='auto') before it."
        )


def check_stack(X: Any, who: object, axes: Sequence[str], source: str) -> np.ndarray:
    """Return ``X`` as float32 with the named ``axes``; ``source`` is the step that gives that."""
    name = type(who).__name__
    _refuse_masks(X if isinstance(X, list | tuple) else [X], name)
    array = np.asarray(X)
    if array.shape[:1] == (0,):
        raise ValueError(f"{name} got no images. Pass at least one.")
    if array.ndim != len(axes) or array.size == 0:
        raise ValueError(
            f"{name} got an array of shape {array.shape}, but takes ({', '.join(axes)}). "
            f"Put {source} before it."
        )
    check_values(array, who, "its input")
    return array.astype(np.float32, copy=False)


def check_maps(X: Any, who: object) -> np.ndarray:
    """Return scattering maps as a float32 array of four dimensions."""
    return check_stack(X, who, ("n", "paths", "h", "w"), "ScatteringTransformer")


def check_width(array: np.ndarray, who: object, fitted: int) -> None:
    """Refuse vectors of another length than those that ``who`` was fitted on."""
    if array.shape[-1] != fitted:
        name = type(who).__name__
        raise ValueError(
            f"X has {array.shape[-1]} features, but {name} is expecting {fitted} features as "
            "input. Describe images at the size and with the parameters used for fit, or fit again."
        )
