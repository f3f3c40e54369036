"""Curves of retrieval scores."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ._figure import PLAIN_TEXT, caption, new_figure, printable

_MARKERS = "osD^vPX"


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
    figure = new_figure(6.4, 4.4)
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
        text.set(text=caption(name), **PLAIN_TEXT)
    if title:
        axes.set_title(printable(title), wrap=True, **PLAIN_TEXT)
    return figure
