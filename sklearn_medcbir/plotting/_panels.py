"""Drawing one image, with its box or as a close-up of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..io import Box, ImageLoader, Picture, Region, details_of, display_window, read_pictures
from ._figure import PLAIN_TEXT, caption

Window = tuple[float, float] | None

QUERY_COLOR, MATCH_COLOR = "#ffb000", "#00c8ff"
_MOST_PIXELS = 1024  # On a side. A slide is read from its pyramid, since it may not fit in memory.
_CLOSE_UP = 1.8  # The side of a close-up, over that of its box.


def window_for(query: Any) -> Window:
    """The window that all CT in a figure shares."""
    [picture] = read_pictures([_view(query, close_up=False)])
    return display_window(picture) if picture.details.unit == "hu" else None


def show(axes: Axes, image: Any, window: Window, color: str, *, close_up: bool = False) -> None:
    """Draw an image. A region is drawn as a box in its frame, or in a close-up."""
    view = _view(image, close_up=close_up)
    [picture] = read_pictures([view])
    spacing, extent = picture.details.spacing, None
    if isinstance(image, Region):
        extent = _edges(view.box)
        left, right, bottom, top = _edges(image.box)
        outline = Rectangle((left, top), right - left, bottom - top, fill=False, color=color)
        axes.add_patch(outline).set_linewidth(1.5)
    aspect = spacing[0] / spacing[1] if spacing and min(spacing) > 0 else 1.0
    axes.imshow(_levels(picture, window), cmap="gray", vmin=0, vmax=1, aspect=aspect, extent=extent)
    axes.set(xticks=[], yticks=[])


def lines_of(lines: Sequence[Any]) -> str:
    """Those of the lines that are known, cut to fit a panel."""
    texts = (" | ".join(map(str, line)) if isinstance(line, tuple) else line for line in lines)
    return "\n".join(caption(text) for text in texts if text is not None)


def write_below(axes: Axes, lines: Sequence[Any]) -> None:
    axes.set_xlabel(lines_of(lines), fontsize=8, **PLAIN_TEXT)


def _view(image: Any, *, close_up: bool) -> Any:
    """What to read of a region's frame: all of it, or a square around the box."""
    if not isinstance(image, Region):
        return image
    shape = np.array(details_of([image])[0].shape)
    start, stop = np.reshape(image.box, (2, 2))
    size = np.minimum(shape, int(_CLOSE_UP * max(stop - start)) + 8) if close_up else shape
    corner = ((start + stop - size) // 2).clip(0, shape - size)
    return Region(image.image, (*corner, *corner + size), shrink=max(1, size.max() / _MOST_PIXELS))


def _edges(box: Box) -> tuple[float, float, float, float]:
    """A box as matplotlib's extent, where a pixel's centre has whole coordinates."""
    top, left, bottom, right = (side - 0.5 for side in box)
    return left, right, bottom, top


def _levels(picture: Picture, window: Window) -> np.ndarray:
    """The pixels from 0 to 1."""
    if picture.details.unit != "hu" or window is None:
        window = display_window(picture)
    level, width = window
    [pixels] = ImageLoader(color=picture.pixels.ndim == 3).transform([picture])
    return ((pixels - level) / width + 0.5).clip(0, 1)
