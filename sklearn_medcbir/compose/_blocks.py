"""Several descriptions of an image, side by side under their names."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.pipeline import FeatureUnion

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.pickling import public
from ..utils.steps import as_samples, is_placeholder, learns_nothing


@public
class BlockUnion(ArrayOutputMixin, FeatureUnion, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A ``FeatureUnion`` of steps that learn nothing, whose outputs keep their names and shapes.

    It gives a NumPy structured array with one record an image and one float32 field a step.
    :class:`BlockSelector` takes fields out again, so later steps never count columns, and a search
    over a parameter that changes a block's size needs no other change.

    Parameters
    ----------
    transformer_list : list of (str, transformer)
        ``"drop"`` leaves a block out, and ``"passthrough"`` keeps the input. The blocks of a
        ``BlockUnion`` inside another join the outer one under their own names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import BlockUnion, IntensityHistogram, LocalQuantiles
    >>> union = BlockUnion([("histogram", IntensityHistogram()), ("cells", LocalQuantiles())])
    >>> blocks = union.transform(np.zeros((5, 32, 32)))
    >>> blocks["histogram"].shape, blocks["cells"].shape
    ((5, 129), (5, 3, 4, 4))
    """

    def __init__(self, transformer_list: list[tuple[str, Any]]) -> None:
        super().__init__(transformer_list)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check that there is nothing to learn."""
        if not learns_nothing(self):
            raise ValueError(
                "BlockUnion got a step that learns from data, but it fits nothing. "
                "Put that step after it, behind a BlockSelector."
            )
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """The same as ``transform``."""
        return self.fit(X).transform(X)

    def transform(self, X: Any) -> np.ndarray:
        """Give a structured array of shape ``(n,)``."""
        X = as_samples(X, type(self).__name__)
        blocks: list[tuple[str, np.ndarray]] = []
        for name, step in self.transformer_list:
            if is_placeholder(step) and step != "passthrough":
                continue
            block = np.asarray(X if is_placeholder(step) else step.transform(X))
            inner = block.dtype.names
            blocks += [(field, block[field]) for field in inner] if inner else [(name, block)]
        records = np.empty(len(X), [(name, np.float32, block.shape[1:]) for name, block in blocks])
        for name, block in blocks:
            records[name] = block
        return records


@public
class BlockSelector(ArrayOutputMixin, StatelessTransformer):
    """Take blocks out of the output of a :class:`BlockUnion`, joined along their first axis.

    Parameters
    ----------
    names : list of str, default=None
        The blocks to take; None takes all. Vectors join to a longer vector, and maps on one grid
        to a deeper stack.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import BlockSelector
    >>> blocks = np.zeros(5, [("a", "f4", (2, 8, 8)), ("b", "f4", (3, 8, 8)), ("c", "f4", (9,))])
    >>> BlockSelector(names=["a", "b"]).transform(blocks).shape
    (5, 5, 8, 8)
    """

    def __init__(self, *, names: Sequence[str] | None = None) -> None:
        self.names = names

    def transform(self, X: Any) -> np.ndarray:
        """Give a float32 array with one row or stack for each image."""
        records = np.asarray(X)
        found = records.dtype.names or ()
        names = found if self.names is None else self.names
        if not (isinstance(names, list | tuple) and names and set(names) <= set(found)):
            raise ValueError(
                f"BlockSelector got names={self.names!r} and input with the blocks {list(found)}. "
                "Put a BlockUnion before it, and pass a list of that union's names."
            )
        shapes = {name: records[name].shape[1:] for name in names}
        if len({shape[1:] for shape in shapes.values()}) > 1:
            raise ValueError(
                f"BlockSelector got blocks of the shapes {shapes}, which cannot be joined. "
                "Give their steps parameters that lead to one grid."
            )
        return np.concatenate([records[name] for name in names], axis=1, dtype=np.float32)
