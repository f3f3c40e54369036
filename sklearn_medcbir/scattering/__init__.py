"""The 2-D wavelet scattering transform."""

from ._transformer import ScatteringTransformer

__all__ = ["ScatteringTransformer"]
