"""The items of inspected files: their frames, their tiles, or the regions that a table marks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..io import Frame, FrameDetails, Region, anatomical_order
from ._cells import Value
from ._combine import Label, Said
from ._contents import FileContents
from ._crop import Slice, regions_of
from ._facts import FileFacts
from ._table import Row


@dataclass(frozen=True, slots=True)
class Item:
    """One thing to be searched, with what is known about it. None stands for not known.

    Attributes
    ----------
    image : Frame or Region
        What to read.
    details : FrameDetails
        What the header says of the whole frame.
    label : str, tuple of str or None
        Several labels are a sorted tuple.
    patient : str or None
        The id from a table, or from a folder such as ``sub-01``. :func:`link_patients` joins it
        with those in the headers.
    fold : int or None
        The table's fold.
    split : str or None
        ``"train"``, ``"validation"``, ``"test"``, or other text from a table's ``split`` column.
    metadata : mapping of str to str, int or float
        The table's other columns, without the empty cells.
    """

    image: Frame | Region
    details: FrameDetails
    label: Label
    patient: str | None
    fold: int | None
    split: str | None
    metadata: Mapping[str, Value]

    @property
    def path(self) -> Path:
        """The file."""
        return (self.image.image if isinstance(self.image, Region) else self.image).path

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns that reading ``image`` gives."""
        return self.image.shape if isinstance(self.image, Region) else self.details.shape


def make_items(images: Mapping[Path, FileContents], facts: FileFacts, crop: bool) -> list[Item]:
    """The items of all files, series after series."""
    slices = _in_order(images)
    if crop:
        return list(_cropped(slices, images, facts))
    tiles = defaultdict(list)
    for file, held in images.items():
        for number, box, shrink in held.tiles or ():
            tiles[file, number].append(Region(Frame(file, number), box, shrink=shrink))
    said = {file: _said_of_frames(file, len(held.details), facts) for file, held in images.items()}
    return [
        Item(image, details, *said[frame.path][frame.frame])
        for frame, details in slices
        for image in (
            [frame] if images[frame.path].tiles is None else tiles[frame.path, frame.frame]
        )
    ]


def _in_order(images: Mapping[Path, FileContents]) -> list[Slice]:
    series: dict[object, list[Slice]] = defaultdict(list)
    for file, held in images.items():
        for number, details in enumerate(held.details):
            series[details.series or file].append((Frame(file, number), details))
    ordered = []
    for name, run in series.items():
        is_series = isinstance(name, str) and len(run) > 1
        ordered += [run[at] for at in anatomical_order([d for _, d in run])] if is_series else run
    return ordered


def _frame_of(row: Row, file: Path, n_frames: int) -> int | None:
    """The frame that a row is about, or None for all.

    In a table of single pictures, a frame only says where in a film each was taken from.
    """
    if row.frame is None or n_frames == 1:
        return None
    if not 0 <= row.frame < n_frames:
        raise ValueError(
            f"{row.place} names frame {row.frame}, but {file} has frames 0 to {n_frames - 1}. "
            "Count frames from 0."
        )
    return row.frame


def _said_of_frames(file: Path, n_frames: int, facts: FileFacts) -> list[Said]:
    """What is known of each frame. A frame with no row still has its file's patient and fold."""
    rows = facts.rows.get(file, [])
    whole = facts.about(file, rows)
    by_frame = defaultdict(list)
    for row in rows:
        by_frame[_frame_of(row, file, n_frames)].append(row)
    if by_frame.keys() <= {None}:
        return [whole] * n_frames
    parts = [facts.about(file, by_frame[frame] + by_frame[None]) for frame in range(n_frames)]
    return [whole._replace(label=part.label, metadata=part.metadata) for part in parts]


def _cropped(
    slices: Sequence[Slice], images: Mapping[Path, FileContents], facts: FileFacts
) -> Iterator[Item]:
    """An item for each row's region in each slice. The slices of one region stay together."""
    slices_of: dict[Row, list[Slice]] = defaultdict(list)
    for frame, details in slices:
        n_frames = len(images[frame.path].details)
        for row in facts.rows.get(frame.path, ()):
            if _frame_of(row, frame.path, n_frames) in (None, frame.frame):
                slices_of[row].append((frame, details))
    masks = {one.table: one.masks for one in facts.tables.serving}
    whole = {file: facts.about(file, facts.rows.get(file, ())) for file in images}
    about_whole = {
        file: [row for row in rows if not row.table.has_regions]
        for file, rows in facts.rows.items()
    }
    seen = set()
    for row, own in slices_of.items():
        details_of = dict(own)
        for region in regions_of(row, own, masks[row.table].get(row.mask or "")):
            file = region.image.path
            part = facts.about(file, [row, *about_whole[file]])
            if (region, part.label) not in seen:  # A repeated row would be its own best match.
                seen.add((region, part.label))
                said = whole[file]._replace(label=part.label, metadata=part.metadata)
                yield Item(region, details_of[region.image], *said)
