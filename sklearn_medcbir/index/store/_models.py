"""Estimators and arrays under a name, such as the recipe and the fitted model."""

import hashlib
import io
from dataclasses import dataclass, field

import numpy as np

from ._database import Database, damaged
from ._table import Table

# A row for each array, and one for the text, which is the one that is no BLOB.
MODELS = Table("models", ("id", "sha256", "content"))


@dataclass
class StoredModel:
    """JSON text, and the ``.npy`` files that it names by their SHA-256."""

    text: str = ""
    arrays: dict[str, bytes] = field(default_factory=dict)
    foreign: set[type] = field(default_factory=set)  # Classes that a reader has to trust.


def get_model(db: Database, name: str) -> StoredModel | None:
    model = None
    for _, digest, content in MODELS.find(db, "id", [name]):
        # Format 1 has no checksum for the text.
        if (db.format > 1 or digest is not None) and sha256(content) != digest:
            raise damaged(db.path, f"its {name} does not match its checksum")
        model = model or StoredModel()
        if isinstance(content, str):
            model.text = content
        else:
            model.arrays[digest] = content
    return model


def put_model(db: Database, name: str, model: StoredModel | None) -> None:
    """Store a model in place of the one of that name. None erases it."""
    MODELS.erase(db, [name])
    if model:
        parts = {sha256(model.text): model.text, **model.arrays}
        MODELS.append(db, [(name, digest, content) for digest, content in parts.items()])


def get_array(db: Database, name: str) -> np.ndarray | None:
    model = get_model(db, name)
    return from_npy(model.arrays[model.text]) if model else None


def put_array(db: Database, name: str, array: np.ndarray | None) -> None:
    """Store an array in place of the one of that name. None erases it."""
    npy = None if array is None else to_npy(array)
    put_model(db, name, StoredModel(sha256(npy), {sha256(npy): npy}) if npy else None)


def to_npy(array: np.ndarray | np.generic) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def from_npy(npy: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(npy), allow_pickle=False)


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()
