"""From pixels to one vector an image."""

from ._neighborhood import Neighborhood, pack_bits
from ._pattern import LocalPattern
from ._radon import LocalRadonPattern

__all__ = [
    "LocalPattern",
    "LocalRadonPattern",
    "Neighborhood",
    "pack_bits",
]
