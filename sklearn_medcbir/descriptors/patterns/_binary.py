"""Patterns that compare the pixels of one ring: LBP, LMeP and LWP."""

import math
from collections.abc import Iterator
from functools import lru_cache
from numbers import Real

import numpy as np

from ...utils.pickling import public
from ...utils.validation import check_choice, check_integer, check_number
from ._neighborhood import RING, Neighborhood, pack_bits
from ._pattern import LocalPattern
from ._rule_kernels import blend_reaches

EIGHT_BIT_RANGE = (0, 255)
# Only the middle of a range matters, and six of the eight bits vary only for pixels near it. The
# middle of the full 12-bit scale is dense bone, which would leave nearly all of a slice in 4 bins.
HOUNSFIELD_RANGE = (-1024, 1023)


@public
class LocalBinaryPattern(LocalPattern):
    """Histogram of which neighbours are at least as bright as each pixel (LBP).

    Parameters
    ----------
    n_points : int, default=8
        The number of neighbours, evenly spaced, counter-clockwise from east. Up to 16 for
        ``"plain"`` and ``"rotation_invariant"`` bins, and up to 64 for the other two.
    radius : float, default=1
        The radius of the circle, or half the side of the square, in pixels.
    ring : {"square", "circular"}, default="square"
        The shape on which the neighbours lie. Points between pixels are interpolated bilinearly.
    bins : str, default="plain"
        ``"plain"`` (256 bins for 8 points), ``"uniform"`` (59), ``"rotation_invariant"`` (36) or
        ``"rotation_invariant_uniform"`` (10). See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    References
    ----------
    Ojala et al., 1996 (square) and 2002 (circular, uniform, rotation-invariant).

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalBinaryPattern
    >>> pattern = LocalBinaryPattern(n_points=24, radius=2, ring="circular", bins="uniform")
    >>> pattern.transform([np.eye(16)]).shape
    (1, 555)
    """

    def __init__(
        self,
        *,
        n_points: int = 8,
        radius: float = 1,
        ring: str = "square",
        bins: str = "plain",
        n_jobs: int | None = None,
    ) -> None:
        self.n_points = n_points
        self.radius = radius
        self.ring = ring
        self.bins = bins
        self.n_jobs = n_jobs

    @property
    def n_bits(self) -> int:
        return self.n_points

    @property
    def margin(self) -> int:
        return math.ceil(self.radius)

    @property
    def _growth(self) -> int | None:
        on_pixels = all(row.is_integer() and col.is_integer() for row, col in self._offsets)
        return 1 if on_pixels else None

    @property
    def _offsets(self) -> list[list[float]]:
        return _ring_offsets(int(self.n_points), float(self.radius), self.ring)

    def _check_parameters(self) -> None:
        check_integer("n_points", self.n_points, 1, 64)
        check_number("radius", self.radius, strict=True)
        check_choice("ring", self.ring, ("square", "circular"))
        super()._check_parameters()

    def codes(self, at: Neighborhood) -> np.ndarray:
        """The code of each centre."""
        return pack_bits([_reaches_centre(at, row, col) for row, col in self._offsets])


@lru_cache
def _ring_offsets(n_points: int, radius: float, ring: str) -> list[list[float]]:
    """The row and column of each neighbour."""
    turns = np.arange(n_points) / n_points
    if ring == "circular":
        axes = [-np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]
    else:
        axes = [np.interp(8 * turns, range(8), axis, period=8) for axis in np.transpose(RING)]
    offsets = radius * np.transpose(axes)
    return np.where(abs(offsets - offsets.round()) < 1e-9, offsets.round(), offsets).tolist()


def _reaches_centre(at: Neighborhood, row: float, col: float) -> np.ndarray:
    if row.is_integer() and col.is_integer():
        return at(int(row), int(col)) >= at(0, 0)
    rows, cols = (math.floor(row), math.ceil(row)), (math.floor(col), math.ceil(col))
    corners = tuple(at(r, c) for r in rows for c in cols)
    return blend_reaches(corners, row % 1, col % 1, at(0, 0))


