"""What a DICOM header says about the patient, the geometry and the unit."""

import zlib

from pydicom import uid

from .._placeholder import is_placeholder_id
from .._reader import slice_normal
from .._types import FrameDetails
from .._units import AIR_BELOW
from .dicom_header import Tags

_CT_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
)
_SCREENS = {"SCREEN SAVE", "DOSE_INFO", "CT_SOM5 PROT"}
_SCOUTS = {"LOCALIZER", "SCOUT", "TOPOGRAM"}
# The functional groups that we use, each with the tags in it that tell stacks apart. Trigger
# times and acquisition numbers are not among them, because they change within a stack too.
_GROUPS = {
    "PixelValueTransformationSequence": (),
    "PlanePositionSequence": (),
    "PlaneOrientationSequence": (),
    "PixelMeasuresSequence": (),
    "FrameContentSequence": ("StackID", "TemporalPositionIndex", "TemporalPositionIdentifier"),
    "MREchoSequence": ("EffectiveEchoTime", "EchoNumbers"),
    "MRDiffusionSequence": ("DiffusionBValue",),
    "MRImageFrameTypeSequence": ("FrameType", "ImageType"),
    "CardiacSynchronizationSequence": ("NominalPercentageOfCardiacPhase",),
}
Groups = dict[str, Tags]


def shared_groups(tags: Tags) -> Groups:
    """The tags of each functional group. A plain file has them all at its top level."""
    shared = tags.items("SharedFunctionalGroupsSequence")
    return with_groups_of(shared, dict.fromkeys(_GROUPS, tags))


def with_groups_of(items: list[Tags], groups: Groups) -> Groups:
    """``groups``, with those replaced that the first of ``items`` has."""
    return groups | {name: own for it in items[:1] for name in _GROUPS for own in it.items(name)}


def describe(tags: Tags, frame: Groups, shape: tuple[int, int], unit: str) -> FrameDetails:
    measures, number = frame["PixelMeasuresSequence"], tags.numbers("InstanceNumber")
    spacing = measures.numbers("PixelSpacing", 2) or tags.numbers("ImagerPixelSpacing", 2)
    origin = frame["PlanePositionSequence"].numbers("ImagePositionPatient", 3)
    normal = normal_of(frame)
    marks = [frame[group].raw(name) or None for group, names in _GROUPS.items() for name in names]
    stack = repr([shape, [round(10 * part) for part in normal], marks])
    return FrameDetails(
        patient=_patient(tags),
        study=tags.text("StudyInstanceUID") or None,
        series=tags.text("SeriesInstanceUID") or None,
        instance=tags.text("SOPInstanceUID") or None,
        modality=tags.text("Modality") or None,
        body_part=tags.text("BodyPartExamined") or None,
        position=sum(x * n for x, n in zip(origin, normal, strict=True)) if origin else None,
        number=int(number[0]) if number else None,
        spacing=(spacing[0], spacing[1]) if spacing else None,
        shape=shape,
        localizer=not _SCOUTS.isdisjoint(image_type(tags)),
        stack=f"{zlib.crc32(stack.encode()):08x}",
        unit=unit,
    )


def orientation(frame: Groups) -> list[float] | None:
    return frame["PlaneOrientationSequence"].numbers("ImageOrientationPatient", 6)


def normal_of(frame: Groups) -> tuple[float, ...]:
    axes = orientation(frame)
    return slice_normal(axes[:3], axes[3:]) if axes else (0, 0, 1)


def _patient(tags: Tags) -> str | None:
    """The id with its issuer, or None for what anonymisers write into every file."""
    name, issuer = tags.text("PatientID"), tags.text("IssuerOfPatientID")
    if is_placeholder_id(name):
        return None
    return f"{name}@{issuer}" if issuer else name


def image_type(tags: Tags) -> list[str]:
    return [part.strip() for part in tags.text("ImageType").upper().split("\\")]


def unit(tags: Tags, transform: Tags, bits: int, signed: bool) -> str:
    """The unit of a grey frame. The header alone decides, so the slices of a series agree.

    Scanners copy the rescale tags of the slices into scout views and dose screens, and write
    "US" for unspecified on true Hounsfield units, so the rescale type alone does not do.
    """
    modality, kind = tags.text("Modality").upper(), transform.text("RescaleType").upper()
    ct_class, kinds = tags.text("SOPClassUID") in _CT_CLASSES, image_type(tags)
    intercept = transform.numbers("RescaleIntercept")
    shifted_to_air = intercept is not None and intercept[0] < AIR_BELOW
    if (_SCOUTS | _SCREENS).intersection(kinds) or modality in ("MR", "PT"):
        return "relative"
    if bits <= 8 and not shifted_to_air:
        return "relative"
    if kind.startswith(("HU", "HOUNSFIELD")):
        return "hu"
    if kind not in ("", "US") or not (modality == "CT" or ct_class):
        return "relative"
    from_scanner = ct_class and intercept is not None and (not kind or "ORIGINAL" in kinds)
    return "hu" if from_scanner or shifted_to_air or signed else "relative"
