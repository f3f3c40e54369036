"""Small files of every kind, written from known pixels."""

import nibabel
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

LUMA = np.array([0.299, 0.587, 0.114])


def noise(shape, low=0, high=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(low, high, shape).astype(dtype)


def ramp(rows=40, cols=56):
    """A smooth colour picture, which survives lossy coding."""
    y, x = np.mgrid[:rows, :cols]
    return np.dstack([40 + 3 * x, 30 + 4 * y, 220 - x - y]).astype(np.uint8)


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def dicom(stored, *, syntax=uid.ExplicitVRLittleEndian, codec=None, pieces=1, table=True, **tags):
    """A CT data set, unless ``tags`` say otherwise. A tag set to None is left out."""
    color = stored.shape[-1] == 3
    frames = stored.reshape(-1, *stored.shape[-2 - color :])
    defaults = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": "1.2.3",
        "Modality": "CT",
        "Rows": frames.shape[1],
        "Columns": frames.shape[2],
        "NumberOfFrames": len(frames),
        "SamplesPerPixel": 3 if color else 1,
        "PlanarConfiguration": 0 if color else None,
        "PhotometricInterpretation": "RGB" if color else "MONOCHROME2",
        "BitsAllocated": 8 * stored.itemsize,
        "BitsStored": 8 * stored.itemsize,
        "PixelRepresentation": int(stored.dtype.kind == "i"),
    }
    dataset = item(**{key: value for key, value in (defaults | tags).items() if value is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    if codec:
        coded = [bytes(codec(frame)) for frame in frames]
        dataset.add_new("PixelData", "OB", encapsulate(coded, pieces, has_bot=table))
    elif "PixelData" not in tags:
        order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        data = stored.astype(stored.dtype.newbyteorder(order)).tobytes()
        dataset.add_new("PixelData", "OW" if stored.itemsize > 1 else "OB", data)
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_nifti(frames, path, axes="LPS", kind=nibabel.Nifti1Image):
    """Store axial frames, given from feet to head, with the stored axes pointing to ``axes``."""
    image = kind(frames.T, np.diag([-0.5, -0.75, 2.0, 1]))
    turn = nibabel.orientations.ornt_transform(
        nibabel.io_orientation(image.affine), nibabel.orientations.axcodes2ornt(axes)
    )
    nibabel.save(image.as_reoriented(turn), path)
    return path
