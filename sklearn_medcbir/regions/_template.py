"""A box with its surroundings, as a pattern to look for.

A place is a centre and a size, each as (down, across) in sides of the grid. It therefore means the
same in a map and in a summary.
"""

from typing import NamedTuple

import numpy as np

# How far beyond the box its surroundings reach, and how far away a place is still "the same".
_REACH = 1 / 8
# What the same place in the frame is worth, beside surroundings that agree in full.
_POSITION = 0.15


class Places(NamedTuple):
    """One place in each of several frames."""

    features: np.ndarray  # (n, channels, side, side)
    centres: np.ndarray  # (n, 2)
    sizes: np.ndarray  # (n, 2)


class Template:
    """A weighted sum of examples, each stretched to fit the box of the first.

    A window is a square of cells about a box. The first example's window falls on its own cells,
    so that it loses nothing by interpolation.
    """

    def __init__(self, examples: Places, shares: np.ndarray) -> None:
        self.examples, self.shares = examples, shares.astype(np.float32)
        self.side = examples.features.shape[-1]
        self.centre, self.size = examples.centres[0], examples.sizes[0]
        self.radius = min(self.side // 2, int(2.5 * self.side * self._spread(self.size).max()))
        in_cells = self.centre * self.side - 0.5
        self.shift = (in_cells - np.rint(in_cells)) / self.side
        steps = np.arange(-self.radius, self.radius + 1) / self.side
        self.offsets = steps - self.shift[:, None]  # (2, window): from the box's centre

    def windows(self, places: Places) -> np.ndarray:
        """Cut out each place, stretched to the box's size: (n, channels, window, window)."""
        points = places.centres[..., None] + (places.sizes / self.size)[..., None] * self.offsets
        taps = _cubic(points * self.side - 0.5, self.side)[:, :, None]
        return taps[:, 0] @ places.features @ taps[:, 1].swapaxes(-1, -2)

    def weights(self, scale: float | np.ndarray = 1.0) -> np.ndarray:
        """Two weightings of a window that each sum to 1: the box, and the box with surroundings."""
        size = np.maximum(self.size * scale, 1 / self.side)[:, None]
        box = ((size / 2 - np.abs(self.offsets)) * self.side + 0.5).clip(0, 1)
        around = np.exp(-0.5 * np.square(self.offsets / (self._spread(self.size) * scale)[:, None]))
        both = np.array([np.outer(*box), np.outer(*around)], np.float32)
        return both / both.sum(axis=(1, 2), keepdims=True)

    def filters(self, scale: float | np.ndarray = 1.0) -> np.ndarray:
        """The pattern at a scale under both weightings: (2, channels, window, window).

        The product of a filter with a window is about 1 if they are equal, and 0 if unrelated.
        """
        stretched = self.examples._replace(sizes=self.examples.sizes / scale)
        pattern = np.tensordot(self.shares, self.windows(stretched), 1)
        filters = self.weights(scale)[:, None] * pattern
        return filters / (filters * pattern).sum(axis=(1, 2, 3), keepdims=True).clip(1e-6)

    def grid(self) -> np.ndarray:
        """The centre of the box when a filter lies on each cell: (side, side, 2)."""
        return (
            np.moveaxis(np.indices((self.side, self.side)), 0, -1) + 0.5
        ) / self.side + self.shift

    @staticmethod
    def _spread(size: np.ndarray) -> np.ndarray:
        return np.hypot(size / 2, _REACH)


def nearness(centres: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From 1 for the same place in a frame to 0 for a distant one."""
    return np.exp(-0.5 * np.square((centres - others) / _REACH).sum(axis=-1)).astype(np.float32)


def position_cost(centres: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What a match loses for lying elsewhere in its frame, where surroundings count in full."""
    return _POSITION * (1 - nearness(centres, others))


def _cubic(points: np.ndarray, side: int) -> np.ndarray:
    """The Catmull-Rom weight of each cell for each point."""
    apart = np.abs(points.astype(np.float32)[..., None] - np.arange(side, dtype=np.float32))
    near, far = (1.5 * apart - 2.5) * apart * apart + 1, (2 - apart).clip(0)
    return np.where(apart < 1, near, 0.5 * far * far * (far - 1))
