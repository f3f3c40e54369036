"""Comparing a list of paths, frames, regions and arrays with the index. It removes nothing."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from ...datasets import FileContents, Inspector
from ...io import Frame, Region, as_list, locate, path_of, read_pictures, tissue_tiles
from .. import store
from .._options import Options, stored_cutting
from .._roots import normal
from ._catalog import Catalog, former_items
from ._changes import SAID, UNSAID, Changes, pair_up
from ._given import add_common_roots, given_labels, given_metadata, given_patients
from ._moves import follow_moves
from ._work import Entry, Work, new_row


def compare_list(work: Work, images: Any, options: Options) -> Changes:
    """Say what is to be added and edited, so that the index has these images as they are."""
    images, said = _unpack(work, images, options)
    cutting = _settle_cutting(work, options)
    paths = {name: normal(name) for name in map(path_of, images) if name is not None}
    follow_moves(work.roots, paths.values, work.report)
    add_common_roots(work.roots, paths.values())
    # Two spellings of one file count as the first.
    first: dict[Any, Path] = {}
    paths = {
        name: first.setdefault(work.roots.keys(path)[-1], path) for name, path in paths.items()
    }

    catalog = Catalog(work)
    contents = catalog.look_at(first.values(), Inspector(None, cutting["tile"], cutting["mpp"]))
    for path, found in contents.items():
        if found.failure:
            work.report.failed[path] = found.failure
        elif not found.details:
            work.report.skipped.append(path)
    array_files = _array_files(catalog, images)

    wanted: dict[Any, Entry] = {}
    for at, image in enumerate(images):
        fields = {name: UNSAID if said[name] is None else said[name][at] for name in SAID}
        fields["n_tables"] = int(any(value is not UNSAID for value in fields.values()))
        if at in array_files:
            entries = _of_array(work, array_files[at], image, cutting, fields)
        elif (path := paths[path_of(image) or ""]) in contents:
            entries = _of_file(catalog, path, contents[path], image, fields)
        else:
            continue
        for entry in entries:
            row = entry.row
            wanted[row.file, row.frame, row.box, row.shrink, row.box and row.label] = entry
    changes = Changes()
    all_wanted = [*wanted.values(), *_former_entries(catalog, contents, wanted)]
    for entry, old in pair_up(catalog, all_wanted):
        changes.add(entry, old)
    return changes


def _unpack(work: Work, images: Any, options: Options) -> tuple[list[Any], dict[str, Any]]:
    """The images, and for each thing that can be said of them a list, or None if it is not."""
    labels, patients, metadata = options.labels, options.patients, None
    if isinstance(images, Bunch):
        labels = images.target if labels is None else labels
        patients = images.groups if patients is None else patients
        metadata = images.get("metadata")
        work.report.failed |= images.get("failed", {})
        work.report.skipped += images.get("skipped", [])
        work.report.masks += images.get("masks", [])
        work.report.label_source = images.get("label_source")
        images = images.images
    is_one = isinstance(images, str | os.PathLike | Frame | Region)
    images = as_list([images] if is_one else images)
    if not images:
        raise ValueError("Got no images. Pass a folder, or at least one image.")
    return images, {
        "label": None if labels is None else given_labels(labels, len(images)),
        "given_patient": None if patients is None else given_patients(patients, len(images)),
        "metadata": None if metadata is None else given_metadata(metadata, len(images)),
    }


def _settle_cutting(work: Work, options: Options) -> dict[str, Any]:
    if options.columns or options.exclude or options.crop:
        raise ValueError(
            "Got columns, exclude or crop with a list of images, but they apply to a folder. "
            "Pass a folder, or pass them to load_folder and index its result."
        )
    cutting = options.cutting(work.db)
    if cutting["mpp"] is not None and cutting["tile"] is None:
        raise ValueError("Got mpp without tile. It is the scale of tiles, so give their size too.")
    if cutting != stored_cutting(work.db) and store.count_items(work.db):
        raise ValueError(
            f"The index {work.db.path} was built with other values of crop, tile or mpp. Leave "
            "them out, or give a new path."
        )
    for name, value in cutting.items():
        work.db.put(name, value)
    return cutting


def _array_files(catalog: Catalog, images: list[Any]) -> dict[int, int]:
    """The file id for each place in the list that has an array. Regions share their array's."""
    owners: dict[Any, Any] = {}
    places = {}
    for at, image in enumerate(images):
        if path_of(image) is None:
            places[at] = ("array", id(image.image)) if isinstance(image, Region) else at
            owners.setdefault(places[at], image.image if isinstance(image, Region) else image)
    pictures = list(read_pictures(list(owners.values()))) if owners else []
    files = dict(zip(owners, catalog.look_at_arrays(pictures), strict=True))
    return {at: files[owner] for at, owner in places.items()}


def _of_array(
    work: Work, file: int, image: Any, cutting: dict[str, Any], said: dict[str, Any]
) -> Iterator[Entry]:
    picture = work.arrays[file]
    if isinstance(image, Region):
        items: list[Any] = [Region(picture, image.box, shrink=image.shrink)]
    else:
        tile = cutting["tile"]
        items = tissue_tiles(picture, tile, cutting["mpp"]) if tile else [picture]
    return (Entry(new_row(file, 0, item, picture.details, **said), item) for item in items)


def _of_file(
    catalog: Catalog, path: Path, found: FileContents, image: Any, said: dict[str, Any]
) -> Iterator[Entry]:
    """A path stands for all frames of its file, and a frame for all of its tiles."""
    _, frame, box = locate(image)
    n_frames, failed = len(found.details), catalog.work.report.failed
    is_whole_file = not isinstance(getattr(image, "image", image), Frame) and box is None
    if not n_frames:
        return
    if frame >= n_frames:
        failed[path] = f"it has no frame {frame}, of {n_frames} frames."
        return
    if box is not None and not _is_inside(box, shape := found.details[frame].shape):
        failed[path] = f"the box {box} lies outside its frame of {shape[0]} by {shape[1]} pixels."
        return
    parts: Any = found.tiles
    if box is not None:
        parts = [(frame, box, image.shrink)]
    elif parts is None:
        parts = [(number, None, 1) for number in (range(n_frames) if is_whole_file else [frame])]
    for number, part, shrink in parts:
        if is_whole_file or number == frame:
            yield _entry(catalog, path, found, number, part, shrink, said)


def _former_entries(
    catalog: Catalog, contents: dict[Path, FileContents], wanted: dict[Any, Entry]
) -> Iterator[Entry]:
    """The other items that a changed file had, as far as it still has them."""
    places = {key[:4] for key in wanted}
    for path, found in contents.items():
        file = catalog.work.files[catalog.ids[path]]
        for row in former_items(file) if found.tiles is None else ():
            is_there = row.frame < len(found.details) and (
                row.box is None or _is_inside(row.box, found.details[row.frame].shape)
            )
            if is_there and (row.file, row.frame, row.box, row.shrink) not in places:
                said = dict.fromkeys(SAID, UNSAID)
                yield _entry(catalog, path, found, row.frame, row.box, row.shrink, said)


def _entry(
    catalog: Catalog,
    path: Path,
    found: FileContents,
    frame: int,
    box: Any,
    shrink: float,
    said: dict[str, Any],
) -> Entry:
    whole = Frame(path, frame)
    image = whole if box is None else Region(whole, box, shrink=shrink)
    return Entry(new_row(catalog.ids[path], frame, image, found.details[frame], **said), image)


def _is_inside(box: Any, shape: tuple[int, int]) -> bool:
    return box[2] <= shape[0] and box[3] <= shape[1]
