"""The features from which labels are judged."""

import numpy as np

from ..compose import make_retriever
from ..io import Picture
from ..utils.parallel import one_blas_thread

N_LANDMARKS = 1024
_WEAKEST = 1e-3  # Directions with less variance hold only the rounding errors of copies.


class LabelFeatures:
    """Vectors whose dot products are a Gaussian kernel of ``fused``'s encoding, after Nystroem.

    The encoding is taken before it is reduced to principal components, because much of what tells
    labels apart lies in the weak ones.
    """

    def __init__(self) -> None:
        retriever = make_retriever(n_jobs=1)
        steps = retriever["describe"].transformer
        self._loader, self._descriptor = steps["load"], steps[1:]
        self._encoder = retriever["encode"]["blocks"]
        self._landmarks = np.zeros((0, 0), np.float32)

    def load(self, picture: Picture) -> np.ndarray:
        """The picture at the descriptor's size."""
        return self._loader.transform([picture])[0]

    def describe(self, images: np.ndarray) -> np.ndarray:
        """The descriptions of loaded images before ``fit_transform``, and their features after."""
        described = self._descriptor.transform(images)
        if not len(self._landmarks):
            return described
        return self._features(self._distances(self._encoder.transform(described) * self._scales))

    def fit_transform(self, described: np.ndarray) -> np.ndarray:
        """Take the described images as landmarks, and give their features."""
        with one_blas_thread():
            vectors = self._encoder.fit_transform(described)
            spreads = vectors.std(axis=0)
            # Half-way to equal spreads, at about the same total.
            self._scales = np.sqrt(spreads.mean() / (spreads + 0.3 * spreads.mean() + 1e-9))
            self._landmarks = vectors * self._scales
            self._lengths = np.einsum("ij,ij->i", self._landmarks, self._landmarks)
            distances = self._distances(self._landmarks)
            self._width = max(float(np.mean(distances)), 1e-3)
            variances, axes = np.linalg.eigh(np.exp(-distances / self._width))
            self._whitening = axes[:, variances > _WEAKEST] / np.sqrt(
                variances[variances > _WEAKEST]
            )
            return self._features(distances)

    def _distances(self, vectors: np.ndarray) -> np.ndarray:
        """Squared distances to the landmarks."""
        lengths = np.einsum("ij,ij->i", vectors, vectors)
        return lengths[:, None] + self._lengths - 2 * (vectors @ self._landmarks.T)

    def _features(self, distances: np.ndarray) -> np.ndarray:
        return (np.exp(-distances / self._width) @ self._whitening).astype(np.float16)
