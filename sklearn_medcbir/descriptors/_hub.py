"""Finding the files of pretrained models."""

import hashlib
import os
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

DEFAULT_MODEL = "facebook/dinov2-small"
# Fixed, so that saved vectors stay valid whatever is published under that name later.
_DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_FILES = ("*.json", "*.safetensors")  # No pickled weights, and no code.


def require(package: str) -> Any:
    """Import a package of the ``deep`` extra."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f"DeepEmbedding needs {package}, which did not import ({error}). Install the deep "
            'extra: run pip install ".[deep]" in the folder of sklearn_medcbir\'s source.'
        ) from error


def locate(model: str, revision: str | None) -> tuple[Path, str]:
    """The folder of a model's files, downloaded if need be, and their exact revision."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return _download(model, revision or (_DEFAULT_REVISION if model == DEFAULT_MODEL else None))
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    if not any(file.suffix == ".safetensors" for file in files):
        raise ValueError(
            f"Got model={model!r}, a folder with no .safetensors file. "
            "Pass a folder that save_pretrained has written."
        )
    # Unlike the time of modification, that of the last change cannot be set back.
    states = [
        (state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in map(os.stat, files)
    ]
    found = _digest(tuple(file.resolve() for file in files), *states)
    if revision not in (None, found):
        raise ValueError(
            f"The model in {folder} has revision {found}, not {revision}, so its vectors would "
            "not match stored ones. Put the original files back, or describe the images again."
        )
    return folder.resolve(), found


@lru_cache(maxsize=8)
def _digest(files: tuple[Path, ...], *valid_while: object) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@lru_cache(maxsize=8)
def _download(name: str, revision: str | None) -> tuple[Path, str]:
    hub = require("huggingface_hub")
    try:
        config = Path(hub.hf_hub_download(name, "config.json", revision=revision))
        commit = config.parent.name
        # A commit's files never change, so once they are here no network is needed.
        wanted = ("model.safetensors", "preprocessor_config.json")
        if not all((config.parent / file).exists() for file in wanted):
            hub.snapshot_download(name, revision=commit, allow_patterns=list(_FILES))
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Got model={name!r}, which is no folder and could not be fetched from Hugging Face "
            f"({type(error).__name__}). Check the name, the revision and the connection."
        ) from error
    return config.parent, commit
