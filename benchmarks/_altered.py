"""Sets of pictures with copies that were altered in known ways."""

from collections.abc import Callable, Mapping
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from sklearn.utils import Bunch

from sklearn_medcbir.io import apply_window, display_window, read_pictures

Alteration = Callable[[Image.Image], Image.Image]


def as_8_bit(images: np.ndarray) -> list[Image.Image]:
    """The pictures as they are if they have 8 bits, and else as a viewer would export them."""
    return [
        Image.fromarray(
            one.pixels
            if one.pixels.dtype == np.uint8
            else apply_window(one.pixels, *display_window(one))
        )
        for one in read_pictures(images)
    ]


def as_jpeg(picture: Image.Image, quality: int) -> Image.Image:
    picture.save(file := BytesIO(), "JPEG", quality=quality)
    return Image.open(file).copy()


def cropped(picture: Image.Image, left: float, top: float, share: float) -> Image.Image:
    box = np.tile(picture.size, 2) * [left, top, left + share, top + share]
    return picture.crop(tuple(box))


def written_on(picture: Image.Image) -> Image.Image:
    picture, (width, height) = picture.copy(), picture.size
    draw = ImageDraw.Draw(picture)
    draw.text((width / 20, height / 20), "DOE^J 58Y\n2019-03-14", "white", font_size=height / 14)
    draw.text((width / 2, 0.85 * height), "R  W400 L40", "white", font_size=height / 14)
    return picture


def measured(picture: Image.Image) -> Image.Image:
    """With two calipers and the dotted line between them, as on an ultrasound frame."""
    picture = picture.copy()
    draw, arm = ImageDraw.Draw(picture), picture.height / 40
    ends = np.multiply(picture.size, [[0.3, 0.4], [0.7, 0.55]])
    for x, y in ends:
        draw.line([x - arm, y, x + arm, y], "white", 2)
        draw.line([x, y - arm, x, y + arm], "white", 2)
    for x, y in np.linspace(*ends, 15):
        draw.rectangle([x, y, x + 1, y + 1], "white")
    return picture


ONE_CHANGE: dict[str, Alteration] = {
    "halved, JPEG 60": lambda one: as_jpeg(one.reduce(2), 60),
    "cropped to 82%": lambda one: cropped(one, 0.03, 0.14, 0.82),
    "padded": lambda one: ImageOps.expand(one, (one.width // 5, 0)),
    "mirrored": ImageOps.mirror,
    "turned by 90": lambda one: one.rotate(90, expand=True),
    "turned by 8": lambda one: one.rotate(8, Image.Resampling.BILINEAR),
    "gamma 0.6": lambda one: one.point(lambda shade: round(255 * (shade / 255) ** 0.6)),
    "text": written_on,
}
SEVERAL_CHANGES: dict[str, Alteration] = {
    "cropped, calipers, JPEG 75": lambda one: as_jpeg(measured(cropped(one, 0.1, 0.02, 0.85)), 75),
    "cropped to 60%": lambda one: cropped(one, 0.25, 0.15, 0.6),
    "cropped, mirrored, halved": lambda one: ImageOps.mirror(cropped(one, 0.1, 0, 0.85)).reduce(2),
    "turned by 20, text": lambda one: written_on(one.rotate(20, Image.Resampling.BICUBIC)),
    "stretched by 4:3": lambda one: one.resize((one.width * 4 // 3, one.height)),
    "inverted, JPEG 40": lambda one: as_jpeg(ImageOps.invert(one), 40),
    "equalised, enlarged": lambda one: ImageOps.scale(ImageOps.equalize(one), 1.5),
    "in a screenshot": lambda one: written_on(ImageOps.expand(one, one.width // 4, "grey")),
}


def with_copies(data: Bunch, alterations: Mapping[str, Alteration], seed: int) -> Bunch:
    """450 of a set's images, and after them 30 copies for each alteration.

    ``sources`` has the original that each picture shows, and ``patients`` has its patient.
    """
    random = np.random.default_rng(seed)
    rows = np.sort(random.permutation(len(data.images))[:450])
    pictures = as_8_bit(data.images[rows])
    kinds = np.repeat(list(alterations), 30)
    copied = random.permutation(len(rows))[: len(kinds)]
    pictures += [alterations[kind](pictures[at]) for kind, at in zip(kinds, copied, strict=True)]
    sources = np.concatenate([np.arange(len(rows)), copied])
    return Bunch(
        pictures=pictures,
        sources=sources,
        kinds=kinds,
        patients=data.groups[rows][sources],
        originals=data.images[rows],
    )
