"""``medcbir evaluate``."""

import warnings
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
    say_problems,
    show,
    show_json,
    show_table,
)

_SCORES = {"arp": "ARP", "arr": "ARR", "f_score": "F-score", "map": "mAP", "top1": "Top-1"}


def evaluate(
    folder: options.Folder,
    retriever: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"{options.RETRIEVERS}. Repeat it to compare several."),
    ] = None,
    labels: options.Labels = None,
    supervised: options.Supervised = False,
    intensity: options.Intensity = None,
    window: options.Window = None,
    k: options.K = 10,
    jobs: options.Jobs = -1,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Save a plot of precision against recall.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score retrievers on a labelled folder.

    A match is right if it has the query's label. Patients are kept apart whenever two or more are
    known, and the table's folds are used if it has any.
    """
    from ..datasets import load_folder
    from ..index._evaluate import evaluate_dataset

    settings = {"supervised": supervised, "intensity": intensity, "window": window, "n_jobs": jobs}
    names = retriever or [options.default_retriever()]
    retrievers = {name: options.retriever_from(name, **settings) for name in names}
    results = {}
    with progress() as advance:
        advance("Reading headers", 0, 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* missing file")  # Each is named below.
            data = load_folder(folder, labels)
        advance("Reading headers", 1, 1)
        say_problems(data.skipped, data.failed, data.missing)
        for name, chosen in retrievers.items():
            results[name] = evaluate_dataset(chosen, data, k=k, name=name, progress=advance)
            data.failed |= results[name].failed
            say_problems([], results[name].failed, [])
    if as_json:
        say(f"Labels come from {data.label_source}.")
        show_json([_record(name, result, data, k) for name, result in results.items()])
    else:
        known = count(data.n_patients, "known patient")
        show(f"{count(len(data.images), 'image')}, {known}. Labels come from {data.label_source}.")
        show_scores(results, k)
    if plot:
        from ..plotting import plot_precision_recall

        save_figure(plot_precision_recall(results), plot)
    if data.failed:
        raise Exit(SOME_FILES_FAILED)


def show_scores(results: dict[str, Any], k: int) -> None:
    for protocol in dict.fromkeys(result.protocol for result in results.values()):
        show(f"Protocol: {protocol}")
    show_table(
        [
            "Retriever",
            *(
                f"{title} %" if key == "top1" else f"{title}@{k} %"
                for key, title in _SCORES.items()
            ),
        ],
        [
            [name, *(f"{100 * result[key]:.1f}" for key in _SCORES)]
            for name, result in results.items()
        ],
    )


def _record(name: str, result: Any, data: Any, k: int) -> dict[str, Any]:
    return {
        "retriever": name,
        "k": k,
        **{key: float(result[key]) for key in _SCORES},
        **{key: result[key].tolist() for key in ("precision", "recall")},
        "protocol": result.protocol,
        "label_source": data.label_source,
        "n_images": len(data.images),
        "n_patients": data.n_patients,
    }
