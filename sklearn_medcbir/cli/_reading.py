"""Taking the inventory of a folder, for the commands that keep no index."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ._options import columns_from
from ._output import say, say_left_out


def read_inventory(
    folder: Path,
    labels: Path | None,
    column: list[str] | None,
    exclude: list[str] | None,
    jobs: int,
    advance: Callable[[str, int, int], None],
    **cutting: Any,
) -> Any:
    """Read a folder as the shared options say, and report all that was left out."""
    from ..compose import map_batches
    from ..datasets import take_inventory

    def spread(inspect: Callable[[Path], Any], files: list[Path]) -> Iterator[Any]:
        done, each = 0, partial(_each, inspect)
        with closing(map_batches(each, files, n_jobs=jobs, prefer="processes")) as batches:
            for batch in batches:
                done += len(batch)
                advance("Reading headers", done, len(files))
                yield from batch

    inventory = take_inventory(
        folder, labels, columns=columns_from(column), exclude=exclude or (), map=spread, **cutting
    )
    say_left_out(inventory)
    for note in inventory.notes:
        say(note)
    if not inventory.items:
        raise ValueError(f"Found no readable image in {folder}. Check the path.")
    return inventory


def _each(function: Callable[[Any], Any], batch: list[Any]) -> list[Any]:
    return list(map(function, batch))
