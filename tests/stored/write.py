"""Store an index and a joblib file for each family of retrievers, with their answers.

    python tests/stored/write.py FORMAT

Run it with the release that writes that format. It writes only what is missing: files of a
released format must never be written again.
"""

import json
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import joblib
import nibabel
import numpy as np
import sklearn
import tifffile
from PIL import Image

from sklearn_medcbir import ImageIndex, make_retriever, retrieve
from sklearn_medcbir.datasets import make_phantoms, write_phantoms

HERE = Path(__file__).parent
# Sizes of codebooks and vectors that keep the files small.
SMALL = {"n_words": 6, "n_components": 8}
PATTERNS = ("lrp", "lbp", "ltp", "ldp", "ltrp", "ltcop", "lmep", "ss3dltp", "lwp", "elp")
FAMILIES = {
    **{name: {"descriptor": name} for name in (*PATTERNS, "hog", "fused")},
    "hcsc": {"descriptor": "hcsc", "size": 64},
    "fused-supervised": {"descriptor": "fused", "supervised": True},
    "deep": {"descriptor": "deep", "size": 56},
    "fused+deep": {"descriptor": "fused+deep", "size": 56},
    "fused-colour": {"descriptor": "fused"},
    "hog-colour": {"descriptor": "hog"},
}
PHANTOMS = make_phantoms(n_patients=5, n_levels=3, n_slices=1, size=48)
# Git keeps no times, so the files of the archive are given this one.
MODIFIED = 1_700_000_000
FILE_QUERIES = ("neck/phantom-01_001.dcm", "colour.png")


def stain(images):
    """Colour pictures in which the three channels show different things."""
    grey = (images.clip(-200, 310) + 200) // 2
    return np.stack([grey, 255 - grey[:, ::-1], grey.swapaxes(1, 2) // 2], -1).astype(np.uint8)


def queries_for(path):
    queries = np.load(path.with_name("queries.npy"))
    return stain(queries) if "colour" in path.name else queries


def small_retriever(**arguments):
    retriever = make_retriever(**arguments)
    keys = {key: key.rpartition("__")[2] for key in retriever.get_params()}
    return retriever.set_params(**{key: SMALL[end] for key, end in keys.items() if end in SMALL})


def save_answers(path, answers):
    path.with_name(f"{path.name}.json").write_text(json.dumps(answers))


def index_answers(index, queries):
    """The distance from each query to each image, in the order of indexing."""
    found = index.search(queries, k=len(index))
    return [[round(m.distance, 5) for m in sorted(each, key=lambda m: m.item)] for each in found]


def pipeline_answers(pipeline, queries):
    """The same for a pipeline."""
    distances, hits = retrieve(pipeline, queries, k=12)
    return np.take_along_axis(distances, hits.argsort(), axis=1).astype(float).round(5).tolist()


def file_answers(index, archive):
    """For each query, what is said of each frame that it finds."""
    found = index.search([archive / name for name in FILE_QUERIES], k=len(index))
    return [
        {
            f"{m.path.relative_to(archive).as_posix()}#{m.frame}": [
                round(m.distance, 5),
                *(m.label, m.patient, m.modality, m.series, m.position, m.unit, *m.shape),
            ]
            for m in matches
        }
        for matches in found
    ]


def write_archive(folder):
    """Files of each format. Later releases read the thick sagittal volume in another way."""
    dicom = write_phantoms(folder, n_patients=2, n_levels=2, n_slices=1, size=32)
    slices = make_phantoms(n_patients=1, n_slices=1, size=32, random_state=1).images
    colour = stain(slices)
    Image.fromarray(colour[0]).save(folder / "colour.png")
    Image.fromarray(colour[1]).save(folder / "colour.jpg")
    tifffile.imwrite(folder / "pages.tif", colour[2:4, :, :, 0], photometric="minisblack")
    nibabel.save(nibabel.Nifti1Image(slices[:2].T, np.eye(4)), folder / "axial.nii.gz")
    sagittal = nibabel.Nifti1Image(slices[:3, :, 13:19], np.diag([6, 1, 1, 1]))
    nibabel.save(sagittal, folder / "sagittal.nii.gz")
    rows = [f"{file.relative_to(folder).as_posix()},level {at}," for at, file in enumerate(dicom)]
    rows += ["colour.png,stain,A", "pages.tif,pages,B", "sagittal.nii.gz,spine,C"]
    (folder / "labels.csv").write_text("\n".join(["file,label,patient", *rows]))


def copy_archive(home):
    """The archive as it was indexed. An index in ``home/stored`` finds it."""
    archive = shutil.copytree(HERE / "archive", home / "archive")
    for file in archive.rglob("*"):
        os.utime(file, (MODIFIED, MODIFIED))
    (home / "stored").mkdir()
    return archive


def store_archive(path, **options):
    home = Path("/tmp/medcbir")  # The index records this path.
    archive = copy_archive(home)
    index = ImageIndex.build(home / "stored" / path.name, archive, small_retriever(), **options)
    save_answers(path, file_answers(index, archive))
    shutil.copy(index.path, path)
    shutil.rmtree(home)


def main(version):
    data = PHANTOMS
    labels, patients, folder = data.target[:12], data.groups[:12], HERE / f"format-{version}"
    folder.mkdir(exist_ok=True)
    if not (HERE / "archive").exists():
        write_archive(HERE / "archive")
    if not (path := folder / "archive.index").exists():
        store_archive(path, **{"regions": True} if version > 1 else {})
    if not (folder / "queries.npy").exists():
        np.save(folder / "queries.npy", data.images[12:])
    for name, arguments in FAMILIES.items():
        if "deep" in name and not find_spec("transformers"):
            continue
        retriever = small_retriever(**arguments)
        images = stain(data.images[:12]) if "colour" in name else data.images[:12]
        if not (path := folder / f"{name}.idx").exists():
            index = ImageIndex.build(path, images, retriever, labels=labels, patients=patients)
            assert index.info()["format_version"] == version
            save_answers(path, index_answers(index, queries_for(path)))
        if not (path := folder / f"{name}@{sklearn.__version__}.joblib").exists():
            joblib.dump(retriever.fit(images, labels), path, compress=9)
            save_answers(path, pipeline_answers(retriever, queries_for(path)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
