"""Reading files, ImageLoader and load_folder against the libraries that they replace."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom import uid

from sklearn_medcbir import ImageLoader
from sklearn_medcbir.datasets import load_folder, make_phantoms, write_phantoms
from sklearn_medcbir.io import Frame, read_image

from ._timing import best_times, print_table, versus

HEADER = ["Input", "Ours", "Peer", "Speed-up"]
ONE = {"n_patients": 1, "n_levels": 1, "n_slices": 1}


def slice_of(rows, cols):
    return make_phantoms(size=max(rows, cols), **ONE).images[0, :rows, :cols].copy()


def as_bytes(image):
    return (image.clip(-1024, 1023) // 8 + 128).astype(np.uint8)


def with_pydicom(path):
    return pydicom.dcmread(path).pixel_array


def with_pillow(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("F"))


def with_nibabel(path):
    return nibabel.load(path).get_fdata(dtype=np.float32)


def files(folder, size):
    """Yield a name, a file and the peer that reads it."""
    [path] = write_phantoms(folder / str(size), size=size, **ONE)
    yield "CT DICOM", path, with_pydicom
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(path)
    yield "deflated DICOM", path, with_pydicom
    dataset.compress(uid.RLELossless)
    dataset.save_as(path)
    yield "RLE DICOM", path, with_pydicom
    image = slice_of(size, size)
    grey = as_bytes(image)
    for kind, pixels in ("grey", grey), ("colour", np.dstack([grey, grey.T, 255 - grey])):
        for ending in ("jpeg", "png"):
            Image.fromarray(pixels).save(path := folder / f"image.{ending}")
            yield f"{kind} {ending.upper()}", path, with_pillow
    tifffile.imwrite(path := folder / "image.tif", image)
    yield "TIFF", path, tifffile.imread


def time_read_image(folder, seconds):
    for size in (61, 512, 2560):
        for name, path, peer in files(folder, size):
            times = best_times(partial(read_image, path), partial(peer, path), seconds=seconds)
            yield [f"{name}, {size}x{size}", *versus(*times)]


def time_series(folder, seconds):
    """A scanner's own files have far longer headers than phantoms."""
    paths = sorted(folder.glob("*.dcm"))
    calls = (
        lambda read=read: [read(p).shape for p in paths] for read in (read_image, with_pydicom)
    )
    times = [time / len(paths) for time in best_times(*calls, seconds=seconds)]
    yield [f"A slice of {folder.name}", *versus(*times)]


def time_volumes(folder, seconds):
    volume = make_phantoms(n_patients=2, n_slices=10, size=256).images
    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), folder / "upwards.nii.gz")
    nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([1, 1, -1, 1])), folder / "downwards.nii.gz")
    tifffile.imwrite(folder / "pages.tif", volume, compression="zlib")

    def in_batches(path):
        path.touch()  # So that nothing is remembered from the round before.
        frames = [Frame(path, number) for number in range(len(volume))]
        return [ImageLoader().transform(frames[at : at + 4]) for at in range(0, len(frames), 4)]

    peers = {"upwards.nii.gz": with_nibabel, "downwards.nii.gz": with_nibabel}
    for name, peer in (peers | {"pages.tif": partial(tifffile.imread, maxworkers=1)}).items():
        path = folder / name
        times = best_times(partial(in_batches, path), partial(peer, path), seconds=seconds)
        yield [f"{name}, 100x256x256", *versus(*times)]


def scale_and_resize(images):
    """What ImageLoader(size=128, intensity="auto") does, with NumPy and Pillow."""
    for image in images:
        low, high = (-1024, 1024) if image.min() < -500 else np.percentile(image, (0.1, 99.9))
        scaled = (image.astype(np.float32).clip(low, high) - low) / (high - low)
        np.asarray(Image.fromarray(scaled).resize((128, 128), Image.Resampling.BILINEAR))


def time_loader(seconds):
    loader = ImageLoader(size=128, intensity="auto")
    for shape, count in ((61, 61), 200), ((512, 512), 20), ((1000, 700), 5), ((3328, 2560), 1):
        image = slice_of(*shape)
        for pixels in (image, as_bytes(image), image + 1024.0):
            images = [pixels] * count
            calls = partial(loader.transform, images), partial(scale_and_resize, images)
            times = [time / count for time in best_times(*calls, seconds=seconds)]
            yield [f"{shape[0]}x{shape[1]} {pixels.dtype}", *versus(*times)]


def read_headers(folder):
    for path in sorted(folder.rglob("*.dcm")):
        header = pydicom.dcmread(path, stop_before_pixels=True)
        _ = header.PatientID, header.SeriesInstanceUID, header.ImagePositionPatient


def time_load_folder(folder, seconds):
    for n_patients in (2, 100):
        scans = folder / f"{n_patients} patients"
        count = len(write_phantoms(scans, n_patients=n_patients, size=32))
        calls = partial(load_folder, scans), partial(read_headers, scans)
        yield [f"{count} DICOM files", *versus(*best_times(*calls, seconds=seconds))]


def main(seconds=0.5, series=None):
    if series:
        title = "read_image against pydicom's stored values, on a scanner's own files"
        print_table(title, HEADER, time_series(series, 4 * seconds))
    with TemporaryDirectory() as name:
        folder = Path(name)
        title = "read_image against pydicom's stored values, Pillow and tifffile"
        print_table(title, HEADER, time_read_image(folder, seconds))
        title = "A volume in calls of four frames, against nibabel or tifffile reading it whole"
        print_table(title, HEADER, time_volumes(folder, seconds))
        title = "ImageLoader to 128x128 with intensity='auto', an image, against NumPy and Pillow"
        print_table(title, HEADER, time_loader(seconds))
        title = "load_folder against reading the headers with pydicom"
        print_table(title, HEADER, time_load_folder(folder, seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=Path, help="A folder of uncompressed CT slices.")
    parser.add_argument("--seconds", type=float, default=0.5, help="The time for each row.")
    main(**vars(parser.parse_args()))
