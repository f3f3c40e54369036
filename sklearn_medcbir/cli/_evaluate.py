"""``medcbir evaluate``."""

from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from . import _options as options
from ._output import (
    SOME_FILES_FAILED,
    count,
    progress,
    save_figure,
    say,
    say_failed,
    show,
    show_json,
    show_table,
)
from ._reading import read_inventory

_SCORES = {
    "arp": "ARP",
    "arr": "ARR",
    "f_score": "F-score",
    "map": "mAP",
    "ndcg": "nDCG",
    "top1": "Top-1",
}
_MOST_CLASSES = 30


def evaluate(
    folder: options.Folder,
    retriever: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{options.RETRIEVERS}. Repeat it to compare several."),
    ] = None,
    labels: options.Labels = None,
    column: options.Columns = None,
    exclude: options.Exclude = None,
    crop: options.Crop = False,
    tile: options.Tile = None,
    mpp: options.Mpp = None,
    supervised: options.Supervised = False,
    intensity: options.Intensity = None,
    window: options.Window = None,
    k: options.K = 10,
    allow_copies: Annotated[
        bool, Option("--allow-copies", help="Do not look for copies, so a query may find its own.")
    ] = False,
    jobs: options.Jobs = -1,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Save a plot of precision against recall.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score retrievers on a labelled folder.

    A match is right if it shares a label with the query. No query meets its own patient or a copy
    of itself, and the table's folds are used if it has any.
    """
    from ..audit import DuplicateFinder
    from ..datasets import tile_hint
    from ..metrics import evaluate_dataset

    settings = {"supervised": supervised, "intensity": intensity, "window": window, "n_jobs": jobs}
    names = retriever or [options.default_retriever()]
    retrievers = {name: options.retriever_from(name, **settings) for name in names}
    cutting = {"crop": crop, "tile": tile, "mpp": mpp}
    with progress() as advance:
        inventory = read_inventory(folder, labels, column, exclude, jobs, advance, **cutting)
        shapes = [item.shape for item in inventory.items]
        if hint := next(
            filter(None, (tile_hint(shapes, one) for one in retrievers.values())), None
        ):
            say(hint)
        data = inventory.as_bunch()
        finder = None if allow_copies else DuplicateFinder(n_jobs=jobs)
        results = evaluate_dataset(
            retrievers, data, k=k, copy_finder=finder, n_jobs=jobs, progress=advance
        )
    failed = results[names[0]].failed
    say_failed(failed)
    if as_json:
        say(f"Labels come from {data.label_source}.")
        show_json([_record(name, results, data, k) for name in results])
    else:
        known = count(data.n_patients, "known patient")
        show(f"{count(len(data.images), 'image')}, {known}. Labels come from {data.label_source}.")
        show_scores(results, k)
        _show_differences(results)
        _show_classes(results, k)
    if plot:
        from ..plotting import plot_precision_recall

        save_figure(plot_precision_recall(results), plot)
    if data.failed or failed:
        raise Exit(SOME_FILES_FAILED)


def show_scores(results: dict[str, Any], k: int) -> None:
    for protocol in dict.fromkeys(result.protocol for result in results.values()):
        show(f"Protocol: {protocol}")
    titles = [f"{title} %" if key == "top1" else f"{title}@{k} %" for key, title in _SCORES.items()]
    show_table(
        ["Retriever", *titles, "ARP's 95% interval"],
        [
            [name, *(_percent(result[key]) for key in _SCORES), _span(result.interval)]
            for name, result in results.items()
        ],
    )


def _show_differences(results: dict[str, Any]) -> None:
    from ..metrics import compare_retrievers

    if len(results) > 1:
        show("")
    for best, other in combinations(sorted(results, key=lambda name: -results[name].arp), 2):
        pair = compare_retrievers(results[best], results[other])
        verdict = "could be chance" if pair.could_be_chance else "is unlikely to be chance"
        show(
            f"The ARP of {best} is {_percent(pair.difference)} points above that of {other} "
            f"(95% interval {_span(pair.interval)}). That {verdict}."
        )


def _show_classes(results: dict[str, Any], k: int) -> None:
    counts = next(iter(results.values())).class_counts
    largest = set(sorted(counts, key=lambda label: -counts[label])[:_MOST_CLASSES])
    show("")
    show_table(
        ["Class", "Queries", *(f"Precision@{k} % of {name}" for name in results)],
        [
            [label, f"{n:,}", *(_percent(result.per_class[label]) for result in results.values())]
            for label, n in counts.items()
            if label in largest
        ],
    )
    if len(counts) > len(largest):
        show(f"These are the {len(largest)} largest of {len(counts):,} classes. --json has all.")


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(_percent, interval))


def _record(name: str, results: dict[str, Any], data: Any, k: int) -> dict[str, Any]:
    from ..metrics import compare_retrievers

    result = results[name]
    return {
        "retriever": name,
        "k": k,
        **{key: result[key] for key in (*_SCORES, "interval", "per_class", "class_counts")},
        **{key: result[key].tolist() for key in ("precision", "recall")},
        "against": {
            other: compare_retrievers(result, results[other]) for other in results if other != name
        },
        "protocol": result.protocol,
        "label_source": data.label_source,
        "n_images": len(data.images),
        "n_patients": data.n_patients,
    }
