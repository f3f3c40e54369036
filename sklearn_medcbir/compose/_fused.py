"""The recipe of the default descriptor."""

from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

from ..descriptors import ColorChannel, DeepEmbedding, IntensityHistogram, LocalQuantiles
from ..encoding import (
    BlockBalancer,
    LocalWhitener,
    OrientationPooling,
    PositionVectors,
    VLADEncoder,
)
from ..io import ImageLoader
from ..scattering import ScatteringTransformer
from ._blocks import BlockSelector, BlockUnion

FUSED_SIZE = 128
_FOCUS = 0.25
# Pooled over orientation, six retrieve as well as eight, in two thirds of the time.
FUSED_ORIENTATIONS = 6
_WEIGHTS = {"texture": 1.0, "layout": 0.7, "intensity": 0.6, "deep": 1.1}


def describe_blocks() -> BlockUnion:
    """From colour images on a scale of 0 to 1 to maps on one grid, and a histogram."""
    pools = [
        ("energy", OrientationPooling(n_orientations=FUSED_ORIENTATIONS)),
        ("direction", OrientationPooling(n_orientations=FUSED_ORIENTATIONS, output="direction")),
    ]
    texture = [
        ("scattering", ScatteringTransformer(n_orientations=FUSED_ORIENTATIONS, orders=(0, 1, 2))),
        ("pool", BlockUnion(pools)),
    ]
    # Averaging first keeps the scanner's noise from deciding the histogram's shape.
    histogram = [("shrink", ImageLoader(size=32)), ("count", IntensityHistogram())]
    grey = [
        ("texture", Pipeline(texture)),
        ("quantiles", LocalQuantiles()),
        ("histogram", Pipeline(histogram)),
    ]
    return BlockUnion(
        [
            ("grey", Pipeline([("channel", ColorChannel()), ("blocks", BlockUnion(grey))])),
            ("red_green", _color_texture("red-green")),
            ("yellow_blue", _color_texture("yellow-blue")),
        ]
    )


def _color_texture(channel: str) -> Pipeline:
    return Pipeline(
        [
            ("channel", ColorChannel(channel=channel)),
            ("scattering", ScatteringTransformer(n_orientations=FUSED_ORIENTATIONS, orders=(0, 1))),
            # Colour varies less than brightness.
            ("pool", OrientationPooling(n_orientations=FUSED_ORIENTATIONS, floor=0.001)),
        ]
    )


def describe_with_network() -> BlockUnion:
    """The same blocks beside a network's vector, from images of the network's size."""
    shrink = ImageLoader(size=FUSED_SIZE, color=True)
    fused = Pipeline([("shrink", shrink), ("blocks", describe_blocks())])
    return BlockUnion([("fused", fused), ("deep", DeepEmbedding())])


def encode_blocks(random_state: Any, *, deep: bool) -> FeatureUnion:
    """From the blocks to one long vector."""

    def branch(names: list[str], *steps: tuple[str, Any], **balance: Any) -> Pipeline:
        return Pipeline(
            [("select", BlockSelector(names=names)), *steps, ("balance", BlockBalancer(**balance))]
        )

    def vlad(*, coordinates: bool) -> list[tuple[str, Any]]:
        return [
            ("positions", PositionVectors(focus=_FOCUS, coordinates=coordinates)),
            ("whiten", LocalWhitener(random_state=random_state)),
            ("vlad", VLADEncoder(random_state=random_state)),
        ]

    grey = ["energy", "quantiles"]
    branches = [
        ("texture", branch([*grey, "red_green", "yellow_blue"], *vlad(coordinates=False))),
        ("layout", branch([*grey, "direction"], *vlad(coordinates=True))),
        ("intensity", branch(["histogram"], power=0.5)),
    ]
    if deep:
        branches.append(("deep", branch(["deep"], standardize=True)))
    return FeatureUnion(
        branches, transformer_weights={name: _WEIGHTS[name] for name, _ in branches}
    )
