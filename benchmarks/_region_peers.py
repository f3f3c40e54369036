"""Other ways to find a box: a network's patch tokens, and normalised template matching.

Each gives a function from a query and the frames that it may meet to hits and their boxes.
"""

from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA

from sklearn_medcbir import ImageLoader

K = 10
# A search takes the query's frame, its box in sides of the frame, and the frames to search.
Search = Callable[[int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def load_network(cores: int) -> Callable[[np.ndarray], np.ndarray]:
    """DINOv2-small, from colour images of 224x224 to tokens of shape (n, 16, 16, 384)."""
    import torch
    from transformers import AutoModel

    torch.set_num_threads(cores)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])

    def tokens(images: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            batch = torch.from_numpy((images - mean) / deviation).permute(0, 3, 1, 2)
            return network(batch).last_hidden_state[:, 1:].reshape(-1, 16, 16, 384).numpy()

    return tokens


def token_searches(frames: list, cores: int) -> list[Search]:
    """Slide the box's half-whitened tokens, without and with two cells of surroundings."""
    import torch

    network, load = load_network(cores), ImageLoader(size=224, intensity="auto", color=True)
    batches = (load.transform(frames[at : at + 8]) for at in range(0, len(frames), 8))
    tokens = np.concatenate([network(batch) for batch in batches]).reshape(-1, 384)
    pca = PCA(128, random_state=0).fit(tokens[::13])
    tokens = pca.transform(tokens) / pca.explained_variance_**0.25
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    maps = torch.from_numpy(tokens.reshape(-1, 16, 16, 128)).permute(0, 3, 1, 2)

    def search(margin: int) -> Search:
        def run(frame: int, box: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            top, left, bottom, right = window = _window(box, 16, margin)
            template = maps[None, frame, :, top:bottom, left:right]
            scores = torch.conv2d(maps, template, padding=margin)[:, 0].numpy()[rows]
            return _best(scores, rows, box, window[:2] + margin, 16)

        return run

    return [search(0), search(2)]


def template_searches(frames: list, color: bool) -> list[Search]:
    """scikit-image's ``match_template`` at 128 pixels, without and with 16 of surroundings."""
    from skimage.feature import match_template

    images = ImageLoader(size=128, intensity="auto", color=color).transform(frames)

    def search(margin: int) -> Search:
        def run(frame: int, box: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            top, left, bottom, right = window = _window(box, 128, margin)
            template = images[frame, top:bottom, left:right]
            scores = np.array([match_template(images[row], template) for row in rows])
            return _best(scores.reshape(scores.shape[:3]), rows, box, window[:2], 128)

        return run

    return [search(0), search(16)]


def _window(box: np.ndarray, side: int, margin: int) -> np.ndarray:
    """The cells that a box covers, at least one, and those around it."""
    start = np.minimum(np.rint(box[:2] * side), np.floor((box[:2] + box[2:]) / 2 * side))
    stop = np.maximum(np.rint(box[2:] * side), start + 1)
    return np.r_[start - margin, stop + margin].clip(0, side).astype(int)


def _best(
    scores: np.ndarray, rows: np.ndarray, box: np.ndarray, origin: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best frames, each with the query's box moved as far as its window was."""
    flat = scores.reshape(len(scores), -1)
    best = np.argsort(-flat.max(axis=1))[:K]
    corners = np.column_stack(np.unravel_index(flat[best].argmax(axis=1), scores.shape[1:]))
    return rows[best], box + np.tile(corners - origin, 2) / side
