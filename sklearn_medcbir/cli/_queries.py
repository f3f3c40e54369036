"""From the files and options of ``medcbir search`` to frames, regions and scans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from typer import BadParameter

from ._output import count, say


@dataclass(frozen=True)
class Choice:
    """The options that choose a part of a query's file."""

    frame: int | None
    box: tuple[int, int, int, int] | None
    mask: Path | None
    scan: bool
    frames: tuple[int, int] | None
    stack: int | None

    def __post_init__(self) -> None:
        if self.box and self.mask:
            raise BadParameter("Give --box or --mask, not both.")
        if self.frame is not None and self.wants_scan:
            raise BadParameter("--frame takes one frame, and --scan or --frames several. Give one.")

    @property
    def wants_scan(self) -> bool:
        return self.scan or self.frames is not None


class Asked(NamedTuple):
    """A query, and the path and frame that the user gave for it. A scan has no frame."""

    query: Any
    path: Path
    frame: int | None

    @property
    def columns(self) -> dict[str, Any]:
        return {"query": self.path, "query_frame": self.frame}

    def __str__(self) -> str:
        if self.frame is None:
            return f"{self.path}, as a scan of {count(len(self.query.items), 'frame')}"
        box = getattr(self.query, "box", None)
        parts = [
            self.path,
            self.frame and f"frame {self.frame}",
            box and "box {} {} {} {}".format(*box),
        ]
        return ", ".join(map(str, filter(None, parts)))


def read_queries(paths: list[Path], choice: Choice) -> list[Asked]:
    """A query for each path, or with ``--scan`` one for all slices."""
    if choice.wants_scan and len(paths) > 1 and not any(map(_has_several_frames, paths)):
        return [Asked(_scan(paths, choice), paths[0], None)]
    return [_query(path, choice) for path in paths]


def read_mark(path: Path, asked: Asked) -> Any:
    """The image that ``--like`` or ``--unlike`` names."""
    from ..io import Frame, Scan

    name, _, number = str(path).rpartition("#")
    if name and number.isdecimal() and not path.exists():
        return Frame(name, int(number))
    if not _has_several_frames(path):
        return Frame(path)
    if asked.frame is not None:
        raise ValueError(
            f"The mark {path} has several frames, and the query is one. Name a frame of a file as "
            "FILE#N, such as the Frame that the table of matches gives."
        )
    return Scan(path)


def _query(path: Path, choice: Choice) -> Asked:
    from ..io import Frame, Region

    if choice.frame is None and (choice.wants_scan or _has_several_frames(path)):
        if choice.box and not choice.wants_scan:
            raise ValueError(
                f"{path} has several frames. Say with --frame N which one the box is in, or cut a "
                "run of slices to the box with --frames FIRST LAST."
            )
        return Asked(_scan(path, choice), path, None)
    number = choice.frame or 0
    image: Any = _slice_of(path, number, choice.stack) if path.is_dir() else Frame(path, number)
    if choice.box:
        image = Region(image, choice.box)
    elif choice.mask:
        image = Region.from_mask(image, choice.mask)
    return Asked(image, path, number)


def _scan(images: Any, choice: Choice) -> Any:
    from ..io import Region, Scan

    scan = Scan(images, choice.mask, frames=choice.frames, stack=choice.stack)
    if scan.n_stacks > 1 and choice.stack is None:
        say(
            f"The scan has {scan.n_stacks} echoes, phases or time points. Searching with number "
            f"{scan.stack}. Choose another with --stack 0..{scan.n_stacks - 1}."
        )
    return Scan([Region(item, choice.box) for item in scan.items]) if choice.box else scan


def _slice_of(folder: Path, number: int, stack: int | None) -> Any:
    from ..io import Scan

    return Scan(folder, frames=(number, number), stack=stack).items[0]


def _has_several_frames(path: Path) -> bool:
    from ..io import count_frames

    return path.is_dir() or count_frames(path) > 1
