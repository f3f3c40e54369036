"""The histogram of oriented gradients."""

from typing import Any

import numpy as np

from ..utils.base import StatelessTransformer, VectorOutputMixin
from ..utils.parallel import run_in_threads
from ..utils.pickling import public
from ..utils.validation import check_images, check_integer, check_n_jobs


@public
class HistogramOfGradients(VectorOutputMixin, StatelessTransformer):
    """Histograms of gradient directions on a grid of cells, from scikit-image (HOG).

    The grid is fixed and the cells grow with the image, so images of any size give vectors of
    one length. Where a side is no multiple of ``n_cells``, the spare pixels at its two ends are
    left out. Blocks are normalised by L2-Hys; compare the vectors with ``metric="l2"``.

    Parameters
    ----------
    n_orientations : int, default=9
        The number of directions in half a circle.
    n_cells : int, default=8
        The number of cells along each side of the image.
    cells_per_block : int, default=2
        The number of cells along each side of the overlapping blocks that are normalised.
    n_jobs : int, default=None
        The number of threads that share the images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import HistogramOfGradients
    >>> HistogramOfGradients().transform([np.eye(61), np.eye(128, 90)]).shape
    (2, 1764)
    """

    def __init__(
        self,
        *,
        n_orientations: int = 9,
        n_cells: int = 8,
        cells_per_block: int = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_orientations = n_orientations
        self.n_cells = n_cells
        self.cells_per_block = cells_per_block
        self.n_jobs = n_jobs

    @property
    def _n_features_out(self) -> int:
        n_blocks = self.n_cells - self.cells_per_block + 1
        return (n_blocks * self.cells_per_block) ** 2 * self.n_orientations

    def _check_parameters(self) -> None:
        check_integer("n_orientations", self.n_orientations)
        check_integer("n_cells", self.n_cells)
        check_integer("cells_per_block", self.cells_per_block, 1, self.n_cells)
        check_n_jobs(self.n_jobs)

    def transform(self, X: Any) -> np.ndarray:
        """Describe each image.

        Parameters
        ----------
        X : array of shape (n, rows, cols), or list of 2-D arrays of any sizes
            Grey images of any real dtype, with at least ``n_cells`` pixels a side.

        Returns
        -------
        vectors : float32 ndarray of shape (n, blocks * cells in a block * n_orientations)
        """
        from skimage.feature import hog  # Slow to import, and no other descriptor needs it.

        self._check_parameters()
        images = check_images(X, self, min_side=self.n_cells)
        out = np.empty((len(images), self._n_features_out), np.float32)

        def describe(start: int, stop: int) -> None:
            for at in range(start, stop):
                cell, spare = np.divmod(images[at].shape, self.n_cells)
                (top, left), (bottom, right) = spare // 2, spare // 2 + cell * self.n_cells
                out[at] = hog(
                    images[at][top:bottom, left:right].astype(np.float64),
                    orientations=self.n_orientations,
                    pixels_per_cell=tuple(cell),
                    cells_per_block=(self.cells_per_block,) * 2,
                )

        run_in_threads(describe, len(images), self.n_jobs)
        return out
