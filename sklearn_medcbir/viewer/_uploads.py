"""Files that come with a request. They lie in a private folder until it is answered."""

import math
import re
import shutil
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Request, Response, UploadFile
from fastapi.routing import APIRoute

from ..io import Scan, count_frames, read_pictures
from . import _schema as schema
from ._archive import frame_fields
from ._pictures import MOST_PIXELS, encode_pixels, shrunk_to
from ._problems import as_problem

_MOST_FILES = 5000
_PREVIEW_PIXELS = 24_000_000  # Of all slices together, which the page then holds.


class UploadRoute(APIRoute):
    """A route that takes more files than Starlette's 1,000, as a thin-slice series has."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_many(request: Request) -> Response:
            async with request.form(max_files=_MOST_FILES):  # The request remembers its form.
                return await handle(request)

        return handle_many


@contextmanager
def uploaded_scan(files: list[UploadFile]) -> Iterator[Scan]:
    """The slices of some files. An error inside the block names no folder of the server."""
    with TemporaryDirectory(prefix="medcbir-") as name:
        folder = Path(name)
        try:
            paths = [_save(file, folder) for file in files]
            if len(paths) == 1:
                count_frames(paths[0])  # A folder passes over what is no image, without saying why.
            yield Scan(folder)
        except ValueError as error:
            raise as_problem(error, [folder]) from None


def _save(file: UploadFile, folder: Path) -> Path:
    """Save a file under a harmless form of its name, by which a header finds its data file."""
    last_part = re.split(r"[/\\]", file.filename or "")[-1]
    name = re.sub(r"[^\w.,+() -]", "_", last_part).encode()[-200:].decode(errors="ignore")
    path = folder / (name.strip(". ") or "file")
    copies = 1
    while path.exists():
        copies += 1
        path = folder / f"({copies}) {name}"
    with path.open("xb") as saved:
        shutil.copyfileobj(file.file, saved)
    return path


def describe_files(scan: Scan) -> schema.Files:
    side = math.isqrt(min(MOST_PIXELS, _PREVIEW_PIXELS // len(scan.items)))
    frames = list(zip(scan.items, scan.details, strict=True))
    previews = [shrunk_to(side, frame, (0, 0, *details.shape)) for frame, details in frames]
    slices, pixels, notes = [], [], []
    for at, picture in enumerate(read_pictures(previews)):
        frame, details = frames[at]
        fields = frame_fields(details)
        fields["unit"] = picture.details.unit  # The values can show what the header does not.
        slices.append(schema.Item(id=at, name=frame.path.name, frame=frame.frame, **fields))
        pixels.append(encode_pixels(picture))
    if scan.n_stacks > 1:
        notes.append(
            f"The files hold {scan.n_stacks} stacks, such as echoes or phases. The query is the "
            "first of those with the most slices."
        )
    if any(preview.shrink > 1 for preview in previews):
        notes.append("The files are shown smaller than they are. The search uses them whole.")
    return schema.Files(slices=slices, pixels=pixels, notes=notes)
