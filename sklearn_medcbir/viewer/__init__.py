"""An index in a browser: a page, and the JSON API under it. It needs the ``viewer`` extra."""

try:
    import fastapi  # noqa: F401
    import python_multipart  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"The viewer needs {error.name}, which is not installed. Install this library with its "
        'viewer extra: in its folder, run pip install ".[viewer]"'
    ) from error

from ._server import Viewer

__all__ = ["Viewer"]
