"""Every step and function that has no benchmark of its own, on one image and on many.

python -m benchmarks.steps
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.utils import get_tags

import sklearn_medcbir as medcbir
from sklearn_medcbir import metrics, plotting
from sklearn_medcbir.datasets import make_phantoms

from ._timing import best_times, duration, print_table

SIZES = [
    ((61, 61), "int16"),
    ((250, 250), "uint8"),
    ((512, 512), "int16"),
    ((1000, 700), "float64"),
    ((3328, 2560), "int16"),
]


def each(call: object, count: int = 1) -> str:
    """The time of a call, shared among ``count`` images."""
    return duration(best_times(call, seconds=0.3)[0] / count)


def step_rows(images: np.ndarray) -> Iterator[list[str]]:
    """Each step on what the steps before it give."""
    grey = medcbir.ImageLoader(intensity="auto", size=128).transform(images)
    maps = medcbir.ScatteringTransformer(orders=(0, 1, 2)).transform(grey)
    pooled = medcbir.OrientationPooling().transform(maps)
    local = medcbir.PositionVectors().transform(pooled)
    long = medcbir.VLADEncoder().fit_transform(local)
    union = medcbir.BlockUnion([("cells", medcbir.LocalQuantiles())])
    projections = ("vertical", "horizontal", "ring", "central")
    steps = [
        (medcbir.ColorChannel(), grey[..., None].repeat(3, axis=3)),
        (medcbir.IntensityHistogram(), grey),
        (medcbir.LocalQuantiles(), grey),
        (medcbir.HistogramOfGradients(), grey),
        (union, grey),
        (medcbir.BlockSelector(), union.transform(grey)),
        *((medcbir.ProjectionCompressor(projection=name), maps) for name in projections),
        (medcbir.OrientationPooling(), maps),
        (medcbir.PositionVectors(focus=0.25), pooled),
        (medcbir.LocalWhitener(), local),
        (medcbir.BoWEncoder(), local),
        (medcbir.VLADEncoder(), local),
        (medcbir.BlockBalancer(), long),
        (medcbir.VectorReducer(), long),
        (medcbir.LabelEmbedding(), long[:, :384]),
    ]
    for step, X in steps:
        fit = each(partial(step.fit, X, np.arange(len(X)) % 5))
        fit = fit if get_tags(step).requires_fit and step is not union else ""
        times = each(partial(step.transform, X[:1])), each(partial(step.transform, X), len(X))
        yield [f"`{' '.join(repr(step).split())}`", fit, *times]


def retriever_rows(images: np.ndarray) -> Iterator[list[str]]:
    """A search for one array and for several, in a small gallery."""
    retrievers = [
        medcbir.make_retriever(name, n_jobs=1).fit(images[:50]) for name in ("fused", "hcsc", "lrp")
    ]
    for shape, dtype in SIZES:
        count = int(np.clip(2**23 // np.prod(shape), 2, 64))
        batch = np.random.default_rng(0).integers(0, 255, (count, *shape)).astype(dtype)
        times = [
            each(partial(medcbir.retrieve, retriever, queries), len(queries))
            for retriever in retrievers
            for queries in (batch[:1], batch)
        ]
        yield ["x".join(map(str, shape)), dtype, *times]


def function_rows(images: np.ndarray) -> Iterator[list[str]]:
    """Scores, phantoms and pictures."""
    rng = np.random.default_rng(0)
    vectors, y = rng.random((10_000, 200)), rng.integers(0, 20, 10_000)
    evaluate = partial(metrics.evaluate_retrieval, medcbir.HistogramIntersectionNeighbors())
    scattering = medcbir.ScatteringTransformer()
    maps, scores = scattering.transform(images[:1])[0], evaluate(vectors[:200], y[:200])
    calls = {
        "`evaluate_retrieval`, 200 vectors": partial(evaluate, vectors[:200], y[:200]),
        "`evaluate_retrieval`, 10,000 vectors": partial(evaluate, vectors, y),
        "`evaluate_retrieval`, 10,000 vectors, 5 folds": partial(evaluate, vectors, y, cv=5),
        "`make_phantoms`, 120 slices": make_phantoms,
        "`make_retriever`": medcbir.make_retriever,
        "`plot_matches`": partial(
            plotting.plot_matches, images[0], images[1:11], distances=range(10)
        ),
        "`plot_precision_recall`": partial(plotting.plot_precision_recall, {"": scores}),
        "`plot_scattering`": partial(plotting.plot_scattering, maps, scattering.paths_),
    }
    return ([name, each(call)] for name, call in calls.items())


def main() -> None:
    """Print the tables."""
    images = make_phantoms(n_patients=67).images[:1000]
    header = ["Step", "Fit on 1,000", "One image", "Each of 1,000"]
    print_table("Steps, for images of 128x128", header, step_rows(images))
    columns = [f"`{name}`{how}" for name in ("fused", "hcsc", "lrp") for how in ("", " in a batch")]
    print_table("From an array to its matches", ["Size", "Type", *columns], retriever_rows(images))
    print_table("Functions", ["Call", "Time"], function_rows(images))


if __name__ == "__main__":
    main()
