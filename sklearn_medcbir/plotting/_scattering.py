"""Mosaics of scattering maps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ._figure import new_figure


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
    figure = new_figure(4.0 * columns, sum(heights))
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for down, row in enumerate(rows):
        for across, scales in enumerate(row):
            _show_mosaic(figure.add_subplot(grid[down, across]), scales, panels[scales])
    return figure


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
