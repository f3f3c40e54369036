"""``medcbir search``."""

import warnings
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from ..utils.messages import without_python_remarks
from . import _options as options
from ._garbage import importing
from ._output import count, save_figure, say, short, show, show_json, show_table
from ._queries import Asked, Choice, read_mark, read_queries


class Group(StrEnum):
    series = "series"
    patient = "patient"


class Unit(StrEnum):
    hu = "hu"
    relative = "relative"


_MARK = "such as a match of an earlier search. FILE#N is frame N of a file. Repeatable."


def search(
    index: options.Index,
    queries: Annotated[
        list[Path],
        Argument(
            metavar="QUERY...",
            help="Image files, in the index or not. A volume, or a folder of one series, is "
            "searched as a whole scan.",
        ),
    ],
    k: options.K = 10,
    frame: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Search with this one frame of a scan, counted from 0."),
    ] = None,
    box: Annotated[
        tuple[int, int, int, int] | None,
        Option(
            metavar="TOP LEFT BOTTOM RIGHT",
            help="Search for what is in this box. Pixels count from 0, and the bottom and the "
            "right are excluded.",
        ),
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="Search for what this mask marks.")
    ] = None,
    scan: Annotated[
        bool, Option("--scan", help="Take the files as the slices of one scan, or a slide as one.")
    ] = False,
    frames: Annotated[
        tuple[int, int] | None,
        Option(metavar="FIRST LAST", help="Search with this run of a scan's slices, from 0."),
    ] = None,
    stack: Annotated[
        int | None,
        Option(metavar="N", min=0, help="The echo, phase or time point of a scan, from 0."),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="CONDITION",
            help="Keep only matches that meet a condition, such as modality=CT, 'label!=normal' "
            "or 'age>=50'. The columns are those of the label table, and label, patient, study, "
            "series, instance, modality, body_part, position, unit and localizer. Repeat "
            "COLUMN=VALUE to allow several values.",
        ),
    ] = None,
    other_patients: Annotated[
        bool, Option("--other-patients", help="Leave out the query's own patient.")
    ] = False,
    patient: Annotated[
        str | None, Option(metavar="ID", help="The query's patient, if its file does not say.")
    ] = None,
    one_per: Annotated[Group | None, Option(help="Give only the best match of each.")] = None,
    like: Annotated[
        list[Path] | None, Option(metavar="FILE", help=f"Steer towards this image, {_MARK}")
    ] = None,
    unlike: Annotated[
        list[Path] | None, Option(metavar="FILE", help=f"Steer away from this image, {_MARK}")
    ] = None,
    unit: Annotated[
        Unit | None,
        Option(help="Whether the query holds Hounsfield units, if its file does not say."),
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Compare with every item, also in an approximate index.")
    ] = False,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save a picture of the matches. A second query's name ends in -2, and so on.",
        ),
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Save the matches as CSV.")] = None,
    as_json: options.Json = False,
) -> None:
    """Find the indexed images that are most like an image, a box in one, or a scan."""
    for condition in where or ():
        if not any(sign in condition for sign in "=<>"):
            raise BadParameter(
                f"--where takes a condition such as modality=CT or 'age>=50', not {condition!r}. "
                "Quote a condition with < or >, which the shell would take for its own."
            )
    choice = Choice(frame, box, mask, scan, frames, stack)

    with importing():
        from ..index import ImageIndex, SearchWarning

    opened = ImageIndex.open(index)
    if not opened.finished:
        say(f"Warning: {index} is unfinished, so some images may be missing from the matches.")
    asked = read_queries(queries, choice)
    with warnings.catch_warnings(action="ignore", category=SearchWarning):
        results = opened.search(
            [each.query for each in asked],
            k,
            where=where,
            other_patients=other_patients,
            one_per=one_per and one_per.value,
            patient=patient,
            like=[read_mark(path, asked[0]) for path in like or ()],
            unlike=[read_mark(path, asked[0]) for path in unlike or ()],
            exact=exact,
            unit=unit and unit.value,
        )
    found = list(zip(asked, results, strict=True))
    _print(found, as_json=as_json)
    pictures = [_numbered(plot, number) for number, _ in enumerate(asked, 1) if plot]
    matched = [match.path for matches in results for match in matches]
    _refuse_to_overwrite(
        [csv, *pictures], [index, mask, *queries, *(like or ()), *(unlike or ()), *matched]
    )
    if csv:
        _save_table(found, csv)
    for picture, (each, matches) in zip(pictures, found, strict=False):
        from ..plotting import plot_matches

        save_figure(plot_matches(each.query, matches, query_name=each.path.name), picture)


def show_matches(matches: list[Any], names: list[Any]) -> None:
    """Print a table of matches, with the columns that say anything."""
    framed = any(match.frame for match in matches)
    header = ["Rank", "Distance", "Label", "Patient", "File", "Frame", "Box", "Run"]
    rows = [
        (
            match.rank,
            f"{match.distance:.4f}",
            "|".join(map(str, match.label)) if isinstance(match.label, tuple) else match.label,
            match.patient,
            name,
            match.frame if framed else None,
            match.box and " ".join(map(str, match.box)),
            match.frames and _describe_run(match),
        )
        for match, name in zip(matches, names, strict=True)
    ]
    show_table(header, [[value if value != () else None for value in row] for row in rows])


def _print(found: list[tuple[Asked, Any]], *, as_json: bool) -> None:
    if as_json:
        show_json([each.columns | asdict(match) for each, matches in found for match in matches])
    said = set()
    for each, matches in found:
        if not as_json:
            show(f"Query: {each}")
        if matches and not as_json:
            show_matches(matches, [short(m.path) if m.path else f"array {m.item}" for m in matches])
        for note in matches.notes:
            if note not in said:
                said.add(note)
                say(f"Warning: {without_python_remarks(note)}")
        if not matches:
            say(f"No indexed image passes the filters for {each.path}.")


def _save_table(found: list[tuple[Asked, Any]], path: Path) -> None:
    from ..utils.csv_files import save_csv

    rows = [each.columns | match.as_row() for each, matches in found for match in matches]
    save_csv(path, rows, None if rows else ["query", "query_frame", "rank", "distance", "path"])
    say(f"Saved the matches as {path}.")


def _describe_run(match: Any) -> str:
    first, last = match.frames[0], match.frames[-1]
    if len(match.frames) == 1 and len(match.ids) > 1:
        return count(len(match.ids), "tile")
    if first.path == last.path:
        return f"frames {first.frame} to {last.frame}"
    return f"{count(len(match.frames), 'slice')}, {first.path.name} to {last.path.name}"


def _refuse_to_overwrite(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    read = {path.resolve() for path in inputs if path}
    for output in outputs:
        if output and output.resolve() in read:
            raise ValueError(f"Saving would overwrite {output}. Give --plot or --csv another name.")


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")
