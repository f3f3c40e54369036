"""What all plots share: a figure of their own, and users' text as plain text."""

import re
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_CAPTION_LENGTH = 26


def new_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def printable(text: Any) -> str:
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", " ", str(text))


def caption(text: Any) -> str:
    """Text that fits a panel. The middle goes, because names differ most at their ends."""
    line, half = printable(text), _CAPTION_LENGTH // 2
    return line if len(line) <= _CAPTION_LENGTH else f"{line[: half - 1]}…{line[-half:]}"
