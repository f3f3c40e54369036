"""Vectors from a pretrained network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.batches import stop_if_unwanted
from ..utils.parallel import run_in_threads, shared_by_threads
from ..utils.pickling import public
from ..utils.validation import check_choice, check_images, check_n_jobs, check_unit_range
from ._hub import DEFAULT_MODEL, locate, require
from ._network import Network, load

_FOCUS = 0.18  # The standard deviation of the weights of positions, as a share of the side.


@shared_by_threads
@contextmanager
def _one_torch_thread() -> Iterator[None]:
    torch = require("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@public
class DeepEmbedding(ArrayOutputMixin, StatelessTransformer):
    """Describe each image by what a pretrained network makes of it.

    Needs the ``deep`` extra. Takes grey or colour images of one size on a scale from 0 to 1, as
    ``ImageLoader(size=224, intensity="auto", color=True)`` gives them.

    Parameters
    ----------
    model : str, path or torch.nn.Module, default="facebook/dinov2-small"
        The name of an image model on Hugging Face, which is downloaded once, or a folder that
        holds one, with its weights as safetensors. Images go through the model's own processor,
        which may resize and crop them. DINOv2 takes any size, so it gets them whole. A module is
        moved to ``device`` and put in evaluation mode. It gets ``(n, 3, rows, cols)`` with
        ImageNet's normalisation, and must give vectors, tokens or maps. An index can store a name
        or a folder, but not a module.
    revision : str, default=None
        A commit, tag or branch, or for a folder the hash that :meth:`pin` finds. None is a fixed
        commit of the default model, and the latest of any other.
    pooling : {"global", "global+center"}, default="global+center"
        The global vector is the model's own pooled output, or its class token if it has no trained
        one. ``"global+center"`` appends a mean over positions, weighted towards the centre, taken
        three quarters of the way through the network. For a module, the global vector is the
        first token or the mean of the maps. Its central mean is taken from its output, and is
        left out if that is a vector already.
    plain : bool, default=False
        Treat a named model as a module is treated: normalise the images without resizing them,
        and take the first token or the mean of the last maps.
    device : str, default="cpu"
        Where PyTorch runs the network, such as ``"cuda"``.
    n_jobs : int, default=None
        Threads. None is one unless ``joblib.parallel_config`` says otherwise, and -1 is all cores.

    Examples
    --------
    >>> from sklearn_medcbir import DeepEmbedding, ImageLoader
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> images = ImageLoader(size=224, intensity="auto").transform(make_phantoms().images[:2])
    >>> DeepEmbedding(pooling="global").transform(images).shape
    (2, 384)
    """

    def __init__(
        self,
        *,
        model: Any = DEFAULT_MODEL,
        revision: str | None = None,
        pooling: str = "global+center",
        plain: bool = False,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.revision = revision
        self.pooling = pooling
        self.plain = plain
        self.device = device
        self.n_jobs = n_jobs

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1 ran every model plainly, and queries must match the vectors saved with it.
        super().__setstate__({"plain": state["model"] != DEFAULT_MODEL, **state})

    @property
    def _is_named(self) -> bool:
        return isinstance(self.model, str | os.PathLike)

    def _check_parameters(self) -> None:
        check_choice("pooling", self.pooling, ("global", "global+center"))
        check_choice("plain", self.plain, (False, True))
        check_n_jobs(self.n_jobs)
        torch = require("torch")
        if not isinstance(self.revision, str | None):
            raise ValueError(f"Got revision={self.revision!r}. Set revision to text or None.")
        try:
            torch.device(self.device)
        except (RuntimeError, TypeError) as error:
            raise ValueError(f"Got device={self.device!r}. Use 'cpu' or 'cuda', say.") from error
        if not (self._is_named or isinstance(self.model, torch.nn.Module)):
            raise ValueError(
                f"Got model={self.model!r:.80}. Set model to a name, a folder or a torch.nn.Module."
            )

    def exact_revision(self) -> str | None:
        """Give the commit of a named model or the hash of a folder's files. A module has none."""
        return locate(os.fspath(self.model), self.revision)[1] if self._is_named else None

    def pin(self) -> Self:
        """Set ``revision`` to the exact one in use, and a folder to its full path.

        An index does this when it is built. Do it before you save a pipeline with joblib.
        """
        if self._is_named:
            folder, self.revision = locate(os.fspath(self.model), self.revision)
            if Path(self.model).expanduser().is_dir():
                self.model = str(folder)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Turn ``(n, rows, cols)`` or ``(n, rows, cols, 3)`` into float32 vectors ``(n, d)``."""
        self._check_parameters()
        images = check_images(X, self, color=True, same_size=True)
        for at, image in enumerate(images):
            check_unit_range(image, self, at)
        if self._is_named:
            network = load(os.fspath(self.model), self.revision, self.device, bool(self.plain))
        else:
            network = Network(self.model.eval().to(self.device))
        # A processor is quickest while a batch stays in its cache.
        step = 4 if str(self.device) == "cpu" else 64
        batches: list[Any] = [images[at : at + step] for at in range(0, len(images), step)]

        def work(start: int, stop: int) -> None:
            for at in range(start, stop):
                stop_if_unwanted()
                batches[at] = self._embed(network, batches[at])

        with _one_torch_thread():
            run_in_threads(work, len(batches), self.n_jobs)
        return np.concatenate(batches)

    def _embed(self, network: Network, images: Any) -> np.ndarray:
        pixels = np.asarray(images, np.float32)
        pixels = pixels if pixels.ndim == 4 else pixels[..., None].repeat(3, axis=3)
        vectors, maps = network.run(pixels, self.device, with_maps=self.pooling != "global")
        return vectors if maps is None else np.hstack([vectors, _central_mean(maps)])


def _central_mean(maps: np.ndarray) -> np.ndarray:
    """Pool maps of shape ``(n, d, h, w)``."""
    offsets = ((np.arange(side) + 0.5) / side - 0.5 for side in maps.shape[2:])
    weights = np.outer(*(np.exp(-0.5 * (offset / _FOCUS) ** 2) for offset in offsets))
    return np.einsum("ndhw,hw->nd", maps, (weights / weights.sum()).astype(np.float32))
