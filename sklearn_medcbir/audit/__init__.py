"""Checks of a data set: copies, leaks, odd images and doubtful labels.

Names load on first use, so that a search, which needs only the traits, starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
