"""What one file holds, as far as an inventory needs to know."""

from dataclasses import dataclass
from pathlib import Path

from ..io import (
    Box,
    Frame,
    FrameDetails,
    ImageReadError,
    NotAnImageError,
    UnreadFormatError,
    looks_like_mask,
    read_details,
    tissue_tiles,
)
from ._layout import suggests_mask


@dataclass(frozen=True, slots=True)
class FileContents:
    """What opening a file showed. A file with no details and no failure is no image.

    Attributes
    ----------
    details : tuple of FrameDetails
        One for each frame.
    failure : str or None
        Why the file cannot be read.
    is_mask : bool
        Whether it is a mask or a label volume. One whose header says so has no details.
    tiles : tuple of (frame, box, shrink), or None
        The tiles that hold tissue, if tiles were asked for.
    unread_format : str or None
        If it holds images in a format that is not read, a sentence that names the format.
    may_pass : bool
        Whether the failure lies with the disk, the permissions, the memory or a missing library,
        so that the same file may be read another time.
    """

    details: tuple[FrameDetails, ...] = ()
    failure: str | None = None
    is_mask: bool = False
    tiles: tuple[tuple[int, Box, float], ...] | None = None
    unread_format: str | None = None
    may_pass: bool = False


@dataclass(frozen=True)
class Inspector:
    """A callable from a file to its :class:`FileContents`. It can be sent to workers.

    Parameters
    ----------
    folder : pathlib.Path or None
        The folder that holds the files. With None the files count as chosen one by one, and
        none is taken for a mask.
    tile, mpp
        As for :func:`load_folder`.
    """

    folder: Path | None
    tile: int | None = None
    mpp: float | None = None

    def __call__(self, path: Path) -> FileContents:
        try:
            details = tuple(read_details(path))
            if self.folder is not None:
                if details[0].label_map:
                    return FileContents(is_mask=True)
                if suggests_mask(path.parts[len(self.folder.parts) :]) and looks_like_mask(path):
                    return FileContents(details, is_mask=True)
            if self.tile is None:
                return FileContents(details)
            tiles = tuple(
                (frame, region.box, region.shrink)
                for frame in range(len(details))
                for region in tissue_tiles(Frame(path, frame), self.tile, self.mpp)
            )
            return FileContents(details, tiles=tiles)
        except UnreadFormatError as error:
            return FileContents(unread_format=error.reason)
        except NotAnImageError:
            return FileContents()
        except ImageReadError as error:
            return FileContents(failure=error.reason, may_pass=error.may_pass)
