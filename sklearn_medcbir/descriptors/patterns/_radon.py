"""The local Radon pattern."""

import numpy as np

from ...utils.pickling import public
from ...utils.validation import check_choice
from ._neighborhood import Neighborhood
from ._pattern import LocalPattern
from ._radon_kernels import median_codes, minmax_codes


@public
class LocalRadonPattern(LocalPattern):
    """Histogram of how the sums along four directions compare in each 3x3 window (LRP).

    The window ``a b c / d e f / g h i`` gives twelve plain sums, in this order::

        a+b+c  d+e+f  g+h+i    b+d  c+e+g  f+h    a+d+g  b+e+h  c+f+i    b+f  a+e+i  d+h

    Parameters
    ----------
    binarization : {"minmax", "median"}, default="minmax"
        ``"minmax"`` sets a bit where a sum is at least the next one, which gives 2048 bins.
        ``"median"`` sets it where a sum is at least the median of the twelve: 4096 bins.
    n_jobs : int, default=None
        The number of threads that share the images. None is one, and -1 is one for each core.

    Notes
    -----
    The order of the sums is our choice, as is leaving out the pixels on the image's edge.
    Sums of two pixels meet sums of three, so an added offset changes the codes, though a gain
    does not: keep all images on one intensity scale.

    References
    ----------
    Babaie et al., "A New Local Radon Descriptor for Content-Based Image Search", 2020.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalRadonPattern
    >>> images = np.random.default_rng(0).integers(0, 256, (2, 32, 32))
    >>> LocalRadonPattern().transform(images).shape
    (2, 2048)
    """

    bins = "plain"
    _growth = 3

    def __init__(self, *, binarization: str = "minmax", n_jobs: int | None = None) -> None:
        self.binarization = binarization
        self.n_jobs = n_jobs

    @property
    def n_bits(self) -> int:
        return 12 if self.binarization == "median" else 11

    def _check_parameters(self) -> None:
        check_choice("binarization", self.binarization, ("minmax", "median"))
        super()._check_parameters()

    def codes(self, at: Neighborhood) -> np.ndarray:
        """The code of each centre."""
        rule = median_codes if self.binarization == "median" else minmax_codes
        codes = np.empty(len(at(0, 0)), np.uint16)
        rule(at.values, at.cols, codes)
        return codes
