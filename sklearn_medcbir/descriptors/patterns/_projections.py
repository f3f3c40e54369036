"""Encoded local projections."""

from functools import cache

import numpy as np

from ...utils.pickling import public
from ...utils.validation import check_choice, check_integer, check_number
from ._pattern import LocalPattern
from ._pattern_kernels import count
from ._projection_kernels import N_ANGLES, encode_projections, split_windows

WINDOWS_AT_ONCE = 128


@public
class EncodedLocalProjections(LocalPattern):
    """Histogram of the rises and falls in the Radon projections of small windows (ELP).

    Each window is projected at every whole degree. The angle whose projection holds the largest
    value is its anchor, and the projections 0, 45, 90 and 135 degrees from there each give a
    code of 8 bits. An image in which no window has contrast gives a row of zeros.

    After Tizhoosh and Babaie, 2018. Our choices: the defaults below; a projection keeps its
    ``window`` central bins, and a pixel is shared linearly between the nearest two; angles run
    counter-clockwise from the column sums; and ties between anchors go to the smallest angle.

    Parameters
    ----------
    window : {10, 9}, default=10
        The side of a window. At 10 the codes follow the differences along a projection, and at
        9 the projection itself.
    stride : int, default=1
        The step between windows. Time falls with its square.
    min_contrast : float, default=0
        A window counts only if the Euclidean distance from its pixels to their median is above
        this, in grey levels or Hounsfield units. The default skips constant windows.
    histogram : {"merged", "detached"}, default="merged"
        One histogram for all four projections (256 bins), or one for each (1024).
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import EncodedLocalProjections
    >>> EncodedLocalProjections(histogram="detached").transform([np.eye(16)]).shape
    (1, 1024)
    """

    bins = "plain"

    def __init__(
        self,
        *,
        window: int = 10,
        stride: int = 1,
        min_contrast: float = 0,
        histogram: str = "merged",
        n_jobs: int | None = None,
    ) -> None:
        self.window = window
        self.stride = stride
        self.min_contrast = min_contrast
        self.histogram = histogram
        self.n_jobs = n_jobs

    @property
    def n_histograms(self) -> int:
        return 4 if self.histogram == "detached" else 1

    @property
    def _min_side(self) -> int:
        return self.window

    def _check_parameters(self) -> None:
        check_integer("window", self.window, 9, 10)
        check_integer("stride", self.stride)
        check_number("min_contrast", self.min_contrast)
        check_choice("histogram", self.histogram, ("merged", "detached"))
        super()._check_parameters()

    def _count(self, stack: np.ndarray) -> np.ndarray:
        """Windows have no centre pixel and may be skipped, so they do not go through ``codes``."""
        counts = np.zeros((len(stack), 1, 256 * self.n_histograms), np.uint32)
        first_bins = 256 * (np.arange(4, dtype=np.uint16) % self.n_histograms)
        for image, histogram in zip(stack, counts, strict=True):
            codes = (self._window_codes(image) + first_bins).ravel()
            count(codes, 1, len(codes), 0, histogram)
        return counts

    def _window_codes(self, image: np.ndarray) -> np.ndarray:
        side, stride = int(self.window), int(self.stride)
        weights = _half_projections(side)
        parts = np.empty((2, WINDOWS_AT_ONCE, weights.shape[1]))
        halves = np.empty((2, WINDOWS_AT_ONCE, weights.shape[2]))
        even, odd = halves.reshape(2, WINDOWS_AT_ONCE, -1, N_ANGLES)
        tops, lefts = (range(0, length - side + 1, stride) for length in image.shape)
        codes, done = np.empty((len(tops) * len(lefts), 4), np.uint8), 0
        width = (WINDOWS_AT_ONCE - 1) * stride + side
        for top in tops:
            for left in lefts[::WINDOWS_AT_ONCE]:
                band = np.array(image[top : top + side, left : left + width], np.float64, order="C")
                kept = split_windows(band, stride, float(self.min_contrast), *parts)
                np.matmul(parts[:, :kept], weights, out=halves[:, :kept])
                encode_projections(even[:kept], odd[:kept], side, codes[done:])
                done += kept
        return codes[:done]


@cache
def _half_projections(side: int) -> np.ndarray:
    """The matrices from a window's even and odd part to the first half of every projection."""
    angles = np.deg2rad(np.arange(N_ANGLES))
    # On this grid every product and sum of 24-bit pixels is exact in float64, so ties are too.
    cos, sin = np.round(np.array([np.cos(angles), np.sin(angles)]) * 2**20) / 2**20
    positions = np.arange(side) - (side - 1) / 2
    rows, cols = np.meshgrid(positions, positions, indexing="ij")
    along = np.outer(cols, cos) - np.outer(rows, sin)
    shares = np.maximum(0, 1 - abs(along[:, None] - positions[: (side + 1) // 2, None]))
    shares = shares.reshape(side * side, -1)
    weights = np.array([shares + shares[::-1], shares - shares[::-1]])[:, : (side**2 + 1) // 2] / 2
    if side % 2:
        weights[0, -1] /= 2  # The middle pixel is its own opposite.
    return weights
