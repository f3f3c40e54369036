"""The functions that read images."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np

from ..utils.recent import RecentlyUsed
from ..utils.validation import check_choice
from ._items import as_list, path_of
from ._open import open_reader
from ._reader import Reader
from ._region import Region, check_inside
from ._resize import cut
from ._types import Frame, FrameDetails, PathLike, Picture
from ._units import in_unit, unit_of
from ._values import fill_padding, to_grey, with_channels

# The frames that regions were last cut from, so that each tile does not decode its frame again.
_whole_frames: RecentlyUsed[Picture] = RecentlyUsed(128 << 20)


def read_image(path: PathLike, color: bool = False) -> np.ndarray:
    """Read all frames of a file.

    Parameters
    ----------
    path : str or path-like
        An image file, such as DICOM, NIfTI, NRRD, TIFF, PNG or JPEG.
    color : bool, default=False
        Give red, green and blue, also for a grey file. Otherwise colour becomes luma.

    Returns
    -------
    ndarray of shape (frames, rows, cols) or (frames, rows, cols, 3), float32
        The values in the file's own units, such as Hounsfield units. Bright is high.

    Raises
    ------
    ImageReadError
        If the file is damaged, or, as its subclass ``NotAnImageError``, is no image.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import read_image
    >>> read_image(get_path("ct")).shape
    (1, 128, 128)
    """
    with open_reader(path) as (reader, file):
        for index in range(reader.n_frames):
            pixels = reader.picture(file, index).pixels
            if index == 0:
                shape = pixels.shape[:2]
                frames = np.empty((reader.n_frames, *shape, *[3] * bool(color)), np.float32)
            if pixels.shape[:2] != shape:
                raise ValueError(
                    f"frame 0 is {shape} and frame {index} is {pixels.shape[:2]}, so they make "
                    "no single array. Read them as io.Frame(path, frame) with ImageLoader."
                )
            frames[index] = with_channels(pixels) if color else to_grey(pixels)
    return frames


def count_frames(path: PathLike) -> int:
    """Count the frames of a file from its header.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import count_frames
    >>> count_frames(get_path("ybr_color"))
    30
    """
    with open_reader(path) as (reader, _):
        return reader.n_frames


def read_details(path: PathLike) -> list[FrameDetails]:
    """Read what a file says about each frame, and check that it is not cut short.

    No pixels are decoded. So where only the values can show Hounsfield units, as in NIfTI,
    ``unit`` is ``"relative"`` here, and :func:`read_pictures` gives the final answer.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import read_details
    >>> [(frame.modality, frame.unit) for frame in read_details(get_path("ct"))]
    [('CT', 'hu')]
    """
    with open_reader(path) as (reader, file):
        reader.check_complete(file)
        return [reader.details(index) for index in range(reader.n_frames)]


def read_pictures(images: Iterable[Any], *, unit: str | None = None) -> Iterator[Picture]:
    """Decode images one at a time, in order. A file is opened once for a run of its frames.

    Parameters
    ----------
    images : iterable of paths, Frame, Region, arrays or Picture
        A path stands for a file of one frame. An array is (rows, cols) or (rows, cols, 3). The
        masked values of a masked array are padding.
    unit : {"hu", "relative"}, default=None
        The unit of all images, whatever their headers and values say. Values that cannot be
        Hounsfield units are refused as such.

    Yields
    ------
    Picture
        The pixels and details of each image. Those of a region have the region's shape.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import Frame, read_pictures
    >>> [picture] = read_pictures([Frame(get_path("ybr_color"), 7)])
    >>> picture.pixels.shape, picture.details.modality
    ((240, 320, 3), 'US')
    """
    check_choice("unit", unit, (None, "hu", "relative"))
    return read_numbered(enumerate(as_list(images)), unit)


def read_numbered(images: Iterable[tuple[int, Any]], unit: str | None = None) -> Iterator[Picture]:
    """As ``read_pictures``, for images paired with the place that an error should name."""
    for path, run in groupby(images, key=lambda pair: path_of(pair[1])):
        if path is None:
            yield from (_from_memory(image, at, unit) for at, image in run)
            continue
        in_file = [image for _, image in run]
        has_regions = any(isinstance(image, Region) for image in in_file)
        with open_reader(path, keep=has_regions) as (reader, file):
            read = reader.picture_without_unit if unit == "relative" else reader.picture
            for image in in_file:
                if isinstance(image, Region):
                    picture = _read_region(reader, file, image, read)
                else:
                    picture = read(file, _frame_number(image, reader))
                yield in_unit(picture, unit, "its values")


def details_of(images: Iterable[Any]) -> list[FrameDetails]:
    """Read what the headers say of some images, as :func:`read_details` does for a whole file.

    Parameters
    ----------
    images : iterable of paths, Frame, Region, arrays or Picture
        The images. A region has the details of its whole frame.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import Frame, details_of
    >>> [frame.shape for frame in details_of([Frame(get_path("ybr_color"), 7)])]
    [(240, 320)]
    """
    wholes = [image.image if isinstance(image, Region) else image for image in as_list(images)]
    details: list[FrameDetails] = []
    for path, run in groupby(enumerate(wholes), key=lambda pair: path_of(pair[1])):
        if path is None:
            details += (_from_memory(image, at, None).details for at, image in run)
            continue
        with open_reader(path) as (reader, _):
            details += (reader.details(_frame_number(image, reader)) for _, image in run)
    return details


def _read_region(
    reader: Reader, file: BinaryIO, region: Region, read: Callable[[BinaryIO, int], Picture]
) -> Picture:
    index = _frame_number(region.image, reader)
    check_inside(region.box, reader.details(index).shape)
    if part := reader.part(file, index, region):
        return part
    if (whole := _whole_frames.get((read, index))) is None:
        whole = read(file, index)
        _whole_frames.put((read, index), whole, max(whole.pixels.nbytes, 16 << 20))
    return cut(whole, region)


def _frame_number(image: Any, reader: Reader) -> int:
    if not isinstance(image, Frame):
        if reader.n_frames > 1:
            raise ValueError(
                f"it has {reader.n_frames} frames, and a path does not say which is meant. Pass "
                "io.Frame(path, frame), or list all frames with datasets.load_folder."
            )
        return 0
    if image.frame >= reader.n_frames:
        raise ValueError(f"it has frames 0 to {reader.n_frames - 1}, and no frame {image.frame}.")
    return image.frame


def _from_memory(image: Any, at: int, unit: str | None) -> Picture:
    if isinstance(image, Region):
        return cut(_from_memory(image.image, at, unit), image)
    picture = image if isinstance(image, Picture) else _from_array(image, at)
    return in_unit(picture, unit, f"The values of image {at}")


def _from_array(image: Any, at: int) -> Picture:
    pixels = np.asarray(image)
    if pixels.size == 0 or not (pixels.ndim == 2 or pixels.shape[2:] == (3,)):
        came = f"has shape {pixels.shape}" if pixels.ndim else f"is {image!r:.80}"
        raise ValueError(
            f"Image {at} {came}. Pass a path, an io.Frame, or an array of shape (rows, cols) or "
            "(rows, cols, 3). To pass one image, wrap it in a list: [image]."
        )
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"Image {at} has {pixels.dtype} values. Pass real numbers.")
    if np.ma.is_masked(image):
        pixels = fill_padding(pixels.copy(), np.ma.getmaskarray(image))
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError(f"Image {at} has NaN or infinity. Replace them, as numpy.nan_to_num does.")
    return Picture(pixels, FrameDetails(shape=pixels.shape[:2], unit=unit_of([pixels])))
