"""``medcbir export``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from . import _options as options
from ._output import count, say


def export(
    index: options.Index,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Save a row for each image, with its details.")
    ] = None,
    vectors: Annotated[
        Path | None,
        Option(metavar="FILE.npy", help="Save the vectors, in the order of those rows."),
    ] = None,
) -> None:
    """Save what an index holds, for other programs. With no option, print its table as CSV."""
    import numpy as np

    from ..index import ImageIndex
    from ..utils.csv_files import save_csv, write_csv

    opened = ImageIndex.open(index)
    revision = opened.revision
    records = opened.records()
    values = opened.vectors() if vectors else None
    if opened.revision != revision:
        raise ValueError(f"An update is changing {index}. Export it when that has ended.")
    _check_outputs([csv, vectors], {str(opened.path), *(record["path"] for record in records)})
    if csv:
        save_csv(csv, records)
        say(f"Saved {count(len(records), 'row')} as {csv}.")
    if vectors and values is not None:
        with vectors.open("wb") as file:  # Given a name, NumPy would add an ending to it.
            np.save(file, values)
        say(f"Saved {count(len(values), 'vector')} of length {values.shape[1]:,} as {vectors}.")
    if not (csv or vectors):
        write_csv(sys.stdout, records)


def _check_outputs(outputs: list[Path | None], taken: set[str]) -> None:
    for output in filter(None, outputs):
        if str(output.resolve()) in taken:
            raise ValueError(f"Saving would overwrite {output}. Give it another name.")
        taken.add(str(output.resolve()))