@public
class LocalMeshPattern(LocalPattern):
    """Histograms of how the eight neighbours of each pixel compare with one another (LMeP).

    Bit ``k`` of code ``j`` is set where neighbour ``k + j`` is at least neighbour ``k``. After
    Murala and Wu, 2014. Our choices: the square ring, and ``j`` = 1, 2 and 3, for 768 bins.

    Parameters
    ----------
    bins : str, default="plain"
        How codes map to bins. See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalMeshPattern
    >>> LocalMeshPattern(bins="uniform").transform([np.eye(16)]).shape
    (1, 177)
    """

    n_histograms = 3
    _growth = 1

    def codes(self, at: Neighborhood) -> Iterator[np.ndarray]:
        """The three codes of each centre."""
        ring = at.ring()
        for step in (1, 2, 3):
            yield pack_bits([ring[(k + step) % 8] >= ring[k] for k in range(8)])


@public
class LocalWaveletPattern(LocalPattern):
    """Histogram of how the Haar coefficients of each pixel's ring compare with it (LWP).

    After Dubey, Singh and Singh, 2015. Our choices: the square ring, counter-clockwise from
    east, and a centre that is mapped linearly from the grey range onto each coefficient's range.
    There are 256 bins, and the codes depend on absolute intensity.

    Parameters
    ----------
    level : {1, 2, 3}, default=2
        The number of Haar steps.
    intensity_range : "auto" or (float, float), default="auto"
        The lowest and highest value of the grey scale. ``"auto"`` is (0, 255) for an image whose
        values all lie within that, and for any other (-1024, 1023), the Hounsfield units around
        water. Values may lie outside the range. Give it for other scales, and for CT patches so
        small that they may fit in 0 to 255.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalWaveletPattern
    >>> LocalWaveletPattern(intensity_range=(0, 1)).transform([np.eye(16)]).shape
    (1, 256)
    """

    bins = "plain"

    def __init__(
        self,
        *,
        level: int = 2,
        intensity_range: str | tuple[float, float] = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.level = level
        self.intensity_range = intensity_range
        self.n_jobs = n_jobs

    @property
    def _growth(self) -> int:
        return 2 ** int(self.level)

    def _check_parameters(self) -> None:
        check_integer("level", self.level, 1, 3)
        match np.asarray(self.intensity_range, dtype=object).tolist():
            case "auto":
                pass
            case [Real() as low, Real() as high] if 0 < float(high) - float(low) < math.inf:
                pass
            case _:
                raise ValueError(
                    f"Got intensity_range={self.intensity_range!r}. Set intensity_range to 'auto' "
                    "or to the lowest and highest grey value, such as (0, 4095)."
                )
        super()._check_parameters()

    def _prepare(self, stack: np.ndarray) -> np.ndarray:
        """Measure from the middle of the range, in half steps, which keeps whole numbers whole."""
        if isinstance(self.intensity_range, str):
            low, high = stack.min((1, 2), keepdims=True), stack.max((1, 2), keepdims=True)
            eight_bit = (low >= EIGHT_BIT_RANGE[0]) & (high <= EIGHT_BIT_RANGE[1])
            twice_middle = np.where(eight_bit, sum(EIGHT_BIT_RANGE), sum(HOUNSFIELD_RANGE))
        else:
            twice_middle = np.array(sum(map(float, self.intensity_range)))
        doubled = np.multiply(stack, 2, dtype=np.float64)
        doubled -= twice_middle
        return doubled

    def codes(self, at: Neighborhood) -> np.ndarray:
        """The code of each centre, from values that are zero in the middle of the grey range."""
        sums, centre = at.ring(), at(0, 0)
        bits: list[np.ndarray] = []
        for _ in range(self.level):
            # Both sides are scaled by the square root of two that a Haar step would divide by.
            centre = centre + centre
            pairs = list(zip(sums[::2], sums[1::2], strict=True))
            bits = [a - b >= centre for a, b in pairs] + bits
            sums = [a + b for a, b in pairs]
        return pack_bits([total >= centre for total in sums] + bits)
