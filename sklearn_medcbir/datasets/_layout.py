"""What the names of folders and files say: a class, a patient, a split, or a mask."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset", "imagestr"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "dev", "imagesva"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "imagests"), "test"),
}
_IMAGE_WORDS = frozenset(("image", "images", "img", "imgs", "scans", "imagestr", "imagests"))
# Words for where files are kept or how they are stored, and not for what they show.
_STORAGE_WORDS = _IMAGE_WORDS.union(
    _SPLITS,
    "data dataset set files raw rawdata sourcedata derivatives part batch fold folder split "  # noqa: SIM905
    "pictures photos frames slices tiles patches volumes scan dicom dicoms dcm nifti nii png pngs "
    "jpg jpgs jpeg jpegimages tif tiff bmp study studies series exam session ses visit anat func "
    "fmap patients subjects masks labels labelstr labelsts".split(),
)
_PERSON = re.compile(
    r"(patient|pat|pt|subject|subj|sub|participant|person|case)[ _-]?(id)?[ _-]?\d+"
    r"|sub-[a-z]*\d[a-z\d]*|p\d{3,}|brats-[a-z]+-\d{5}(?=-\d{3}$)",
    re.IGNORECASE,
)
# Dates, DICOM's unique ids, accession numbers, and the folders that a DICOM disc has.
_IDENTIFIER = re.compile(r"\d{5}|\d+[.-]\d+[.-]\d+|^(pa|st|se|sr?)[ _-]?\d{3,}$", re.IGNORECASE)
_VOLUME_OF_A_KIND = re.compile(r"[_-][a-z][a-z\d]{0,7}\.(nii|nii\.gz|mha|nrrd)", re.IGNORECASE)
_MASK = re.compile(
    r"mask|segmentation|annotation|contour|manual|truth|label(?!l?ed)"
    r"|(?<![a-z])([ad]?segs?|segm|gt|rois?|lbl|anno|ground)(?![a-z])"
)

Folders = tuple[str, ...]


def _words(name: str) -> list[str]:
    """The words of a name. ``TrainingData`` has two, and the Decathlon's ``imagesTr`` one."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})", " ", name).casefold())


def split_name(name: str) -> str | None:
    """``"train"``, ``"validation"`` or ``"test"``, if a name is or holds a word for just one."""
    sides = {_SPLITS[word] for word in _words(name) if word in _SPLITS}
    return sides.pop() if len(sides) == 1 else None


def split_of(folders: Folders) -> str | None:
    """The side of a split that the nearest folder with such a name stands for."""
    return next(filter(None, map(split_name, reversed(folders))), None)


def suggests_mask(parts: Sequence[str]) -> bool:
    """Whether a path is named as masks are. Folders above one of ``images`` do not count."""
    for name in map(str.casefold, reversed(parts)):
        if name in _IMAGE_WORDS:
            return False
        if _MASK.search(name):
            return True
    return False


class Layout:
    """The classes and patients that the folders under ``root`` stand for."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._depth = len(root.parts)
        names = defaultdict(list)
        for file in files:
            names[self.folders(file)].append(file.name)
        self._subjects = {
            folders[-1] for folders in names if folders and _is_subject(folders[-1], names[folders])
        }
        self._classes: dict[tuple[Folders, Collection[str]], str | None] = {}

    def folders(self, file: Path) -> Folders:
        """The folders between the root and a file."""
        return file.parts[self._depth : -1]

    def class_of(self, folders: Folders, ids: Collection[str] = ()) -> str | None:
        """The nearest folder that can be a class. ``ids`` are those in the file's header."""
        if (folders, ids) not in self._classes:
            # All folders in a BIDS subject are sessions and types of data.
            bids = [name.startswith("sub-") and self._patient(name) for name in folders]
            above = folders[: next((at for at, found in enumerate(bids) if found), None)]
            classes = (name for name in reversed(above) if name not in ids and self._is_class(name))
            self._classes[folders, ids] = next(classes, None)
        return self._classes[folders, ids]

    def patient_of(self, folders: Folders) -> tuple[Folders, str] | None:
        """The outermost folder that is named for a person, and that person."""
        for at, name in enumerate(folders):
            if patient := self._patient(name):
                return folders[: at + 1], patient
        return None

    def _patient(self, name: str) -> str | None:
        # The last number in BraTS-GLI-00005-001 counts one person's visits.
        person = _PERSON.fullmatch(name) or (name.startswith("BraTS-") and _PERSON.match(name))
        return person[0] if person else name if name in self._subjects else None

    def _is_class(self, name: str) -> bool:
        words = _words(name)
        n_storage = sum(word in _STORAGE_WORDS for word in words)
        # "normal_images" is a class, and "stage_2_train_images" is none.
        is_storage = n_storage > 1 or n_storage == len(words) > 0
        return not (is_storage or _IDENTIFIER.search(name) or self._patient(name))


def _is_subject(folder: str, files: list[str]) -> bool:
    """Whether a numbered folder holds kinds of volume under its own name, as ``X1/X1_t2.nii``."""
    kinds = [name.removeprefix(folder) for name in files if name.startswith(folder)]
    n_volumes = sum(bool(_VOLUME_OF_A_KIND.fullmatch(kind)) for kind in kinds)
    numbered = sum(bool(re.search(r"\d\d\.|[a-z]{3}\d\.", kind)) for kind in kinds)
    return folder[-1].isdigit() and n_volumes > 1 and not numbered
