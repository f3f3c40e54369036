"""One channel of a colour image."""

from typing import Any

import numpy as np

from ..io import LUMA
from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.pickling import public
from ..utils.validation import check_choice, check_images

_WEIGHTS = {
    "luma": LUMA,
    "red-green": (1, -1, 0),
    "yellow-blue": (0.5, 0.5, -1),
}


@public
class ColorChannel(ArrayOutputMixin, StatelessTransformer):
    """Take the brightness or one of the two opponent colours, for a step that needs grey images.

    Parameters
    ----------
    channel : {"luma", "red-green", "yellow-blue"}, default="luma"
        The opponent colours of a grey image are zero.

    Examples
    --------
    >>> from sklearn_medcbir import ColorChannel
    >>> ColorChannel(channel="red-green").transform([[[[9, 2, 5]]]])
    array([[[7.]]], dtype=float32)
    """

    def __init__(self, *, channel: str = "luma") -> None:
        self.channel = channel

    def _check_parameters(self) -> None:
        check_choice("channel", self.channel, _WEIGHTS)

    def transform(self, X: Any) -> np.ndarray:
        """Turn images of shape ``(n, rows, cols, 3)``, or grey ones, into ``(n, rows, cols)``."""
        self._check_parameters()
        images = np.asarray(check_images(X, self, color=True, same_size=True), np.float32)
        weights = np.array(_WEIGHTS[self.channel], np.float32)
        if images.ndim == 3:
            return images * weights.sum()
        return (images.reshape(-1, 3) @ weights).reshape(images.shape[:3])
