"""What a DICOM header says about the patient, the geometry and the unit."""

from pydicom import uid

from ._dicom_header import Tags
from ._placeholder import is_placeholder

_CT_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
)
_SCREENS = {"SCREEN SAVE", "DOSE_INFO", "CT_SOM5 PROT"}


def patient(tags: Tags) -> str | None:
    """The id with its issuer, or None for what anonymisers write into every file."""
    name, issuer = tags.text("PatientID"), tags.text("IssuerOfPatientID")
    if is_placeholder(name):
        return None
    return f"{name}@{issuer}" if issuer else name


def position(origin: list[float] | None, axes: list[float] | None) -> float | None:
    """The distance along the slice normal, signed so that flipping the image changes nothing."""
    if origin is None:
        return None
    a, b, c, d, e, f = axes or (1, 0, 0, 0, 1, 0)
    normal = b * f - c * e, c * d - a * f, a * e - b * d
    along = sum(x * n for x, n in zip(origin, normal, strict=True))
    return along if max(normal, key=abs) > 0 else -along


def is_localizer(tags: Tags) -> bool:
    return not {"LOCALIZER", "SCOUT", "TOPOGRAM"}.isdisjoint(_image_type(tags))


def _image_type(tags: Tags) -> list[str]:
    return [part.strip() for part in tags.text("ImageType").upper().split("\\")]


def unit(tags: Tags, transform: Tags, bits: int) -> str | None:
    """The unit of a grey frame, or None where only its values can tell.

    Scanners copy the rescale tags of the slices into scout views and dose screens, and write
    "US" for unspecified on true Hounsfield units, so the rescale type alone does not do.
    """
    modality, kind = tags.text("Modality").upper(), transform.text("RescaleType").upper()
    ct_class = tags.text("SOPClassUID") in _CT_CLASSES
    intercept = transform.numbers("RescaleIntercept")
    reaches_air = intercept is not None and intercept[0] < -500
    if is_localizer(tags) or _SCREENS.intersection(_image_type(tags)) or modality in ("MR", "PT"):
        return "relative"
    if bits <= 8 and not reaches_air:
        return "relative"
    if kind.startswith(("HU", "HOUNSFIELD")):
        return "hu"
    if kind not in ("", "US") or not (modality == "CT" or ct_class):
        return "relative"
    if ct_class and intercept is not None and (not kind or "ORIGINAL" in _image_type(tags)):
        return "hu"
    return None
