"""Checks of a data set: copies, leaks, odd images and doubtful labels."""

from ._duplicates import DuplicateFinder
from ._labels import doubt_labels
from ._odd import OddImageDetector
from ._traits import TRAITS_VERSION, ImageTraits
from ._typicality import Typicality

__all__ = [
    "TRAITS_VERSION",
    "DuplicateFinder",
    "ImageTraits",
    "OddImageDetector",
    "Typicality",
    "doubt_labels",
]
