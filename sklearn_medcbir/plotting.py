"""Pictures of searches, scores and scattering maps.

Each function returns a :class:`matplotlib.figure.Figure` that pyplot does not know of, so it
needs no display and no closing. Call its ``savefig``, or let a notebook show it.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .io import ImageLoader, Picture, read_pictures
from .utils.validation import check_integer

__all__ = ["plot_matches", "plot_precision_recall", "plot_scattering"]

_PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_SOFT_TISSUE, _LUNG_AND_TISSUE = (40, 400), (-300, 1400)
_CAPTION_LENGTH = 26
_MARKERS = "osD^vPX"


def plot_matches(
    query: Any,
    matches: Sequence[Any],
    *,
    distances: Sequence[float],
    labels: Sequence[Any] | None = None,
    query_label: Any = None,
    names: Sequence[str] | None = None,
    query_name: str | None = None,
    window: tuple[float, float] | None = None,
    title: str | None = None,
    columns: int = 5,
) -> Figure:
    """Draw a query beside its matches, each with its rank, distance and label.

    Parameters
    ----------
    query : path, Frame, Picture or array
        The query image.
    matches : sequence of the same
        The matches, best first.
    distances : sequence of float
        The distance of each match.
    labels : sequence, default=None
        The label of each match, or None for one that has no label.
    query_label : object, default=None
        The query's label.
    names : sequence of str, default=None
        A line under each match, such as its file name.
    query_name : str, default=None
        A line under the query.
    window : (float, float), default=None
        The level and width for all images in Hounsfield units. By default it is a soft-tissue
        window, or one that shows lung too if the query has much of it.
    title : str, default=None
        A heading.
    columns : int, default=5
        The matches in a row.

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
    for name, values in (("distances", distances), ("labels", labels), ("names", names)):
        if values is not None and len(values) != len(matches):
            raise ValueError(f"Got {len(values)} {name} for {len(matches)} matches. Pass one each.")
    columns = min(columns, len(matches))
    rows = math.ceil(len(matches) / columns) if columns else 1
    span = min(rows, 2)
    figure = _new_figure(2.0 * (columns + span), 2.5 * rows + (0.4 if title else 0))
    grid = figure.add_gridspec(rows, columns + span)
    [picture] = read_pictures([query])
    window = _window_for(picture) if window is None else window
    axes = figure.add_subplot(grid[:span, :span])
    _show(axes, picture, window, ["Query", query_label], query_name)
    for at, picture in enumerate(read_pictures(matches)):
        axes = figure.add_subplot(grid[at // columns, span + at % columns])
        heading = [f"#{at + 1}   {distances[at]:.3g}", None if labels is None else labels[at]]
        _show(axes, picture, window, heading, None if names is None else names[at])
    if title:
        figure.suptitle(_printable(title), **_PLAIN_TEXT)
    return figure


def plot_precision_recall(results: Mapping[str, Any], *, title: str | None = None) -> Figure:
    """Draw precision against recall, with a curve for each retriever and a point for each k.

    Parameters
    ----------
    results : mapping of str to Bunch
        The result of :func:`~sklearn_medcbir.metrics.evaluate_retrieval` under each name.
    title : str, default=None
        A heading.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn_medcbir.plotting import plot_precision_recall
    >>> figure = plot_precision_recall({"mine": {"precision": [0.9, 0.8], "recall": [0.1, 0.2]}})
    >>> len(figure.axes[0].lines)
    1
    """
    if not results:
        raise ValueError("Got no results. Pass {name: result of evaluate_retrieval}.")
    figure = _new_figure(6.4, 4.4)
    axes = figure.add_subplot()
    for at, result in enumerate(results.values()):
        recall, precision = np.asarray(result["recall"]), np.asarray(result["precision"])
        marker, every = _MARKERS[at % len(_MARKERS)], math.ceil(len(recall) / 25)
        axes.plot(100 * recall, 100 * precision, marker=marker, markersize=4, markevery=every)
    axes.set(xlabel="Recall (%)", ylabel="Precision (%)", xlim=(0, None), ylim=(0, 102))
    axes.grid(alpha=0.3)
    # The names go in afterwards, because a legend drops those that begin with an underscore.
    legend = figure.legend(axes.lines, [""] * len(results), loc="outside right upper")
    for text, name in zip(legend.get_texts(), results, strict=True):
        text.set(text=_caption(name), **_PLAIN_TEXT)
    if title:
        axes.set_title(_printable(title), wrap=True, **_PLAIN_TEXT)
    return figure


def plot_scattering(maps: np.ndarray, paths: Sequence[tuple]) -> Figure:
    """Draw the scattering maps of one image, in a panel for each combination of scales.

    In a panel the first orientation runs across and the second runs down. A panel's maps share
    one colour scale.

    Parameters
    ----------
    maps : ndarray of shape (paths, h, w)
        One image's output of ``ScatteringTransformer``.
    paths : sequence of tuple
        Its ``paths_``, or the same selection from it as from ``maps``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.plotting import plot_scattering
    >>> figure = plot_scattering(np.ones((3, 8, 8)), [(), ((0, 0),), ((0, 1),)])
    >>> [axes.get_title() for axes in figure.axes]
    ['order 0', 'order 1: j1=0']
    """
    maps = np.asarray(maps)
    if maps.ndim != 3 or len(maps) != len(paths) or len(paths) == 0:
        raise ValueError(
            f"Got maps of shape {maps.shape} for {len(paths)} paths, but expected "
            "(paths, h, w). Pass one image's maps, such as maps[0], with the transformer's paths_."
        )
    panels: dict[tuple, dict[tuple, np.ndarray]] = {}
    for path, values in zip(paths, maps, strict=True):
        across, down = (*(angle for _, angle in path), 0, 0)[:2]
        panels.setdefault(tuple(scale for scale, _ in path), {})[down, across] = values
    columns = min(3, len(panels))
    rows = []
    for order in sorted({len(scales) for scales in panels}):
        alike = sorted(scales for scales in panels if len(scales) == order)
        rows += [alike[at : at + columns] for at in range(0, len(alike), columns)]
    heights = [4.0 if len(row[0]) == 2 else 1.4 for row in rows]
    figure = _new_figure(4.0 * columns, sum(heights))
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for down, row in enumerate(rows):
        for across, scales in enumerate(row):
            _show_mosaic(figure.add_subplot(grid[down, across]), scales, panels[scales])
    return figure


def _new_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def _printable(text: Any) -> str:
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", " ", str(text))


def _caption(text: Any) -> str:
    """Text that fits a panel. The middle goes, because names differ most at their ends."""
    line, half = _printable(text), _CAPTION_LENGTH // 2
    return line if len(line) <= _CAPTION_LENGTH else f"{line[: half - 1]}…{line[-half:]}"


def _window_for(query: Picture) -> tuple[float, float]:
    """Soft tissue, unless that would leave a good part of the body black."""
    lung = np.count_nonzero((query.pixels > -900) & (query.pixels < -500))
    return _LUNG_AND_TISSUE if lung > 0.3 * np.count_nonzero(query.pixels >= -500) else _SOFT_TISSUE


def _show(axes: Axes, picture: Picture, window: Any, heading: list[Any], name: str | None) -> None:
    pixels, details = picture.pixels, picture.details
    # Stretching a stained slide or a photograph would falsify its colours.
    as_it_is = details.unit == "hu" or (pixels.ndim == 3 and pixels.dtype == np.uint8)
    loader = ImageLoader(
        intensity="stored" if as_it_is else "relative", window=window, color=pixels.ndim == 3
    )
    [image] = loader.transform([picture])
    aspect = 1.0
    if details.spacing and min(details.spacing) > 0:
        aspect = details.spacing[0] / details.spacing[1]
    axes.imshow(image / 255 if as_it_is else image, cmap="gray", vmin=0, vmax=1, aspect=aspect)
    axes.set(xticks=[], yticks=[])
    lines = [_caption(line) for line in heading if line is not None]
    axes.set_title("\n".join(lines), fontsize=10, **_PLAIN_TEXT)
    if name is not None:
        axes.set_xlabel(_caption(name), fontsize=8, **_PLAIN_TEXT)


def _show_mosaic(axes: Axes, scales: tuple, tiles: dict[tuple, np.ndarray]) -> None:
    n_down, n_across = np.max(list(tiles), axis=0) + 1
    height, width = next(iter(tiles.values())).shape
    mosaic = np.full((n_down, height + 1, n_across, width + 1), np.nan, np.float32)
    for (down, across), values in tiles.items():
        mosaic[down, :-1, across, :-1] = values
    axes.imshow(
        mosaic.reshape(n_down * (height + 1), -1)[:-1, :-1],
        cmap="magma" if scales else "gray",
        extent=(-0.5, n_across - 0.5, n_down - 0.5, -0.5),
        aspect=height / width,
    )
    order = len(scales)
    axes.set_xticks(range(n_across if order else 0))
    axes.set_yticks(range(n_down if order == 2 else 0))
    axes.set(xlabel="orientation 1" if order else "", ylabel="orientation 2" if order == 2 else "")
    named = ", ".join(f"j{layer}={scale}" for layer, scale in enumerate(scales, start=1))
    axes.set_title(f"order {order}: {named}" if order else "order 0", fontsize=10)
