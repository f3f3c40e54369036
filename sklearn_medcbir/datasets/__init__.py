"""The inventory of a folder of images, and synthetic phantoms."""

from ._contents import FileContents, Inspector
from ._folder import load_folder
from ._inventory import Inventory, make_inventory, take_inventory
from ._items import Item
from ._labels import FileLabels, label_files
from ._listing import Listing, list_folder
from ._notes import tile_hint
from ._patients import link_patients, patient_group
from ._phantoms import make_phantoms
from ._walk import walk_folder
from ._write import write_phantoms

__all__ = [
    "FileContents",
    "FileLabels",
    "Inspector",
    "Inventory",
    "Item",
    "Listing",
    "label_files",
    "link_patients",
    "list_folder",
    "load_folder",
    "make_inventory",
    "make_phantoms",
    "patient_group",
    "take_inventory",
    "tile_hint",
    "walk_folder",
    "write_phantoms",
]
