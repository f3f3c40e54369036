"""The inventory of a folder of images, and synthetic phantoms.

Names load on first use, so that looking at a file needs no scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
