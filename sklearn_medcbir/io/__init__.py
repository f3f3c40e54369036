"""An item's pixels and details: frames of files, regions of frames, scans and tiles."""

from ._first_release import reads_differently
from ._intensity import HU_RANGE, apply_window, display_window
from ._items import as_list, locate, path_of
from ._loader import ImageLoader
from ._mask_values import looks_like_mask
from ._masks import cut_to_mask
from ._open import companions
from ._placeholder import is_placeholder_id
from ._read import count_frames, details_of, read_details, read_image, read_pictures
from ._reader import MAX_FRAMES, MAX_PIXELS
from ._region import Region
from ._scan import Scan
from ._stacks import anatomical_order, split_stacks
from ._tiles import tissue_tiles
from ._types import (
    Box,
    Frame,
    FrameDetails,
    ImageReadError,
    NotAnImageError,
    PathLike,
    Picture,
    UnreadFormatError,
)
from ._values import LUMA, to_grey

__all__ = [
    "HU_RANGE",
    "LUMA",
    "MAX_FRAMES",
    "MAX_PIXELS",
    "Box",
    "Frame",
    "FrameDetails",
    "ImageLoader",
    "ImageReadError",
    "NotAnImageError",
    "PathLike",
    "Picture",
    "Region",
    "Scan",
    "UnreadFormatError",
    "anatomical_order",
    "apply_window",
    "as_list",
    "companions",
    "count_frames",
    "cut_to_mask",
    "details_of",
    "display_window",
    "is_placeholder_id",
    "locate",
    "looks_like_mask",
    "path_of",
    "read_details",
    "read_image",
    "read_pictures",
    "reads_differently",
    "split_stacks",
    "tissue_tiles",
    "to_grey",
]
