"""Files to pixels: DICOM, PNG, JPEG, BMP, TIFF and NIfTI, known by their content."""

from ._loader import ImageLoader
from ._read import count_frames, read_details, read_image, read_pictures
from ._source import MAX_FRAMES, MAX_PIXELS
from ._types import Frame, FrameDetails, ImageReadError, NotAnImageError, Picture

__all__ = [
    "MAX_FRAMES",
    "MAX_PIXELS",
    "Frame",
    "FrameDetails",
    "ImageLoader",
    "ImageReadError",
    "NotAnImageError",
    "Picture",
    "count_frames",
    "read_details",
    "read_image",
    "read_pictures",
]
