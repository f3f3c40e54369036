"""What a code rule is written with: shifted views of the pixels, and bits packed into codes."""

from collections.abc import Callable, Iterable

import numpy as np

RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


class Neighborhood:
    """The surroundings of many pixels at once, as ``LocalPattern.codes`` receives them.

    ``at(0, 0)`` is a flat array of centre pixels, and ``at(-1, 1)`` holds, for each of them,
    the pixel one row up and one column to the right. Some entries straddle the edge of an
    image; their codes are never counted.

    Parameters
    ----------
    values : ndarray of shape (rows * cols,)
        Rows of pixels, end to end.
    cols : int
        The length of a row.
    margin : int
        How far from the centre a rule may look.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.descriptors import Neighborhood
    >>> at = Neighborhood(np.arange(12), cols=4, margin=1)
    >>> at(0, 0), at(-1, 1)
    (array([5, 6]), array([2, 3]))
    """

    def __init__(self, values: np.ndarray, cols: int, margin: int) -> None:
        self.values = values.view()
        self.values.flags.writeable = False
        self.cols = cols
        self.margin = margin

    def __call__(self, row: int, col: int) -> np.ndarray:
        """The pixels ``row`` below and ``col`` to the right of the centres."""
        if max(abs(row), abs(col)) > self.margin:
            raise ValueError(
                f"A rule read the pixel at ({row}, {col}), beyond its margin of {self.margin}. "
                "Give the pattern a larger margin."
            )
        border = self.margin * (self.cols + 1)
        shift = row * self.cols + col
        return self.values[border + shift : len(self.values) - border + shift]

    def ring(self, radius: int = 1) -> list[np.ndarray]:
        """The eight neighbours on a square, counter-clockwise from east."""
        return [self(radius * row, radius * col) for row, col in RING]

    def derive(
        self, rule: Callable[["Neighborhood"], np.ndarray], margin: int = 1
    ) -> "Neighborhood":
        """The same centres in the image that ``rule`` computes, using up ``margin`` pixels."""
        derived = rule(Neighborhood(self.values, self.cols, margin))
        return Neighborhood(derived, self.cols, self.margin - margin)


def pack_bits(bits: Iterable[np.ndarray]) -> np.ndarray:
    """Join up to 64 boolean arrays into codes, with the first as the lowest bit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.descriptors import pack_bits
    >>> pixels = np.array([10, 20, 30])
    >>> pack_bits([pixels > 15, pixels > 25])
    array([0, 1, 3], dtype=uint8)
    """
    planes = [np.asarray(bit, dtype=bool) for bit in bits]
    codes = planes[-1].astype(np.min_scalar_type(2 ** len(planes) - 1))
    for plane in planes[-2::-1]:
        # NumPy adds bytes many times faster than it shifts them.
        codes += codes
        codes += plane.view(np.uint8)
    return codes
