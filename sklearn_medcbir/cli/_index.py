"""``medcbir index`` and ``medcbir info``."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

from typer import Exit, Option

from . import _options as options
from ._garbage import importing
from ._output import (
    SOME_FILES_FAILED,
    count,
    progress,
    say,
    say_left_out,
    show,
    show_json,
    show_table,
)

_MOST_NAMES = 12


def index(
    folder: options.Folder,
    index: options.Index,
    retriever: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"{options.RETRIEVERS}. By default that of the existing index, or else fused.",
        ),
    ] = None,
    labels: options.Labels = None,
    column: options.Columns = None,
    exclude: options.Exclude = None,
    crop: options.Crop = False,
    tile: options.Tile = None,
    mpp: options.Mpp = None,
    regions: Annotated[
        bool, Option("--regions", help="Also store what a search with --box or --mask needs.")
    ] = False,
    approximate: Annotated[
        bool,
        Option("--approximate", help="Also prepare approximate search, for millions of images."),
    ] = False,
    supervised: options.Supervised = False,
    intensity: options.Intensity = None,
    window: options.Window = None,
    jobs: options.Jobs = -1,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Work on this Dask cluster. Its workers must see FOLDER at the same path.",
        ),
    ] = None,
) -> None:
    """Make a folder of images searchable, or update its index.

    Run it again to add new and changed files, forget deleted ones, or carry on after a stop. The
    index remembers its options, so a later run needs none.
    """
    from ..index import count_if_settled

    asked: dict[str, Any] = {
        "columns": options.columns_from(column),
        "exclude": exclude or None,
        "crop": crop or None,
        "tile": tile,
        "mpp": mpp,
        "regions": regions,
        "approximate": approximate,
    }
    choices = {"supervised": supervised, "intensity": intensity, "window": window}
    is_chosen = bool(retriever) or any(choices.values())
    is_plain = not is_chosen and all(value is None or value is False for value in asked.values())
    if is_plain and (n_images := count_if_settled(index, folder, labels)):
        show(f"{index} holds {count(n_images, 'image')}. Nothing has changed.")
        return

    from ..index import head_start

    reads_all_headers = not (index.exists() or exclude or tile or scheduler)
    with ExitStack() as stack:
        images = stack.enter_context(head_start(folder, jobs)) if reads_all_headers else folder
        with importing():
            from ..index import ImageIndex, UpdateWarning
        chosen = options.retriever_from(retriever, **choices) if is_chosen else None
        warnings.simplefilter("ignore", UpdateWarning)  # The whole report is printed.
        if scheduler:
            stack.enter_context(_cluster(scheduler))
        asked |= {"labels": labels, "n_jobs": jobs, "progress": stack.enter_context(progress())}
        built: Any = ImageIndex.build(index, images, chosen, **asked)
    report = built.report
    if report.label_source:
        say(f"Labels come from {report.label_source}.")
    if report.n_fitted:
        say(f"Fitted the retriever on {count(report.n_fitted, 'image')}.")
    say_left_out(report)
    for remark in report.remarks:
        say(remark)
    for note in report.notes:
        say(f"Note: {note}")
    show(
        f"{index} holds {count(len(built), 'image')}: {report.added:,} added, "
        f"{report.removed:,} removed, {report.relabelled:,} relabelled; "
        f"{count(len(report.failed), 'file')} failed."
    )
    if report.failed:
        raise Exit(SOME_FILES_FAILED)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            '--scheduler needs Dask. Run pip install ".[dask]" in the folder of the source.'
        ) from error
    with Client(address), parallel_config(backend="dask"):
        yield


def info(index: options.Index, as_json: options.Json = False) -> None:
    """Say what an index holds."""
    from ..index import describe_index

    facts = describe_index(index)
    if as_json:
        show_json(facts)
        return
    unfinished = "unfinished: an update is running, or was stopped and should be run again"
    rows = {
        "Index": facts["path"],
        "State": "finished" if facts["finished"] else unfinished,
        "Images": f"{facts['n_images']:,} in {count(facts['n_files'], 'file')}",
        "Patients": facts["n_patients"],
        "Series": facts["n_series"],
        **{name.capitalize(): _tally(facts[name]) for name in ("modalities", "units", "labels")},
        "Folders": ", ".join(facts["folders"]),
        "Cut into": _cutting(facts),
        "Retriever": ": ".join(filter(None, [facts["retriever_name"], facts["retriever"]])),
        "Fitted on": facts["n_fitted"] and count(facts["n_fitted"], "image"),
        "Vector length": facts["n_features"],
        "Search by a box": "yes" if facts["regions"] else None,
        "Approximate search": _approximate(facts["approximate"]),
        "Left out": ", ".join(
            f"{count(facts[key], 'file')} {why}"
            for key, why in (("n_masks", "as masks"), ("n_skipped", "with no image"))
            if facts[key]
        ),
        "Format": f"{facts['format_version']}, begun by release {facts['library_version']}",
    }
    failed = [("Failed", f"{path}: {reason}") for path, reason in facts["failed"].items()]
    show_table(["", ""], [row for row in rows.items() if row[1]] + failed)


def _cutting(facts: dict[str, Any]) -> str | None:
    if facts["tile"]:
        scale = f" at {facts['mpp']:g} microns per pixel" if facts["mpp"] else ""
        return f"tiles of {facts['tile']} pixels{scale}"
    return "the boxes or masks of the label table" if facts["crop"] else None


def _approximate(facts: dict[str, Any] | None) -> str | None:
    if facts is None:
        return None
    if facts["in_use"]:
        return f"finds {facts['recall']:.1%} of the ten nearest, as measured on this index"
    return "on, but not in use: searches of this index are exact"


def _tally(counts: dict[str, int]) -> str:
    names = [f"{name} ({n:,})" for name, n in sorted(counts.items(), key=lambda item: -item[1])]
    rest = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    return ", ".join(names[:_MOST_NAMES]) + rest
