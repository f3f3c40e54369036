"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

RETRIEVERS = (
    "fused, deep, fused+deep, hcsc, lrp, lbp, ltp, ldp, ltrp, ltcop, lmep, ss3dltp, lwp, elp or hog"
)

Folder = Annotated[
    Path,
    Argument(metavar="FOLDER", help="DICOM, PNG, JPEG, TIFF or NIfTI files, at any depth."),
]
Index = Annotated[Path, Argument(metavar="INDEX", help="The index file.")]
Labels = Annotated[
    Path | None,
    Option(
        metavar="TABLE",
        help="A CSV table with the columns file, label and optionally patient and fold. "
        "By default FOLDER/labels.csv, or else the names of the parent folders.",
    ),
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


def retriever_from(name: str | None, **options: Any) -> Any:
    from ..compose import make_retriever

    return make_retriever(*[name] if name else [], **options)


def default_retriever() -> str:
    from inspect import signature

    from ..compose import make_retriever

    return signature(make_retriever).parameters["descriptor"].default
