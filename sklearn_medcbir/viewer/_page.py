"""The page's files. They are served from memory, as a browser waits for some twenty of them."""

from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("page")
# A later sheet overrides an earlier one.
_STYLES = ("base", "controls", "notices", "browse", "workspace", "matches")


def page_routes() -> list[Route]:
    """A route for the page, and one for each file that it loads."""
    modules = [f"js/{file.name}" for file in sorted(_FOLDER.glob("js/*.js"))]
    # Otherwise the browser learns of each module only from the one that imports it.
    preloads = "".join(f'<link rel="modulepreload" href="/{name}">' for name in modules)
    page = _read("index.html").replace("</head>", f"{preloads}</head>")
    logo = f"data:image/svg+xml,{quote(_read('logo.svg'))}"
    return [
        _route("", page.replace("logo.svg", logo), "text/html"),
        _route("page.css", "".join(_read(f"css/{name}.css") for name in _STYLES), "text/css"),
        *(_route(name, _read(name), "text/javascript") for name in modules),
    ]


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _route(name: str, text: str, kind: str) -> Route:
    async def answer(request: Request) -> Response:
        return Response(text, media_type=kind)

    return Route(f"/{name}", answer, include_in_schema=False)
