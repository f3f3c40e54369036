"""``medcbir serve``."""

from contextlib import suppress
from typing import Annotated

from typer import Option

from . import _options as options
from ._output import say, show


def serve(
    index: options.Index,
    port: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=65535,
            help="The port on 127.0.0.1, or 0 for any free one. By default the first free port "
            "from 8765.",
        ),
    ] = None,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Only print the link, and open no browser.")
    ] = False,
) -> None:
    """Browse and search an index in a browser."""
    from ..viewer import Viewer

    viewer = Viewer(index, port=port)
    with suppress(KeyboardInterrupt):  # It is the way to stop a server, and no fault.
        show(viewer.link)
        say("Whoever has this link can see the images from this machine. Press Ctrl+C to stop.")
        if not no_browser:
            viewer.open_browser()
        viewer.run()
