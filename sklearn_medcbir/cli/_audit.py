"""``medcbir audit``."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

from . import _options as options
from ._output import (
    SOME_FILES_FAILED,
    count,
    progress,
    say,
    say_failed,
    short,
    show,
    show_json,
    show_table,
)
from ._reading import read_inventory

_LEAK = 4
_MOST_SHOWN = 3  # Findings of one kind.


def audit(
    folder: options.Folder,
    against: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="A second folder that must share no patient or picture."),
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Save a report with the findings' pictures.")
    ] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Save a row for each image of each finding.")
    ] = None,
    labels: options.Labels = None,
    against_labels: Annotated[
        Path | None, Option(metavar="TABLE", help="What --labels is, for the second folder.")
    ] = None,
    column: options.Columns = None,
    exclude: options.Exclude = None,
    crop: options.Crop = False,
    tile: options.Tile = None,
    mpp: options.Mpp = None,
    jobs: options.Jobs = -1,
    as_json: options.Json = False,
) -> None:
    """Look for copies, leaks, odd images and doubtful labels.

    A leak is a patient or a picture on both sides of a split: in train and test folders, in two of
    the table's folds, or in FOLDER and --against. The exit status is then 4. No image is changed.
    """
    from ..audit import audit_dataset

    _check_folders(folder, against, against_labels)
    outputs = {option: path for option, path in (("--html", html), ("--csv", csv)) if path}
    cutting = {"crop": crop, "tile": tile, "mpp": mpp}
    with progress() as advance:
        inventories = [
            read_inventory(one, table, column, exclude, jobs, advance, **cutting)
            for one, table in ((folder, labels), (against, against_labels))
            if one
        ]
        _check_outputs(outputs, inventories)
        data, other = inventories[0].as_bunch(), inventories[1].as_bunch() if against else None
        del inventories
        result = audit_dataset(data, against=other, n_jobs=jobs, progress=advance)
    told = data.failed | (other.failed if other else {})
    say_failed({path: why for path, why in result.failed.items() if path not in told})
    if as_json:
        say(f"Labels come from {data.label_source}.")
        show_json(_record(result, data))
    else:
        known = count(data.n_patients, "known patient")
        show(f"{count(len(data.images), 'image')}, {known}. Labels come from {data.label_source}.")
        _show_summary(result, knows_patients=data.n_patients > 0)
    if csv:
        result.save_csv(csv)
        say(f"Saved the findings as {csv}.")
    if html:
        result.save_html(html, title=f"Audit of {folder.resolve().name}", n_jobs=jobs)
        say(f"Saved the report as {html}.")
    elif result.findings and not (csv or as_json):
        say("Add --html report.html to see the pictures, or --csv findings.csv for all findings.")
    if result.has_leak or result.failed:
        raise Exit(_LEAK if result.has_leak else SOME_FILES_FAILED)


def _check_folders(folder: Path, against: Path | None, against_labels: Path | None) -> None:
    if against is None:
        if against_labels:
            raise BadParameter("It needs --against.", param_hint="--against-labels")
        return
    first, second = folder.resolve(), against.resolve()
    if first.is_relative_to(second) or second.is_relative_to(first):
        raise BadParameter(
            f"{folder} and {against} overlap, so images would be compared with themselves. Name "
            "two separate folders.",
            param_hint="--against",
        )


def _check_outputs(outputs: dict[str, Path], inventories: list[Any]) -> None:
    """Refuse, before the long work, what could not be written or would replace an input."""
    for option, path in outputs.items():
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise BadParameter(
                f"Got {path}. Name a file in a folder that exists.", param_hint=option
            )
        for one in inventories if path.exists() else ():
            inputs = {*(item.path for item in one.items), *one.masks, *one.tables, *one.failed}
            if any(file.exists() and file.samefile(path) for file in inputs):
                raise BadParameter(f"{path} is a file of the data set.", param_hint=option)


def _show_summary(result: Any, *, knows_patients: bool) -> None:
    show("")
    show_table(
        ["Check", "Findings", "Images", ""],
        [
            [line["check"], "-", "-", f"Not checked: {line['unchecked']}."]
            if line["unchecked"]
            else [line["check"], f"{line['n_findings']:,}", f"{line['n_images']:,}", ""]
            for line in result.summary()
        ],
    )
    files: dict[int, dict[str, None]] = {}
    for record in result.records():
        files.setdefault(record["finding"], {})[record["path"]] = None
    for kind in dict.fromkeys(finding.kind for finding in result.findings):
        found = [(at, one) for at, one in enumerate(result.findings, start=1) if one.kind == kind]
        show("")
        for number, finding in found[:_MOST_SHOWN]:
            names = [short(Path(path)) for path in list(files[number])[:2]]
            show(f"{number}. {finding.description}")
            show(f"   {', '.join(names)}{', ...' * (len(files[number]) > len(names))}")
        if len(found) > _MOST_SHOWN:
            show(f"... and {len(found) - _MOST_SHOWN:,} more of this kind.")
    if "leaks" not in result.unchecked:
        show("")
        limit = (
            "" if knows_patients else ", but no patient is known, so only pictures were compared"
        )
        show("There is a leak." if result.has_leak else f"No leak was found{limit}.")


def _record(result: Any, data: Any) -> dict[str, Any]:
    return {
        "has_leak": result.has_leak,
        "n_images": len(data.images),
        "n_patients": data.n_patients,
        "label_source": data.label_source,
        "summary": result.summary(),
        "records": result.records(),
        "failed": {str(path): reason for path, reason in result.failed.items()},
    }
