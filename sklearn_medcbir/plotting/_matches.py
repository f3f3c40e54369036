"""A query beside its matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..io import Frame, ImageLoader, Region, Scan, locate, read_pictures
from ..utils.validation import check_integer
from ._figure import PLAIN_TEXT, new_figure, printable
from ._panels import MATCH_COLOR, QUERY_COLOR, Window, lines_of, show, window_for, write_below


@dataclass(frozen=True)
class _Entry:
    """The query or a match, with what is written beside it."""

    image: Any
    run: Sequence[Any]  # Its slices, for a search by a scan.
    heading: str = "Query"
    label: Any = None
    patient: str | None = None
    name: str | None = None


def plot_matches(
    query: Any,
    matches: Sequence[Any],
    *,
    distances: Sequence[float] | None = None,
    labels: Sequence[Any] | None = None,
    query_label: Any = None,
    names: Sequence[str] | None = None,
    query_name: str | None = None,
    window: tuple[float, float] | None = None,
    title: str | None = None,
    columns: int = 5,
) -> Figure:
    """Draw a query beside its matches, each with its rank, distance and label.

    A box is drawn in its frame, with a close-up below. For a scan, the query's run of slices is
    drawn above the run of each match.

    Parameters
    ----------
    query : path, Frame, Picture, array, Region, Scan or Match
        The query.
    matches : sequence of Match, or of images
        The matches, best first. A :class:`~sklearn_medcbir.Match` brings its own distance, label,
        patient, file and slice.
    distances : sequence of float, default=None
        The distance of each match.
    labels : sequence, default=None
        The label of each match, or None for one that has no label.
    query_label : object, default=None
        The query's label.
    names : sequence of str, default=None
        A line under each match. By default it names the file and the slice.
    query_name : str, default=None
        A line under the query, with the same default.
    window : (float, float), default=None
        The level and width for all images in Hounsfield units. By default it is a soft-tissue
        window, or one that shows lung too if the query has much of it.
    title : str, default=None
        A heading.
    columns : int, default=5
        The matches in a row. For a scan, the most slices that are drawn of a run.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> from sklearn_medcbir.plotting import plot_matches
    >>> images = make_phantoms(n_patients=1).images
    >>> figure = plot_matches(images[0], images[1:3], distances=[0.1, 0.2])
    >>> len(figure.axes)
    3
    """
    check_integer("columns", columns)
    ImageLoader(window=window).fit(None)  # Refuses a bad window.
    for name, values in (("distances", distances), ("labels", labels), ("names", names)):
        if values is not None and len(values) != len(matches):
            raise ValueError(f"Got {len(values)} {name} for {len(matches)} matches. Pass one each.")
    entries = [_entry(query, query_label, query_name)]
    for at, match in enumerate(matches):
        label, name_ = (None if given is None else given[at] for given in (labels, names))
        distance = getattr(match, "distance", None) if distances is None else distances[at]
        heading = f"#{getattr(match, 'rank', at + 1)}"
        heading += "" if distance is None else f"   {distance:.3g}"
        entries.append(replace(_entry(match, label, name_), heading=heading))
    window = window_for(entries[0].image) if window is None else window
    if isinstance(query, Scan) or len(entries[0].run) > 1:
        figure = _draw_runs(entries, columns, window)
    else:
        figure = _draw_grid(entries, columns, window)
    if title:
        figure.set_figheight(figure.get_figheight() + 0.4)
        figure.suptitle(printable(title), **PLAIN_TEXT)
    return figure


def _entry(shown: Any, label: Any, name: str | None) -> _Entry:
    if isinstance(shown, Scan):
        # Tiles have no frame to be scrolled through, so each is drawn as it is.
        run = shown.items if shown.ordered else _spread(shown.items, 12)
        middle = run[len(run) // 2]
        run = run if shown.ordered else list(read_pictures(run))
        return _Entry(middle, run, label=label, patient=shown.details[0].patient, name=name)
    if not hasattr(shown, "pixel_hash") and not hasattr(shown, "rank"):
        return _Entry(shown, [shown], label=label, name=name)
    if shown.path is None:
        raise ValueError(
            "A match was indexed as an array or a vector, so there is no file to draw. Pass the "
            "images in place of the matches (images[match.item] in Python)."
        )
    box = getattr(shown, "box", None)
    frames = [Frame(shown.path, shown.frame), *dict.fromkeys(getattr(shown, "frames", None) or ())]
    image, *run = (frame if box is None else Region(frame, box) for frame in frames)
    label = shown.label if label is None else label
    return _Entry(image, run or [image], label=label, patient=shown.patient, name=name)


def _draw_grid(entries: list[_Entry], columns: int, window: Window) -> Figure:
    """The query on the left, and the matches in rows. Close-ups get rows of their own."""
    n_matches = len(entries) - 1
    columns = min(columns, n_matches)
    rows = math.ceil(n_matches / columns) if columns else 1
    span = min(rows, 2)
    depth = 1 + any(isinstance(entry.image, Region) for entry in entries)
    figure = new_figure(2.0 * (columns + span), (0.7 + 1.95 * depth) * rows)
    grid = figure.add_gridspec(rows * depth, columns + span)
    for at, entry in enumerate(entries):
        row, col = divmod(at - 1, columns) if at else (0, -span)
        side, color = (1, MATCH_COLOR) if at else (span, QUERY_COLOR)
        for close_up in range(1 + isinstance(entry.image, Region)):
            top = row * depth + close_up * side
            axes = figure.add_subplot(grid[top : top + side, span + col : span + col + side])
            show(axes, entry.image, window, color, close_up=bool(close_up))
            if not close_up:
                axes.set_title(lines_of([entry.heading, entry.label]), fontsize=10, **PLAIN_TEXT)
        write_below(axes, [entry.patient, entry.name or _name(entry.image)])
    return figure


def _draw_runs(entries: list[_Entry], columns: int, window: Window) -> Figure:
    """A row for each run, of slices that are evenly spread from its first to its last."""
    columns = min(columns, max(len(entry.run) for entry in entries))
    figure = new_figure(2.0 * (columns + 1), 2.15 * len(entries))
    grid = figure.add_gridspec(len(entries), columns + 1)
    for row, entry in enumerate(entries):
        margin = figure.add_subplot(grid[row, 0])
        margin.set_axis_off()
        length = f"{len(entry.run)} slices" if len(entry.run) > 1 else None
        lines = lines_of([entry.heading, entry.label, entry.patient, entry.name, length])
        margin.text(1, 0.5, lines, ha="right", va="center", fontsize=9, **PLAIN_TEXT)
        for col, image in enumerate(_spread(entry.run, columns), start=1):
            axes = figure.add_subplot(grid[row, col])
            show(axes, image, window, MATCH_COLOR if row else QUERY_COLOR)
            write_below(axes, [_name(image)])
    return figure


def _spread(run: Sequence[Any], most: int) -> list[Any]:
    return [run[round(at)] for at in np.linspace(0, len(run) - 1, min(most, len(run)))]


def _name(image: Any) -> str | None:
    path, frame, _ = locate(image)
    return path and Path(path).name + f", slice {frame}" * bool(frame)
