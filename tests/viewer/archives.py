"""Small indexes to look at."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import zoom

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.datasets import write_phantoms
from sklearn_medcbir.utils.csv_files import save_csv

MARKUP = "<img src=x onerror=alert(1)>"
N_PATIENTS, N_SLICES, SIZE = 4, 8, 96
LARGE_SHAPE, SLIDE_SHAPE = (1200, 2100), (1024, 1536)

# A viewer ignores these, but pytest resets the filters for each test.
ignore_notes = pytest.mark.filterwarnings("ignore::sklearn_medcbir.index.SearchWarning")


def texture(shape, seed, grain=8):
    coarse = np.random.default_rng(seed).integers(30, 200, [side // grain for side in shape])
    return zoom(coarse, grain, order=0).astype(np.uint8)


def scans(folder):
    """A CT series for each patient, with region maps. Patient n is 10 n + 30 years old."""
    paths = write_phantoms(
        folder / "scans", n_patients=N_PATIENTS, n_levels=N_SLICES // 2, n_slices=2, size=SIZE
    )
    rows = [
        {
            "file": f"{path.parent.name}/{path.name}",
            "label": path.parent.name,
            "age": 10 * (at // N_SLICES + 1) + 30,
            "site": ("north", "south")[at // N_SLICES % 2],
        }
        for at, path in enumerate(paths)
    ]
    save_csv(folder / "scans" / "labels.csv", rows)
    return ImageIndex.build(folder / "scans.idx", folder / "scans", "hog", regions=True, n_jobs=1)


def pictures(folder):
    """PNG files of unknown patients, without region maps. One is large, and labels are hostile."""
    (images := folder / "pictures").mkdir()
    lines = ["file,label,weight"]
    for at in range(12):
        name = "large.png" if at == 11 else f"{at:02}.png"
        pixels = texture(LARGE_SHAPE, at, grain=4) if at == 11 else texture((64, 80), at)
        Image.fromarray(pixels).save(images / name, compress_level=1)
        lines.append(f"{name},{(MARKUP, '=1+1', 'cyst|mass')[at % 3]},{50 + at}")
    (images / "labels.csv").write_text("\n".join(lines))
    return ImageIndex.build(folder / "pictures.idx", images, "hog", n_jobs=1)


def slides(folder):
    """Two stained slides, in tiles."""
    (folder / "slides").mkdir()
    for seed in range(2):
        stain = texture(SLIDE_SHAPE, seed)[..., None] * np.array([1.1, 0.5, 1.0])
        path = folder / "slides" / f"slide-{seed}.tif"
        tifffile.imwrite(path, stain.astype(np.uint8), tile=(256, 256))
    return ImageIndex.build(folder / "slides.idx", folder / "slides", "hog", tile=256, n_jobs=1)


def item_named(index, name):
    [id] = [row["id"] for row in index.records() if row["path"].endswith(name)]
    return index.item(id)
