"""A searchable archive in one file.

Names load on first use, so that a command which only looks at the file needs no scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
