"""Describing a batch of images so that one bad image does not cost the others."""

from collections.abc import Callable
from typing import Any

import numpy as np


def describe_each(describe: Callable[[Any], Any], images: Any) -> list[Any]:
    """Each image's description, or the ``ValueError`` that says why it has none.

    A batch that fails is halved until the images at fault stand alone.
    """
    try:
        descriptions = describe(images) if len(images) else []
    except ValueError as error:
        if len(images) == 1:
            return [error]
        half = len(images) // 2
        return describe_each(describe, images[:half]) + describe_each(describe, images[half:])
    return [
        one if _is_finite(np.asarray(one)) else ValueError("Its description holds NaN or infinity.")
        for one in descriptions
    ]


def _is_finite(description: np.ndarray) -> bool:
    blocks = [description[name] for name in description.dtype.names or ()] or [description]
    return all(block.dtype.kind != "f" or np.isfinite(block).all() for block in blocks)
