"""The scattering transform as an estimator."""

import math
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import psutil

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.pickling import public
from ..utils.validation import as_images, check_choice, check_images, check_integer, check_n_jobs
from ._cascade import Path, count_paths, get_cascade, list_paths, map_shape

_SURELY_FREE = 2**25  # Bytes for which asking the system would take a share of the time.


@public
class ScatteringTransformer(ArrayOutputMixin, StatelessTransformer):
    """Turn each image into maps of local wavelet energy that small deformations barely change.

    A path filters the image with up to two Morlet wavelets, takes the modulus after each, and
    averages the result with a Gaussian. The defaults are those of HCSC.

    Parameters
    ----------
    n_scales : int, default=4
        Octaves of wavelets. The average spans about ``2**n_scales`` pixels, which is also the
        smallest side that an image may have.
    n_orientations : int, default=8
        Wavelet directions in half a turn.
    orders : collection of {0, 1, 2}, default=(2,)
        The numbers of wavelets on the paths to keep.
    oversampling : int, default=1
        The maps have one sample every ``2**(n_scales - oversampling)`` pixels.
    n_jobs : int, default=None
        Threads. None is one unless ``joblib.parallel_config`` says otherwise, and -1 is all cores.

    Attributes
    ----------
    paths_ : list of tuple
        For each output channel, the ``(scale, orientation)`` of each wavelet on its path.

    Notes
    -----
    With ``orders=(0, 1, 2), oversampling=0`` the output equals that of kymatio's ``Scattering2D``,
    to 1e-4 of a path's largest value plus 1e-5 of the image's. More oversampling only adds samples
    between those.

    The output shapes in the HCSC paper are those of ScatNet's defaults. ScatNet has the same
    wavelets, but repeats the edge sample and pads again at every layer, oversamples the inner
    layers too, starts its angles one step apart, and has a common gain of 8.

    References
    ----------
    R. Lan and Y. Zhou, "Medical image retrieval via histogram of compressed scattering
    coefficients", 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import ScatteringTransformer
    >>> scattering = ScatteringTransformer()
    >>> scattering.transform(np.zeros((2, 64, 96))).shape
    (2, 384, 8, 12)
    >>> scattering.paths_[1]
    ((0, 0), (1, 1))
    """

    def __init__(
        self,
        *,
        n_scales: int = 4,
        n_orientations: int = 8,
        orders: Collection[int] = (2,),
        oversampling: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_scales = n_scales
        self.n_orientations = n_orientations
        self.orders = orders
        self.oversampling = oversampling
        self.n_jobs = n_jobs

    @property
    def paths_(self) -> list[Path]:
        """For each output channel, the ``(scale, orientation)`` of each wavelet on its path."""
        return list_paths(self.n_scales, self.n_orientations, self.orders)

    def _check_parameters(self) -> None:
        check_integer("n_scales", self.n_scales, 1, 16)
        check_integer("n_orientations", self.n_orientations)
        check_integer("oversampling", self.oversampling, 0, self.n_scales)
        check_n_jobs(self.n_jobs)
        if not isinstance(self.orders, Collection):
            raise ValueError(f"Got orders={self.orders!r}. Set orders to a tuple, such as (1, 2).")
        for order in self.orders:
            check_choice("each of orders", order, (0, 1, 2))
        if not any(order <= self.n_scales for order in self.orders):
            raise ValueError(
                f"orders={self.orders!r} with n_scales={self.n_scales} gives no paths. "
                "Include order 0 or 1, or use order 2 with at least two scales."
            )

    def transform(self, X: Any) -> np.ndarray:
        """Compute the maps.

        Parameters
        ----------
        X : array of shape (n, rows, cols), or a list of images of one size

        Returns
        -------
        float32 array of shape (n, paths, h, w)
            ``h`` is ``rows // 2**n_scales * 2**oversampling``, and ``w`` likewise.
        """
        self._check_parameters()
        images = as_images(X, self)
        # The first image tells the size, so that a hopeless call fails before all are read.
        shape = check_images(images[:1], self, min_side=2**self.n_scales)[0].shape
        size = map_shape(shape, self.n_scales, self.oversampling)
        n_paths = count_paths(self.n_scales, self.n_orientations, self.orders)
        maps = _allocate((len(images), n_paths, *size))
        check_images(images, self, same_size=True)
        cascade = get_cascade(
            shape, self.n_scales, self.n_orientations, self.orders, self.oversampling
        )
        cascade.run(images, maps, self.n_jobs)
        return maps


def _allocate(shape: tuple[int, ...]) -> np.ndarray:
    """Room for the maps. The system may promise more than it has, and kill the process later."""
    needed = 4 * math.prod(shape)
    if needed <= _SURELY_FREE or needed <= psutil.virtual_memory().available:
        with suppress(MemoryError):
            return np.empty(shape, np.float32)
    raise MemoryError(
        f"ScatteringTransformer's output of shape {shape} takes {needed / 1e9:.1f} GB, more than "
        "is free. Compress the maps a few images at a time, with "
        "BatchedTransformer(make_pipeline(ScatteringTransformer(), ProjectionCompressor()))."
    )
