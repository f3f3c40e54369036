"""Patterns that compare derivatives: LDP and LTrP."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...utils.pickling import public
from ...utils.validation import check_integer
from ._neighborhood import RING, Neighborhood, pack_bits
from ._pattern import LocalPattern


def _step(at: Neighborhood, row: int, col: int) -> np.ndarray:
    return at(row, col) - at(0, 0)


def _sign(at: Neighborhood) -> np.ndarray:
    return (at(0, 0) > 0).view(np.int8) - (at(0, 0) < 0).view(np.int8)


@public
class LocalDerivativePattern(LocalPattern):
    """Histograms of where a derivative changes sign between a pixel and its neighbours (LDP).

    After Zhang et al., 2010; this is not the local directional pattern. Derivatives towards
    east, north-east, north and north-west give 1024 bins. Our choices: the square ring, and a
    derivative of zero counts as a change of sign.

    Parameters
    ----------
    order : int, default=2
        The order of the pattern, from 2 to 8. It compares derivatives of one order less.
    bins : str, default="plain"
        How codes map to bins. See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalDerivativePattern
    >>> LocalDerivativePattern().transform([np.eye(16)]).shape
    (1, 1024)
    """

    n_histograms = 4

    def __init__(self, *, order: int = 2, bins: str = "plain", n_jobs: int | None = None) -> None:
        self.order = order
        self.bins = bins
        self.n_jobs = n_jobs

    @property
    def margin(self) -> int:
        return self.order

    @property
    def _growth(self) -> int:
        return 2 ** (int(self.order) - 1)

    def _check_parameters(self) -> None:
        check_integer("order", self.order, 2, 8)
        super()._check_parameters()

    def codes(self, at: Neighborhood) -> Iterator[np.ndarray]:
        """The code of each centre in each of the four directions."""
        for row, col in RING[:4]:
            derivative = at
            for _ in range(self.order - 1):
                derivative = derivative.derive(partial(_step, row=row, col=col))
            sign = derivative.derive(_sign, margin=0)
            yield pack_bits([sign(0, 0) * neighbor <= 0 for neighbor in sign.ring()])


def _quadrant(at: Neighborhood) -> np.ndarray:
    """0 to 3, counter-clockwise from the one where the image rises to both east and north."""
    west, south = at(0, 1) < at(0, 0), at(-1, 0) < at(0, 0)
    return pack_bits([west ^ south, south])


def _squared_gradient(at: Neighborhood) -> np.ndarray:
    wide = np.int32 if at.values.dtype == np.int16 else np.float64
    return np.square(_step(at, 0, 1), dtype=wide) + np.square(_step(at, -1, 0), dtype=wide)


@public
class LocalTetraPattern(LocalPattern):
    """Histograms of how the gradient's quadrant and size change around each pixel (LTrP).

    A pixel's code for each of the three other quadrants marks the neighbours whose gradient
    lies there. With four quadrants for the pixel that makes twelve histograms, and a thirteenth
    compares the gradients' sizes: 3328 bins.

    After Murala, Maheshwari and Balasubramanian, 2012. Our choices: the square ring, a pixel
    votes only in the histograms of its own quadrant, and an equal size sets the bit.

    Parameters
    ----------
    bins : str, default="plain"
        How codes map to bins. See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalTetraPattern
    >>> LocalTetraPattern(bins="uniform").transform([np.eye(16)]).shape
    (1, 767)
    """

    margin = 2
    n_histograms = 13
    _growth = 2

    def codes(self, at: Neighborhood) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The four votes of each centre, as histogram numbers and codes."""
        quadrant = at.derive(_quadrant)
        own = quadrant(0, 0)
        for rank in range(3):
            other = (own <= rank).view(np.uint8) + rank
            yield 3 * own + rank, pack_bits([neighbor == other for neighbor in quadrant.ring()])
        size = at.derive(_squared_gradient)
        yield np.full_like(own, 12), pack_bits([other >= size(0, 0) for other in size.ring()])
