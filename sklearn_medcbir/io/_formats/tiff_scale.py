"""The size of a pixel, which each dialect of TIFF records in its own way."""

import re
from typing import NamedTuple

from tifffile import RESUNIT, TiffFile, TiffPageSeries, xml2dict

from .._reader import MILLIMETRES

_BY_TAG: dict[int, float] = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10, RESUNIT.MILLIMETER: 1}
_BY_TAG[RESUNIT.MICROMETER] = 1e-3
_COARSEST_TRUE = 0.2  # Millimetres. Programs write 72 or 96 dots an inch when they do not know.


class Scale(NamedTuple):
    """Millimetres between rows and between columns, and between slices."""

    spacing: tuple[float, float] | None = None
    depth: float | None = None


def read_scale(tiff: TiffFile, series: TiffPageSeries) -> Scale:
    page = series.keyframe
    if series.kind == "ome":
        images = xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        pixels = (images[tiff.series.index(series)] if isinstance(images, list) else images)[
            "Pixels"
        ]
        x, y, z = (
            pixels.get(name, 0) * MILLIMETRES.get(pixels.get(f"{name}Unit", "um"), 0)
            for name in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ")
        )
        if x:
            return Scale((y or x, x), z or None)
    if aperio := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description):
        side = float(aperio[1].replace(",", ".")) / 1000
        return Scale((side, side) if side else None)
    (x, per_x), (y, per_y) = (page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY")
    if not (x and y and per_x and per_y):
        return Scale()
    imagej = tiff.imagej_metadata or {}
    if unit := MILLIMETRES.get(imagej.get("unit", "")):
        return Scale((unit * per_y / y, unit * per_x / x), unit * imagej.get("spacing", 0) or None)
    unit = _BY_TAG.get(page.resolutionunit, 0)
    known = 0 < unit * per_x / x <= _COARSEST_TRUE
    return Scale((unit * per_y / y, unit * per_x / x) if known else None)
