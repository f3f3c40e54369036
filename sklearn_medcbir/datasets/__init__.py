"""Labelled folders of images, and synthetic phantoms."""

from ._folder import load_folder, patient_group
from ._labels import FileLabels, label_files
from ._phantoms import make_phantoms
from ._walk import walk_folder
from ._write import write_phantoms

__all__ = [
    "FileLabels",
    "label_files",
    "load_folder",
    "make_phantoms",
    "patient_group",
    "walk_folder",
    "write_phantoms",
]
