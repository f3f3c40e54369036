"""An item's pixels and details: frames of files, regions of frames, scans and tiles.

Names load on first use, so that reading a file needs no scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
