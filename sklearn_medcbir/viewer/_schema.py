"""What the API takes and gives. The OpenAPI description is made from these classes."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ..io import Box

# A file's name may hold bytes that are no text, and JSON cannot carry those.
Text = Annotated[str, AfterValidator(lambda text: text.encode(errors="backslashreplace").decode())]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Level = Annotated[float, Field(allow_inf_nan=False)]
Width = Annotated[float | None, Field(gt=0, allow_inf_nan=False)]
ErrorKind = Literal[
    "token",
    "sender",
    "missing",
    "no_pixels",
    "changed",
    "too_large",
    "invalid",
    "no_regions",
    "unreadable",
    "internal",
    "offline",
    "unavailable",
]


class Model(BaseModel):
    # A misspelt option must not be passed over.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Error(Model):
    kind: ErrorKind
    detail: Text
    """What went wrong, in a sentence for people."""


class Info(Model):
    name: Text
    """The index file's name."""
    version: str
    """The library's version."""
    revision: str
    """Changes whenever the index does."""
    n_items: int
    has_regions: bool
    """Whether a box can be found inside whole frames."""
    finished: bool
    """False while an update runs, and after one was stopped."""
    offline: bool
    """Whether a folder of the archive is out of reach."""
    upload_limit: int
    """The most bytes that a request with files may hold."""


class Item(Model):
    """A frame, or a box in a frame. What is not known is null."""

    id: int
    check: str | None = None
    """Tells the item from one that has its id in another index."""
    name: Text
    path: Text | None = None
    frame: int
    box: Box | None = None
    """Top, left, bottom and right, in pixels of the frame. Bottom and right are excluded."""
    labels: list[Text] = []
    patient: Text | None
    metadata: dict[Text, Text] = {}
    modality: Text | None
    body_part: Text | None
    position: float | None
    """Millimetres along the scan."""
    spacing: tuple[float, float] | None
    """Millimetres between rows and between columns."""
    shape: tuple[int, int]
    """The rows and columns of the whole frame."""
    unit: str
    """Is "hu" for Hounsfield units."""


class Card(Model):
    """A scan, a slide or a single image, shown by its middle item."""

    item: Item
    n_items: int


class Cards(Model):
    cards: list[Card]
    n_cards: int
    """Of all that pass the filter, on this page or not."""
    n_items: int


class Count(Model):
    value: Text | None
    count: int


class Counts(Model):
    values: list[Count]
    """The most common first."""
    n_values: int
    range: tuple[float, float] | None
    """The lowest and highest value, if all values are numbers."""


class Stack(Model):
    slices: list[Item]
    """An item for each frame, in anatomical order."""
    tiled: bool
    """Whether the stack is many boxes in one frame, as a slide is."""


class Window(Model):
    level: float
    width: float


class Pixels(Model):
    rows: int
    columns: int
    channels: Literal[1, 3]
    dtype: Literal["uint8", "int16", "uint16", "float32"]
    data: str
    """The values in base64: little-endian, row after row, and a pixel's channels together."""
    window: Window
    """A window that shows these values well."""


class ThumbnailOf(Model):
    item: Id
    box: Box | None = None
    """By default the whole frame."""
    level: Level = 0
    width: Width = None
    """With none, the picture gets its own window."""


class Thumbnail(Model):
    """It has one of its two fields."""

    jpeg: str | None = None
    """In base64."""
    error: Error | None = None


class Files(Model):
    """The slices of uploaded files. Their ids count them from 0."""

    slices: list[Item]
    pixels: list[Pixels]
    """For each slice. A large image or a long scan comes smaller than it is."""
    notes: list[Text]


class Reference(Model):
    """An item, a box on its frame, or a run of its stack. A match has the same three fields."""

    item: Id
    box: Box | None = None
    run: tuple[Id, Id] | None = None
    """The ids of the first and the last item."""


class Query(Reference):
    item: Id = 0
    """An item's id. For uploaded files, the number of a slice."""
    scan: bool = False
    """Search by the item's whole scan or slide. A run implies it."""


class Search(Model):
    query: Query = Query()
    k: int = Field(10, ge=1, le=500)
    where: list[str] = []
    """Conditions such as "label=glioma" and "age>=50"."""
    other_patients: bool | None = None
    """Leave out the query's patient. Null does so if that patient is known."""
    one_per: Literal["series", "patient"] | None = None
    like: list[Reference] = Field([], max_length=200)
    unlike: list[Reference] = Field([], max_length=200)
    patient: str | None = None
    """The query's patient, if its file does not say."""
    unit: Literal["hu", "relative"] | None = None
    """The query's unit, if its file does not say."""


class Match(Item):
    rank: int
    distance: float
    run: tuple[int, int] | None
    """For a scan as the query, the ids of the first and the last item that match."""
    run_length: int | None


class Matches(Model):
    matches: list[Match]
    other_patients: bool
    """Whether the query's patient was left out."""
    notes: list[Text]
