import numpy as np
import pydicom
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import (
    BoWEncoder,
    HistogramIntersectionNeighbors,
    ImageLoader,
    ProjectionCompressor,
    ScatteringTransformer,
)


def small_hcsc(**options):
    """A quick retriever that learns."""
    return make_pipeline(
        ImageLoader(size=32),
        ScatteringTransformer(n_scales=2, n_orientations=4),
        ProjectionCompressor(),
        BoWEncoder(n_words=12, random_state=0),
        HistogramIntersectionNeighbors(**options),
    )


class Centre(TransformerMixin, BaseEstimator):
    """A user's step that learns from labels, and keeps those that it saw."""

    def fit(self, X, y):
        self.mean_, self.labels_ = X.mean(axis=0), np.asarray(y)
        return self

    def transform(self, X):
        return X - self.mean_

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def answers(index, queries, **options):
    """Search results that can be compared between two indexes."""
    return [
        [(match.path.name, match.frame, match.distance) for match in matches]
        for matches in index.search(queries, **options)
    ]


def write_png(path, seed=0, size=24):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(size, size), dtype=np.uint8)
    Image.fromarray(pixels).save(path)
    return path


def write_volume(path, n_frames=5):
    pages = np.random.default_rng(n_frames).integers(256, size=(n_frames, 24, 24), dtype=np.uint8)
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest)
    return path


def edit_dicom(source, target, **elements):
    dataset = pydicom.dcmread(source)
    dataset.update(elements)
    dataset.save_as(target)
    return target


def write_table(path, rows, header="file,label,patient"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path
