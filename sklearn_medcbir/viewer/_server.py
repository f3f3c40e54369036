"""The server's socket, its link and its life."""

import os
import socket
import threading
import warnings
import webbrowser
from contextlib import suppress
from typing import Self

import uvicorn

from ..index import ImageIndex, SearchWarning
from ..utils.validation import check_integer
from ._app import make_app
from ._guard import Guard

_HOST = "127.0.0.1"
_USUAL_PORTS = range(8765, 8785)


class Viewer:
    """A server that shows an index to the browser of this machine. It only reads the index.

    It listens on 127.0.0.1 from the moment that it is made. :meth:`run` answers requests until
    the program is interrupted. In a ``with`` block, a thread answers them until the block ends.

    Parameters
    ----------
    index : ImageIndex or path
        The index. Open it yourself if its retriever has classes that must be trusted.
    port : int, default=None
        The port, or 0 for any free one. None takes the first free port from 8765.
    upload_limit : int, default=512 MiB
        The most bytes of files that one request may send.

    Attributes
    ----------
    link : str
        The address to open. It holds the token, so whoever has it can see the images.
    origin : str
        The address without the token, such as ``http://127.0.0.1:8765``.
    token : str
        The secret that every request needs. Each viewer has a new one.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir import ImageIndex
    >>> from sklearn_medcbir.viewer import Viewer
    >>> with TemporaryDirectory() as folder:
    ...     index = ImageIndex.from_vectors(f"{folder}/x.idx", [[1, 0], [0, 1]])
    ...     with Viewer(index, port=0) as viewer:
    ...         viewer.link.startswith("http://127.0.0.1:")
    True
    """

    def __init__(
        self,
        index: ImageIndex | str | os.PathLike[str],
        *,
        port: int | None = None,
        upload_limit: int = 512 * 2**20,
    ) -> None:
        if port is not None:
            check_integer("port", port, 0, 65535)
        check_integer("upload_limit", upload_limit)
        self._index = index if isinstance(index, ImageIndex) else ImageIndex.open(index)
        app = make_app(self._index, upload_limit)
        self._socket = _listen(port)
        port = self._socket.getsockname()[1]
        self._guard = Guard(app, port, upload_limit)
        self.token = self._guard.token
        self.origin = f"http://{_HOST}:{port}"
        self.link = f"{self.origin}/?token={self.token}"
        config = uvicorn.Config(
            self._guard,
            access_log=False,  # Addresses hold the token, and filters may name patients.
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=600,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(config)

    def open_browser(self) -> None:
        """Open the page in the default browser.

        Other users of the machine can read a browser's command line. So the browser gets a ticket
        that works once, and not the token.
        """
        link = f"{self.origin}/?ticket={self._guard.issue_ticket()}"
        # A browser that runs in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    def run(self) -> None:
        """Answer requests until the program is interrupted."""
        # The page shows these notes. A filter for one request would not be safe among threads.
        warnings.filterwarnings("ignore", category=SearchWarning)
        threading.Thread(target=self._warm_up, daemon=True).start()
        with self._socket:
            self._server.run([self._socket])

    def __enter__(self) -> Self:
        self._thread = threading.Thread(target=self.run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._server.should_exit = True
        self._thread.join()

    def _warm_up(self) -> None:
        with suppress(ValueError, OSError):  # The first search will say what is wrong.
            self._index.load()


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for usual in _USUAL_PORTS:
            with suppress(OSError):
                return _listen(usual)
    try:
        listener = socket.create_server((_HOST, port or 0))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise OSError(
            f"Cannot listen on port {port}: {reason}. Name another port, or 0 for a free one."
        ) from None
    # Connections inherit this. Without it, each small answer would wait 40 ms to be sent.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
