"""Checks of a data set: copies, leaks, odd images and doubtful labels."""

from ._traits import TRAITS_VERSION, ImageTraits
from ._typicality import Typicality
from .copies import DuplicateFinder

__all__ = ["TRAITS_VERSION", "DuplicateFinder", "ImageTraits", "Typicality"]
