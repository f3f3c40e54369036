"""Patterns that ignore differences below a threshold: LTP, LTCoP and SS-3D-LTP."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...utils.pickling import public
from ...utils.validation import check_integer, check_number
from ._neighborhood import RING, Neighborhood
from ._pattern import LocalPattern
from ._rule_kernels import convolve, ternary_codes


def _rises_and_falls(
    starts: Sequence[np.ndarray], ends: Sequence[np.ndarray], threshold: float
) -> np.ndarray:
    """The code of which of eight steps rise by ``threshold``, and that of which fall by it."""
    dtype = starts[0].dtype
    if dtype.kind == "i":
        threshold = min(math.ceil(threshold), np.iinfo(dtype).max)
    codes = np.empty((2, len(starts[0])), np.uint16)
    ternary_codes(tuple(starts), tuple(ends), dtype.type(threshold), *codes)
    return codes


@public
class LocalTernaryPattern(LocalPattern):
    """Histograms of which neighbours are clearly brighter, and clearly darker (LTP).

    After Tan and Triggs, 2010. Our choices: the square ring and the default threshold. The two
    histograms give 512 bins.

    Parameters
    ----------
    threshold : float, default=5
        The smallest difference that counts, in grey levels or Hounsfield units. Lower it for
        images scaled to 0 to 1.
    radius : int, default=1
        Half the side of the square on which the eight neighbours lie.
    bins : str, default="plain"
        How codes map to bins. See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalTernaryPattern
    >>> LocalTernaryPattern(threshold=10).transform([255 * np.eye(16)]).shape
    (1, 512)
    """

    n_histograms = 2
    _growth = 2

    def __init__(
        self,
        *,
        threshold: float = 5,
        radius: int = 1,
        bins: str = "plain",
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.radius = radius
        self.bins = bins
        self.n_jobs = n_jobs

    @property
    def margin(self) -> int:
        return self.radius

    def _check_parameters(self) -> None:
        check_number("threshold", self.threshold, strict=True)
        check_integer("radius", self.radius)
        super()._check_parameters()

    def codes(self, at: Neighborhood) -> np.ndarray:
        """The upper and the lower code of each centre."""
        return _rises_and_falls([at(0, 0)] * 8, at.ring(at.margin), self.threshold)


@public
class LocalTernaryCooccurrencePattern(LocalPattern):
    """Histograms of the directions in which two steps both rise, and both fall (LTCoP).

    After Murala and Wu, 2013. Our choices: square rings of radius 1 and 2, and the default
    threshold. The two histograms give 512 bins.

    Parameters
    ----------
    threshold : float, default=1
        The smallest step that counts, in grey levels or Hounsfield units. On whole numbers the
        default is the bare sign of the step.
    bins : str, default="plain"
        How codes map to bins. See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalTernaryCooccurrencePattern
    >>> LocalTernaryCooccurrencePattern().transform([255 * np.eye(16)]).shape
    (1, 512)
    """

    margin = 2
    n_histograms = 2
    _growth = 2

    def __init__(
        self, *, threshold: float = 1, bins: str = "plain", n_jobs: int | None = None
    ) -> None:
        self.threshold = threshold
        self.bins = bins
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        check_number("threshold", self.threshold, strict=True)
        super()._check_parameters()

    def codes(self, at: Neighborhood) -> np.ndarray:
        """The rising and the falling code of each centre."""
        inner = _rises_and_falls([at(0, 0)] * 8, at.ring(), self.threshold)
        return inner & _rises_and_falls(at.ring(), at.ring(2), self.threshold)


@public
class SphericalTernaryPattern(LocalPattern):
    """Ternary patterns on five planes through an image and its smoothed copies (SS-3D-LTP).

    Three Gaussians turn the image into a stack of three layers. One ring lies in the middle
    layer, and four stand across the layers. Their upper and lower codes give 2560 bins.

    After Murala and Wu, 2015. Our choices: the widths of the Gaussians, cut at four standard
    deviations; mirrored borders; the order of the rings; and the default threshold.

    Parameters
    ----------
    threshold : float, default=5
        The smallest difference that counts, in grey levels or Hounsfield units.
    sigmas : (float, float, float), default=(0.5, 1, 2)
        The standard deviations of the Gaussians, in pixels.
    bins : str, default="plain"
        How codes map to bins. See :class:`LocalPattern`.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import SphericalTernaryPattern
    >>> SphericalTernaryPattern(bins="uniform").transform([255 * np.eye(16)]).shape
    (1, 590)
    """

    n_histograms = 10

    def __init__(
        self,
        *,
        threshold: float = 5,
        sigmas: tuple[float, float, float] = (0.5, 1, 2),
        bins: str = "plain",
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.sigmas = sigmas
        self.bins = bins
        self.n_jobs = n_jobs

    @property
    def margin(self) -> int:
        return 1 + _reach(max(self.sigmas))

    @property
    def _min_side(self) -> int:
        return 3

    def _check_parameters(self) -> None:
        check_number("threshold", self.threshold, strict=True)
        if np.shape(self.sigmas) != (3,):
            raise ValueError(f"Got sigmas={self.sigmas!r}. Set sigmas to three positive numbers.")
        for at, sigma in enumerate(self.sigmas):
            check_number(f"sigmas[{at}]", sigma, strict=True)
        super()._check_parameters()

    def _prepare(self, stack: np.ndarray) -> np.ndarray:
        border = (self.margin - 1,) * 2
        return np.pad(stack, ((0, 0), border, border), mode="symmetric")

    def codes(self, at: Neighborhood) -> Iterator[np.ndarray]:
        """The upper and the lower code of each plane."""
        fine, middle, coarse = (_smooth(at, float(sigma)) for sigma in self.sigmas)
        # Smoothing rounds, and a slope of exactly the threshold must still reach it.
        threshold = float(self.threshold) * (1 - 1e-9)
        rings = [middle.ring()]
        for row, col in RING[:4]:
            line = [(row, col), (0, 0), (-row, -col)]
            over, under = [coarse(*spot) for spot in line], [fine(*spot) for spot in line]
            rings.append([middle(row, col), *over, middle(-row, -col), *under[::-1]])
        for ring in rings:
            yield from _rises_and_falls([middle(0, 0)] * 8, ring, threshold)


def _reach(sigma: float) -> int:
    return int(4 * sigma + 0.5)


def _smooth(at: Neighborhood, sigma: float) -> Neighborhood:
    reach = _reach(sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    taps /= taps.sum()
    smoothed = convolve(convolve(at.values, taps, at.cols), taps, 1)
    return Neighborhood(smoothed, at.cols, at.margin - reach)
