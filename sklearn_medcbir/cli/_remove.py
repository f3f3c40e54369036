"""``medcbir remove``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from . import _options as options
from ._output import count, say, show


def remove(
    index: options.Index,
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH...", help="Indexed files or folders. They need not exist any more."),
    ],
) -> None:
    """Erase images from an index, and leave no trace of them in it. Their files stay."""
    from ..index import ImageIndex

    opened = ImageIndex.open(index)
    n_removed = opened.remove(paths)
    show(f"{index} holds {count(len(opened), 'image')}: {n_removed:,} removed.")
    if any(path.exists() for path in paths):
        say(
            "The files are still there, so indexing their folder adds them again. To prevent "
            "that, move them or use --exclude."
        )
