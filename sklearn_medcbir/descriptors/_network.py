"""Running a network as its makers meant: its input, its pooled output and its grid of tokens."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..utils.parallel import ForkSafeLock
from ._hub import locate, require

_DEPTH = 0.75  # How far through a network its maps are taken.
_MOST_LEADING_TOKENS = 9  # A class token and registers, which come before the grid.
# These were trained on crops of many sizes. Their processor's crop would only lose the margins.
_TAKE_ANY_SIZE = ("dinov2", "dinov2_with_registers")
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_loading = ForkSafeLock()


@dataclass(eq=False)
class Network:
    """A PyTorch module that gives vectors, tokens or maps."""

    module: Any
    mean: Any = (0.485, 0.456, 0.406)  # These two are ImageNet's.
    deviation: Any = (0.229, 0.224, 0.225)

    def run(
        self, pixels: np.ndarray, device: str, *, with_maps: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """From ``(n, rows, cols, 3)`` to a vector an image, and maps of shape ``(n, d, h, w)``."""
        torch = require("torch")
        batch = self._prepare(pixels)
        with torch.inference_mode():
            pooled, inner = self._forward(torch.from_numpy(batch).to(device), with_maps)
        vectors = pooled.float().cpu().numpy().reshape(len(batch), -1)
        if not with_maps or inner.ndim == 2:
            return vectors, None
        return vectors, self._as_maps(inner.float().cpu().numpy(), batch.shape[2:])

    def _prepare(self, pixels: np.ndarray) -> np.ndarray:
        normalised = (pixels - np.float32(self.mean)) / np.float32(self.deviation)
        return normalised.transpose(0, 3, 1, 2).copy()

    def _forward(self, batch: Any, with_maps: bool) -> tuple[Any, Any]:
        """The pooled output, and the tokens or maps that show positions."""
        output = self.module(batch)
        return _pool_plainly(output), output

    def _patches(self, shape: tuple[int, ...]) -> Any:
        """The shapes that a token's patch may have."""
        return [(side, side) for side in range(1, min(shape) + 1)]

    def _as_maps(self, features: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        if features.ndim == 3:
            n_images, n_tokens, length = features.shape
            for down, across in self._patches(shape):
                rows, cols = shape[0] // down, shape[1] // across
                if 0 <= n_tokens - rows * cols <= _MOST_LEADING_TOKENS:
                    grid = features[:, -rows * cols :].reshape(n_images, rows, cols, length)
                    return grid.transpose(0, 3, 1, 2)
        elif features.ndim == 4:
            return features
        raise self._no_grid(features, shape)

    def _no_grid(self, features: np.ndarray, shape: tuple[int, ...]) -> ValueError:
        return ValueError(
            f"{type(self.module).__name__} gave features of shape {features.shape[1:]} for images "
            f"of {shape}, which form no known grid. Set pooling='global'."
        )


def _pool_plainly(output: Any) -> Any:
    """The first of some tokens, the mean of some maps, or a vector as it is."""
    if output.ndim == 3:
        return output[:, 0]
    return output.flatten(2).mean(2) if output.ndim > 3 else output


@dataclass(eq=False)
class _PlainModel(Network):
    """A model of the transformers library, run as a module is."""

    def _forward(self, batch: Any, with_maps: bool) -> tuple[Any, Any]:
        output = self.module(pixel_values=batch, output_hidden_states=with_maps)
        inner = self._inner(output.hidden_states, output) if with_maps else None
        return _pool_plainly(output.last_hidden_state), inner

    def _inner(self, layers: Any, output: Any, norms: tuple[str, ...] = ("layernorm",)) -> Any:
        if not layers:
            raise ValueError(f"{type(self.module).__name__} shows no layers. Set pooling='global'.")
        inner = layers[round(_DEPTH * (len(layers) - 1))]
        # A transformer's inner tokens are only comparable after its closing norm.
        norm = next((getattr(self.module, at) for at in norms if hasattr(self.module, at)), None)
        fits = inner.ndim == 3 and inner.shape == output.last_hidden_state.shape
        return norm(inner) if norm is not None and fits else inner


@dataclass(eq=False)
class _PublishedModel(_PlainModel):
    """A model of the transformers library, with its own processor and pooled output."""

    processor: Any = None  # None if it only normalises.
    has_pooler: bool = True

    def _prepare(self, pixels: np.ndarray) -> np.ndarray:
        # Processors resize in 8 bits, so images that need no resizing go round them.
        if self.processor is None or _only_normalises(self, pixels.shape[1:]):
            return super()._prepare(pixels)
        return self._process(np.rint(pixels.clip(0, 1) * 255).astype(np.uint8))

    def _process(self, pictures: np.ndarray) -> np.ndarray:
        options = {"return_tensors": "pt", "input_data_format": "channels_last"}
        return self.processor(list(pictures), **options)["pixel_values"].float().numpy()

    def _forward(self, batch: Any, with_maps: bool) -> tuple[Any, Any]:
        options: dict[str, Any] = {"output_hidden_states": with_maps}
        if self.module.config.model_type == "vit_mae":
            # It keeps the patches with the least noise, in that order. Here it keeps them all.
            [(down, across)] = self._patches(batch.shape[2:])
            n_patches = (batch.shape[2] // down) * (batch.shape[3] // across)
            order = require("torch").arange(n_patches, device=batch.device)
            options["noise"] = order.float().expand(len(batch), -1)
        output = self.module(pixel_values=batch, **options)
        pooled = output.get("pooler_output") if self.has_pooler else None
        if pooled is None:
            if getattr(getattr(self.module, "embeddings", None), "cls_token", None) is None:
                raise _refuse(type(self.module).__name__, "has no pooled output or class token")
            pooled = output.last_hidden_state[:, 0]
        if not with_maps:
            return pooled, None
        layers = output.get("reshaped_hidden_states") or output.get("hidden_states")
        return pooled, self._inner(layers, output, ("layernorm", "post_layernorm", "norm"))

    def _patches(self, shape: tuple[int, ...]) -> Any:
        patch = getattr(self.module.config, "patch_size", None)
        return [np.broadcast_to(patch, 2)] if patch and np.size(patch) <= 2 else []

    def _as_maps(self, features: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        maps = super()._as_maps(features, shape)
        rows, cols = maps.shape[2:]
        if abs(rows * shape[1] - cols * shape[0]) > max(shape):  # Some put their channels last.
            raise self._no_grid(features, shape)
        return maps


@lru_cache(maxsize=8)
def _only_normalises(model: _PublishedModel, shape: tuple[int, ...]) -> bool:
    """Whether a model's processor leaves the pixels of such an image where they are."""
    picture = np.random.default_rng(0).integers(256, size=(1, *shape), dtype=np.uint8)
    own, normalised = model._process(picture), Network._prepare(model, picture / np.float32(255))
    return own.shape == normalised.shape and np.allclose(own, normalised, atol=1e-4)


def _refuse(model: object, reason: str) -> ValueError:
    return ValueError(
        f"DeepEmbedding cannot use {model}, which {reason}. Choose another model, or load this "
        "one yourself and pass a torch.nn.Module that gives its vectors."
    )


def load(model: str, revision: str | None, device: str, plain: bool) -> Network:
    """A named model on a device, loaded once however many threads ask for it."""
    with _loading:
        return _load(*locate(model, revision), device, plain)


@lru_cache(maxsize=2)
def _load(folder: Path, revision: str, device: str, plain: bool) -> Network:
    transformers = require("transformers")
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if config.model_type == "timm_wrapper" and not plain:
            raise ValueError("it is a timm model, whose preprocessing lies in timm")
        if config.model_type == "vit_mae":
            config.mask_ratio = 0.0
        module, loading = transformers.AutoModel.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        has_processor = any((folder / name).exists() for name in _PROCESSOR_FILES)
        read_settings = transformers.ImageProcessingMixin.get_image_processor_dict
        settings = read_settings(str(folder))[0] if has_processor else {}
        processor = None
        if "size" in settings and not plain and config.model_type not in _TAKE_ANY_SIZE:
            processor = _load_processor(folder)
    except (ImportError, OSError, ValueError) as error:
        raise _refuse(folder, f"did not load ({' '.join(str(error).split()):.300})") from error

    prefix = "vision_model." * hasattr(module, "vision_model")
    tower = getattr(module, "vision_model", module).float().eval().to(device)
    scale = [settings[key] for key in ("image_mean", "image_std") if key in settings]
    scale = scale if settings.get("do_normalize", True) else [0.0, 1.0]
    if plain:
        return _PlainModel(tower, *scale)
    if not prefix and tower.main_input_name != "pixel_values":
        raise _refuse(folder, "is no model of images")
    if not settings and any(family in config.model_type for family in ("clip", "siglip", "blip")):
        raise _refuse(folder, "was saved without its processor, and does not use ImageNet's")
    # transformers fills in what a checkpoint lacks with random weights. A mask token is not used.
    missing = [key for key in loading["missing_keys"] if key.startswith(prefix)]
    if lacking := [key for key in missing if "pooler" not in key and "mask_token" not in key]:
        raise _refuse(folder, f"has no weights for {min(lacking)}")
    has_pooler = not any("pooler" in key for key in missing)
    options: dict[str, Any] = {"processor": processor, "has_pooler": has_pooler}
    return _PublishedModel(tower, *scale, **options)


def _load_processor(folder: Path) -> Any:
    return require("transformers").AutoImageProcessor.from_pretrained(
        folder, trust_remote_code=False
    )
