"""``medcbir search``."""

from collections import defaultdict
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from . import _options as options
from ._output import save_figure, say, short, show, show_json, show_table


class Group(StrEnum):
    series = "series"
    patient = "patient"


def search(
    index: options.Index,
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", help="Image files, in the index or not.")
    ],
    k: options.K = 10,
    frame: Annotated[
        int | None,
        Option(metavar="N", min=0, help="The frame of a query with several, counted from 0."),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=VALUE",
            help="Keep only matches with this label, patient, study, series, instance, modality, "
            "body_part, unit or localizer. Repeat a field to allow several values.",
        ),
    ] = None,
    other_patients: Annotated[
        bool, Option("--other-patients", help="Leave out the query's own patient.")
    ] = False,
    one_per: Annotated[Group | None, Option(help="Give only the best match of each.")] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save a picture of the matches. A second query's name ends in -2, and so on.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find the indexed images that are most like a query."""
    filters = _filters(where or [])
    pictures = [_numbered(plot, number) for number, _ in enumerate(queries, 1) if plot]

    from ..index import ImageIndex

    opened = ImageIndex.open(index)
    if not opened.finished:
        say(f"Warning: {index} is unfinished, so some images may be missing from the matches.")
    frames = [_frame(query, frame) for query in queries]
    results = opened.search(
        frames, k, where=filters, other_patients=other_patients, one_per=one_per and one_per.value
    )
    if as_json:
        show_json(
            [
                {"query": query.path, "query_frame": query.frame, **asdict(match)}
                for query, matches in zip(frames, results, strict=True)
                for match in matches
            ]
        )
    for query, matches in zip(frames, results, strict=True):
        if not as_json:
            show(f"Query: {query.path}" + f", frame {frame}" * (frame is not None))
            show_matches(matches, [short(m.path) if m.path else f"array {m.item}" for m in matches])
        if not matches:
            say(f"No indexed image passes the filters for {query.path}.")
    read = {opened.path, *queries, *(match.path for matches in results for match in matches)}
    for picture, query, matches in zip(pictures, frames, results, strict=False):
        if picture.resolve() in {path.resolve() for path in read if path}:
            raise ValueError(f"The picture would overwrite {picture}. Give --plot another name.")
        save_figure(draw_matches(query, matches), picture)


def show_matches(matches: list[Any], names: list[Any]) -> None:
    framed = any(match.frame for match in matches)
    rows = [
        (m.rank, f"{m.distance:.4f}", m.label, m.patient, name, m.frame if framed else None)
        for m, name in zip(matches, names, strict=True)
    ]
    if rows:
        show_table(["Rank", "Distance", "Label", "Patient", "File", "Frame"], rows)


def draw_matches(query: Any, matches: list[Any], **captions: Any) -> Any:
    from ..io import Frame
    from ..plotting import plot_matches

    if any(match.path is None for match in matches):
        raise ValueError("Some matches were indexed as arrays, so there is no file to draw.")
    return plot_matches(
        query,
        [Frame(match.path, match.frame) for match in matches],
        distances=[match.distance for match in matches],
        labels=[match.label for match in matches],
        names=[match.path.name + f" #{match.frame}" * bool(match.frame) for match in matches],
        query_name=query.path.name,
        **captions,
    )


def _filters(conditions: list[str]) -> dict[str, list[str]]:
    filters = defaultdict(list)
    for condition in conditions:
        field, equals, value = condition.partition("=")
        if not equals:
            raise BadParameter(
                f"--where takes FIELD=VALUE, such as modality=CT, not {condition!r}."
            )
        filters[field.strip().lower().replace("-", "_")].append(value)
    return filters


def _frame(path: Path, number: int | None) -> Any:
    from ..io import Frame, count_frames

    if number is None and (n_frames := count_frames(path)) > 1:
        raise ValueError(
            f"{path} has {n_frames} frames. Choose one with --frame 0..{n_frames - 1}."
        )
    return Frame(path, number or 0)


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")
