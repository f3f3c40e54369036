"""Content-based medical image retrieval as scikit-learn estimators.

Every name loads on first use, so importing the package costs nothing. ``__init__.pyi`` lists them.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# Without the packages, since a star import of our `io` would hide Python's own.
__all__ = sorted(set(_names) - {"audit", "datasets", "io", "metrics", "plotting"})
