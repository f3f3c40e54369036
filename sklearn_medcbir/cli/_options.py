"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

RETRIEVERS = (
    "fused, deep, fused+deep, hcsc, lrp, lbp, ltp, ldp, ltrp, ltcop, lmep, ss3dltp, lwp, elp or hog"
)

Folder = Annotated[
    Path,
    Argument(metavar="FOLDER", help="DICOM, volumes, slides or pictures, at any depth."),
]
Index = Annotated[Path, Argument(metavar="INDEX", help="The index file.")]
Labels = Annotated[
    Path | None,
    Option(
        metavar="TABLE",
        help="A CSV or .xlsx table of files and their labels, patients and other details. By "
        "default labels.csv or the data set's own table, or else the names of the folders.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=HEADING",
        help="Give a column of the table a role: file, label, patient, fold, split, frame, mask, "
        "mask_value, or a side of a box. Repeat it for several.",
    ),
]
Exclude = Annotated[
    list[str] | None,
    Option(
        "--exclude",
        metavar="GLOB",
        help="Leave out the files or folders that match, such as '*_thumb.png'. Repeatable.",
    ),
]
Crop = Annotated[
    bool, Option("--crop", help="Take each box or mask in the table as an image of its own.")
]
Tile = Annotated[
    int | None,
    Option(
        "--tile", metavar="N", min=1, help="Cut images into tiles of N pixels that hold tissue."
    ),
]
Mpp = Annotated[
    float | None,
    Option("--mpp", metavar="MICRONS", help="The microns per pixel at which tiles are read."),
]
Supervised = Annotated[
    bool, Option("--supervised", help="Learn from the labels which differences matter.")
]
Intensity = Annotated[
    str | None,
    Option(
        metavar="KIND",
        help="How values are scaled: stored, auto, hu or relative. By default the retriever's way.",
    ),
]
Window = Annotated[
    tuple[float, float] | None,
    Option(
        metavar="LEVEL WIDTH",
        help="Turn Hounsfield units into 0..255, so that CT can meet 8-bit pictures.",
    ),
]
Jobs = Annotated[int, Option(metavar="N", help="The number of cores, or -1 for all.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
K = Annotated[int, Option("-k", metavar="N", min=1, help="The number of matches for a query.")]


def columns_from(pairs: list[str] | None) -> dict[str, list[str]] | None:
    """The headings that ``--column ROLE=HEADING`` gives to each role."""
    columns: dict[str, list[str]] = {}
    for pair in pairs or ():
        role, equals, heading = pair.partition("=")
        if not equals:
            raise BadParameter(
                f"Got {pair!r}. Write ROLE=HEADING, as in label=dx.", param_hint="--column"
            )
        columns.setdefault(role.strip().lower(), []).append(heading.strip())
    return columns or None


def retriever_from(name: str | None, **options: Any) -> Any:
    from ..compose import make_retriever

    return make_retriever(*[name] if name else [], **options)


def default_retriever() -> str:
    from inspect import signature

    from ..compose import make_retriever

    return signature(make_retriever).parameters["descriptor"].default
