"""The first step of a pipeline: from files or arrays to images of one size and scale."""

import math
from typing import Any

import numpy as np

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.parallel import run_in_threads
from ..utils.pickling import public
from ..utils.validation import check_choice, check_integer, check_n_jobs, check_number
from ._intensity import HU_RANGE, apply_window, own_range
from ._items import as_list, locate
from ._read import read_numbered
from ._resize import resize
from ._types import Picture
from ._values import to_grey


@public
class ImageLoader(ArrayOutputMixin, StatelessTransformer):
    """Read images, and bring them to one size and intensity scale.

    Takes paths, :class:`~sklearn_medcbir.io.Frame` references, arrays,
    :class:`~sklearn_medcbir.io.Region` boxes or :class:`~sklearn_medcbir.io.Picture` records, in
    any mix. It learns nothing.

    Parameters
    ----------
    size : int or (int, int), default=None
        The rows and columns to resize to, with antialiasing. None keeps each image's size.
    intensity : {"stored", "auto", "hu", "relative"}, default="stored"
        ``"stored"`` keeps the values. The others give 0 to 1. ``"hu"`` maps -1024 to 1024
        Hounsfield units, and refuses values that cannot be those. ``"relative"`` maps the image's
        own range, without its darkest and brightest 0.1%, so that gain and bit depth do not
        count. ``"auto"`` picks between these two by each image's unit.
    window : (float, float), default=None
        A level and a width. Images in Hounsfield units become 0 to 255 through this window, and
        are then treated as any 8-bit picture is. Other images are not affected.
    color : bool, default=False
        Give red, green and blue, also for grey images. Otherwise colour becomes luma.
    n_jobs : int, default=None
        The number of threads. -1 uses all cores.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir import ImageLoader
    >>> images = ImageLoader(size=32, intensity="auto").transform([get_path("ct"), get_path("mr")])
    >>> images.shape
    (2, 32, 32)
    """

    def __init__(
        self,
        *,
        size: int | tuple[int, int] | None = None,
        intensity: str = "stored",
        window: tuple[float, float] | None = None,
        color: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.intensity = intensity
        self.window = window
        self.color = color
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        if self.size is not None:
            for side in self.size if _is_pair(self.size) else [self.size]:  # type: ignore[union-attr]
                check_integer("size", side)
        if self.window is not None:
            if not _is_pair(self.window):
                raise ValueError(
                    f"Got window={self.window!r}. Set window to (level, width), such as (40, 400)."
                )
            check_number("the level of window", self.window[0], -math.inf)
            check_number("the width of window", self.window[1], strict=True)
        check_choice("intensity", self.intensity, ("stored", "auto", "hu", "relative"))
        check_choice("color", self.color, (False, True))
        check_n_jobs(self.n_jobs)

    def transform(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Read and convert the images.

        Parameters
        ----------
        X : sequence of paths, Frame, Region, Picture or arrays
            An array is (rows, cols) or (rows, cols, 3). A path must hold a single frame.

        Returns
        -------
        ndarray of shape (n, rows, cols) or (n, rows, cols, 3), float32
            With ``size=None``, a list of the images.
        """
        self._check_parameters()
        images = as_list(X)
        if not images:
            raise ValueError("ImageLoader got no images. Pass at least one.")
        shape = None if self.size is None else tuple(np.broadcast_to(self.size, 2).tolist())
        out: Any = [None] * len(images)
        if shape:
            out = np.empty((len(images), *shape, *[3] * bool(self.color)), np.float32)
        # Shuffled frames of a volume are read in the order in which they are stored.
        jobs = sorted(enumerate(images), key=lambda job: _stored_order(job[1]))
        unit = "hu" if self.intensity == "hu" else None

        def work(start: int, stop: int) -> None:
            share = jobs[start:stop]
            for (at, _), picture in zip(share, read_numbered(share, unit), strict=True):
                out[at] = self._convert(picture, shape)

        run_in_threads(work, len(jobs), self.n_jobs)
        return out

    def _convert(self, picture: Picture, shape: Any) -> np.ndarray:
        pixels = picture.pixels if self.color else to_grey(picture.pixels)
        hounsfield = picture.details.unit == "hu"
        if hounsfield and self.window is not None:
            pixels, hounsfield = apply_window(pixels, *self.window), False
        bounds = None
        if self.intensity != "stored":
            bounds = HU_RANGE if hounsfield and self.intensity != "relative" else own_range(pixels)
        image = resize(pixels, shape or pixels.shape[:2], bounds, copy=pixels is picture.pixels)
        if bounds:
            low, high = map(np.float32, bounds)
            image -= low
            image /= (high - low) or 1
            np.clip(image, 0, 1, out=image)
        if self.color and image.ndim == 2:
            colored = np.empty((*image.shape, 3), np.float32)
            colored[..., 0] = colored[..., 1] = colored[..., 2] = image  # Twice as fast as repeat.
            return colored
        return image


def _stored_order(image: Any) -> tuple[str, int]:
    path, frame, _ = locate(image)
    return path or "", frame


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and np.shape(value) == (2,)
