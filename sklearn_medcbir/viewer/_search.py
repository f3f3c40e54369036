"""From a request to a search of the index, and from its matches to JSON or CSV."""

from contextlib import suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any, Literal

from starlette.responses import Response

from ..index import ImageIndex, Item, Match, UnknownPatientError
from ..io import Region, Scan, path_of
from ..utils.csv_files import write_csv
from . import _schema as schema
from ._archive import find_item, item_fields
from ._pictures import frame_of
from ._problems import Problem, as_problem, for_page

Format = Literal["json", "csv"]


def search_index(
    index: ImageIndex, search: schema.Search, format: Format, uploaded: Scan | None = None
) -> schema.Matches | Response:
    """Search by an indexed item, or by the `uploaded` slices if there are any."""
    asked = search.query
    if asked.box and (asked.scan or asked.run):
        raise Problem("invalid", "A query is a box or a scan. Give one of them.")
    if asked.box and not index.has_regions and not _holds_boxes(index):
        raise Problem(
            "no_regions",
            "Its index describes only whole images. Whoever looks after it can add what a box "
            "needs, by running medcbir index again with --regions.",
        )
    path: str | Path | None
    if uploaded:
        query, path = _from_files(uploaded, asked), path_of(uploaded.items[0])
    else:
        query, path = _from_index(index, asked), find_item(index, asked.item).path
    folders = [index.path.parent, *([Path(path).parent] if path else [])]
    try:
        matches, other_patients = _run(index, query, search)
    except ValueError as error:
        raise as_problem(error, folders) from None
    if format == "csv":
        return _as_csv(matches)
    return schema.Matches(
        matches=[_describe(match) for match in matches],
        other_patients=other_patients,
        notes=[for_page(note, folders) for note in matches.notes],
    )


def _run(index: ImageIndex, query: Any, search: schema.Search) -> tuple[Any, bool]:
    """The matches, and whether the query's patient was left out."""
    options = search.model_dump(include={"k", "where", "one_per", "patient", "unit"})
    options["like"] = [_example(index, reference) for reference in search.like]
    options["unlike"] = [_example(index, reference) for reference in search.unlike]
    if search.other_patients is None:
        with suppress(UnknownPatientError):
            return index.search([query], other_patients=True, **options)[0], True
    other_patients = bool(search.other_patients)
    return index.search([query], other_patients=other_patients, **options)[0], other_patients


def _holds_boxes(index: ImageIndex) -> bool:
    """Whether the items are crops or tiles, which a box meets as one more image."""
    return any(card.item.box for card in index.browse(count=1).cards)


def _from_index(index: ImageIndex, query: schema.Query) -> Any:
    item = find_item(index, query.item)
    if query.scan or query.run:
        return _run_of(index, item, query.run)
    if query.box is None:
        return item
    frame, _ = frame_of(index, item, *index.are_current([item]))
    return Region(frame, query.box, shrink=item.shrink)


def _from_files(scan: Scan, query: schema.Query) -> Any:
    last = len(scan.items) - 1
    if max(query.item, *query.run or [0]) > last:
        raise Problem("invalid", f"The files have the slices 0 to {last}. Name one of those.")
    if query.run:
        return Scan(scan.items[min(query.run) : max(query.run) + 1])
    if query.scan:
        return scan
    return Region(scan.items[query.item], query.box) if query.box else scan.items[query.item]


def _run_of(index: ImageIndex, item: Item, run: tuple[int, int] | None) -> list[Item]:
    items = index.stack(item.id)
    if run is None:
        return items
    places = [at for at, other in enumerate(items) if other.id in run]
    if len(places) < len(set(run)):
        raise Problem("invalid", f"The run {run} is not in the scan of image {item.id}.")
    return items[places[0] : places[-1] + 1]


def _example(index: ImageIndex, reference: schema.Reference) -> Any:
    item = find_item(index, reference.item)
    if reference.run:
        return _run_of(index, item, reference.run)
    return replace(item, box=reference.box) if reference.box else item


def _describe(match: Match) -> schema.Match:
    return schema.Match(
        **item_fields(match),
        rank=match.rank,
        distance=match.distance,
        run=(match.ids[0], match.ids[-1]) if match.ids else None,
        run_length=len(match.ids) if match.ids else None,
    )


def _as_csv(matches: list[Match]) -> Response:
    write_csv(table := StringIO(newline=""), [match.as_row() for match in matches])
    # Without the byte order mark of "utf-8-sig", Excel misreads accents.
    return Response(table.getvalue().encode("utf-8-sig", "backslashreplace"), media_type="text/csv")
