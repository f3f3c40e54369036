"""Phantoms as a folder of DICOM files."""

import csv
import hashlib
from pathlib import Path
from typing import Any

from ..io import PathLike
from ._phantoms import make_phantoms

_FIELD_OF_VIEW_MM = 400
_SLICE_PITCH_MM = 10


def write_phantoms(folder: PathLike, **parameters: Any) -> list[Path]:
    """Write synthetic slices as CT DICOM files, in one subfolder for each label.

    Each patient has an id, a study and a series. A file of the same name is replaced. With
    ``lesions=True``, the table ``lesions.csv`` gives the file, the box and the label of each.

    Parameters
    ----------
    folder : str or path-like
        Where to write. It is created if need be.
    **parameters
        Passed to :func:`make_phantoms`.

    Returns
    -------
    list of pathlib.Path
        The files, in the order of the images of :func:`make_phantoms`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir.datasets import write_phantoms
    >>> with TemporaryDirectory() as folder:
    ...     paths = write_phantoms(folder, n_patients=2, size=32)
    >>> paths[0].parent.name, paths[0].name
    ('neck', 'phantom-01_001.dcm')
    """
    from pydicom import Dataset, uid

    data = make_phantoms(**parameters)
    per_patient = len(data.images) // data.n_patients
    paths = []
    for at, (image, label, patient) in enumerate(
        zip(data.images, data.target, data.groups, strict=True)
    ):
        number = at % per_patient + 1
        # Ids follow from the pixels, so that equal calls write equal files.
        scan = hashlib.sha256(data.images[at + 1 - number].tobytes()).hexdigest()
        tags: dict[Any, Any] = {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": uid.generate_uid(entropy_srcs=[scan, str(number)]),
            "StudyInstanceUID": uid.generate_uid(entropy_srcs=[scan, "study"]),
            "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[scan, "series"]),
            "SeriesDescription": "Synthetic phantom",
            "PatientID": patient,
            "Modality": "CT",
            "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
            "InstanceNumber": number,
            "ImagePositionPatient": [0, 0, -number * _SLICE_PITCH_MM],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [round(_FIELD_OF_VIEW_MM / len(image), 6)] * 2,
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
            "RescaleType": "HU",
        }
        dataset = Dataset()
        dataset.update(tags)
        dataset.set_pixel_data(image + 1024, "MONOCHROME2", 16, generate_instance_uid=False)
        path = Path(folder, label, f"{patient}_{number:03}.dcm")
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path, enforce_file_format=True)
        paths.append(path)
    if "lesions" in data:
        with Path(folder, "lesions.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["file", "top", "left", "bottom", "right", "label"])
            for at, box, label in data.lesions:
                table.writerow([paths[at].relative_to(folder).as_posix(), *box, label])
    return paths
