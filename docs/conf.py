"""Sphinx settings."""

from sklearn_medcbir import __version__

project = "sklearn_medcbir"
release = __version__
copyright = "2027, the sklearn_medcbir developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_heading_anchors = 2
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
# Sphinx tries to link each word of a type, such as "shape" in "array of shape (n,)".
suppress_warnings = ["ref.python"]


def setup(app):
    """Leave out the methods that scikit-learn generates, which link to its own manual."""
    app.connect(
        "autodoc-skip-member",
        lambda app, what, name, thing, skip, options: name.endswith("_request") or None,
    )
