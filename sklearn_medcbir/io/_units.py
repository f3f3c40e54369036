"""Whether values are Hounsfield units, where no header says so."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ._intensity import HU_RANGE
from ._types import Picture

AIR_BELOW = -500


class UnitTally:
    """Counts the grey values of a volume, a part at a time, to tell their unit."""

    def __init__(self) -> None:
        self._air = self._white = self._all = 0

    def add(self, values: np.ndarray) -> None:
        self._air += int(np.count_nonzero(values < AIR_BELOW))
        self._white += int(np.count_nonzero(values > HU_RANGE[1]))
        self._all += values.size

    @property
    def unit(self) -> str:
        """Only CT has air. A few such values among many that would be white are MR's overshoot."""
        overshoot = self._white > max(0.1 * self._all, 10 * self._air)
        return "hu" if self._air and not overshoot else "relative"


def unit_of(frames: Iterable[np.ndarray]) -> str:
    """The one unit of some frames."""
    tally = UnitTally()
    for pixels in frames:
        if pixels.ndim == 2 and pixels.dtype.kind in "if":
            tally.add(pixels)
    return tally.unit


def in_unit(picture: Picture, unit: str | None, name: str) -> Picture:
    """A picture in the unit that the user states. ``name`` is what an error calls its values."""
    if unit is None or unit == picture.details.unit:
        return picture
    if unit == "hu":
        low, white = picture.pixels.min(), np.mean(picture.pixels > HU_RANGE[1])
        # Little of a body is that dense, and around dense bone some tissue is below 0.
        if white > (0.05 if low >= 0 else 0.5):
            raise ValueError(
                f"{name} run from {low:g} to {picture.pixels.max():g}, with {white:.0%} above "
                f"{HU_RANGE[1]:g}, so they cannot be Hounsfield units. Subtract the offset that "
                "they were saved with, such as 1024 or 32768, or treat them as relative."
            )
    return Picture(picture.pixels, replace(picture.details, unit=unit))
