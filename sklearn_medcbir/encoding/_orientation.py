"""Scattering maps pooled over the orientation of their wavelets."""

from typing import Any

import numpy as np

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.pickling import public
from ..utils.validation import check_choice, check_integer, check_maps, check_number

_SECOND_ORDER_FLOOR = 0.3  # Second-order maps are about this much weaker than their parents.


@public
class OrientationPooling(ArrayOutputMixin, StatelessTransformer):
    """Reduce scattering maps to a few that do not change when a texture is turned.

    Takes the output of a :class:`ScatteringTransformer` with ``orders=(0, 1)`` or ``(0, 1, 2)``.

    Parameters
    ----------
    n_scales : int, default=4
    n_orientations : int, default=8
        Those of the scattering transform.
    output : {"invariant", "direction"}, default="invariant"
        ``"invariant"`` gives the local mean; for each scale, the log of the mean energy; for each
        scale, how directed that energy is, from 0 to 1; and with order 2, for each pair of scales,
        the log of the energy as a share of its parent's, then how far the second wavelet prefers
        to lie along the first. ``"direction"`` gives what that leaves out: for each scale, the
        main direction as a vector at twice its angle, in two maps.
    floor : float, default=0.003
        Energy below this counts as noise. The default suits intensities from 0 to 1, as
        ``ImageLoader(intensity="auto")`` gives them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import OrientationPooling, ScatteringTransformer
    >>> maps = ScatteringTransformer(orders=(0, 1, 2)).transform(np.ones((1, 64, 64)))
    >>> maps.shape, OrientationPooling().transform(maps).shape
    ((1, 417, 8, 8), (1, 21, 8, 8))
    """

    def __init__(
        self,
        *,
        n_scales: int = 4,
        n_orientations: int = 8,
        output: str = "invariant",
        floor: float = 0.003,
    ) -> None:
        self.n_scales = n_scales
        self.n_orientations = n_orientations
        self.output = output
        self.floor = floor

    def _check_parameters(self) -> None:
        check_integer("n_scales", self.n_scales)
        check_integer("n_orientations", self.n_orientations)
        check_choice("output", self.output, ("invariant", "direction"))
        check_number("floor", self.floor, strict=True)

    def transform(self, X: Any) -> np.ndarray:
        """Turn maps of shape ``(n, paths, h, w)`` into float32 ``(n, channels, h, w)``."""
        self._check_parameters()
        scales, angles = self.n_scales, self.n_orientations
        end = 1 + scales * angles
        full = end + angles**2 * scales * (scales - 1) // 2
        maps = np.asarray(X)
        if self.output == "direction" and maps.ndim == 4 and maps.shape[1] == full:
            maps = maps[:, :end]  # Only to look at the second order would take most of the time.
        maps = check_maps(maps, self)
        n_images, n_paths, rows, cols = maps.shape
        if n_paths not in (end, full):
            raise ValueError(
                f"OrientationPooling got {n_paths} paths, but {scales} scales and {angles} "
                f"orientations give {end} or {full}. Give ScatteringTransformer the same "
                "n_scales and n_orientations, and orders=(0, 1) or (0, 1, 2)."
            )
        maps = maps.reshape(n_images, n_paths, -1)
        turns = 2 * np.pi * np.arange(angles) / angles
        harmonics = np.array([np.ones(angles), np.cos(turns), np.sin(turns)], np.float32) / angles
        first = harmonics @ maps[:, 1:end].reshape(n_images, scales, angles, -1)
        energy = np.maximum(first[:, :, 0], 0) + np.float32(self.floor)
        direction = first[:, :, 1:] / energy[:, :, None]
        if self.output == "direction":
            return direction.reshape(n_images, -1, rows, cols)
        pooled = [maps[:, :1], np.log(energy), np.sqrt(np.square(direction).sum(axis=2))]
        if n_paths > end:
            pooled += self._second_order(maps[:, end:], energy, turns)
        return np.concatenate(pooled, axis=1).reshape(n_images, -1, rows, cols)

    def _second_order(
        self, maps: np.ndarray, parents: np.ndarray, turns: np.ndarray
    ) -> list[np.ndarray]:
        alignment = np.cos(np.subtract.outer(turns, turns))
        weights = np.stack([np.ones_like(alignment), alignment]) / alignment.size
        shares, alignments, start = [], [], 0
        for scale in range(self.n_scales - 1):
            n_later = self.n_scales - 1 - scale
            matrix = np.einsum("sab,jk->sjakb", weights, np.eye(n_later)).reshape(2 * n_later, -1)
            sums = matrix.astype(np.float32) @ maps[:, start : start + matrix.shape[1]]
            start += matrix.shape[1]
            energy = np.maximum(sums[:, :n_later], 0) + np.float32(self.floor * _SECOND_ORDER_FLOOR)
            shares.append(np.log(energy / parents[:, scale, None]))
            alignments.append(sums[:, n_later:] / energy)
        return shares + alignments
