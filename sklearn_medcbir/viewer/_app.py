"""The routes of the API."""

import threading
from base64 import b64encode
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Form, Query, Response, Security, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from pydantic import ValidationError

from .. import __version__
from ..index import ImageIndex
from . import _archive as archive
from . import _schema as schema
from ._page import page_routes
from ._pictures import Thumbnails, read_pixels
from ._problems import Problem, answer_errors
from ._search import Format, search_index
from ._uploads import UploadRoute, describe_files, uploaded_scan

Where = Annotated[
    list[str],
    Query(default_factory=list, description="Conditions such as label=glioma and age>=50."),
]
BoxParameter = Annotated[
    tuple[int, int, int, int] | None,
    Query(description="Given four times: top, left, bottom, right. By default the whole frame."),
]
_MATCHES: dict[str, Any] = {
    "response_model": schema.Matches,
    "responses": {200: {"content": {"text/csv": {}}}},
}
_JPEG = "image/jpeg"
_SEARCHES_AT_ONCE = 2  # Each uses every core, so more would only take more memory.


def make_app(index: ImageIndex, upload_limit: int) -> FastAPI:
    """The application. It checks no token, so it must stand behind the guard."""
    app = FastAPI(
        title="medcbir",
        version=__version__,
        summary="Browse and search an index of medical images. Research software.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # Those pages load their scripts from elsewhere.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    for router in (_browsing(index, upload_limit), _pictures(index), _searching(index)):
        app.include_router(
            router,
            prefix="/api",
            responses={"4XX": {"model": schema.Error}, "5XX": {"model": schema.Error}},
            dependencies=[Security(HTTPBearer(auto_error=False))],  # For the description only.
        )
    answer_errors(app, index.path.parent)
    app.router.routes += page_routes()
    return app


def _browsing(index: ImageIndex, upload_limit: int) -> APIRouter:
    router = APIRouter(tags=["Browsing"])

    @router.get("/info")
    def info() -> schema.Info:
        """The state of the index."""
        return archive.describe_archive(index, upload_limit)

    @router.get("/cards")
    def cards(
        where: Where,
        start: schema.Id = 0,
        count: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> schema.Cards:
        """A page of the archive. A scan or a slide is one card."""
        return archive.list_cards(index, where, start, count)

    @router.get("/columns")
    def columns() -> list[schema.Text]:
        """The columns to filter by."""
        return archive.list_columns(index)

    @router.get("/counts")
    def counts(
        column: str,
        where: Where,
        contains: Annotated[str, Query(description="Keep the values that hold this text.")] = "",
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    ) -> schema.Counts:
        """How many items have each value of a column."""
        return archive.count_values(index, column, where, contains, limit)

    @router.get("/items/{id}")
    def item(id: schema.Id) -> schema.Item:
        """One item."""
        return schema.Item(**archive.item_fields(archive.find_item(index, id)))

    @router.get("/items/{id}/stack")
    def stack(id: schema.Id) -> schema.Stack:
        """The slices of the scan that an item is in."""
        return archive.describe_stack(index, id)

    return router


def _pictures(index: ImageIndex) -> APIRouter:
    router, maker = APIRouter(tags=["Pictures"]), Thumbnails(index)
    jpeg: dict[int | str, Any] = {200: {"content": {_JPEG: {}}}}

    @router.get("/items/{id}/thumbnail", response_class=Response, responses=jpeg)
    def thumbnail(
        id: schema.Id, box: BoxParameter = None, level: schema.Level = 0, width: schema.Width = None
    ) -> Response:
        """A JPEG of an item's frame, up to 256 pixels a side. With no width, in its own window."""
        [made] = maker.get([schema.ThumbnailOf(item=id, box=box, level=level, width=width)])
        return made.response() if isinstance(made, Problem) else Response(made, media_type=_JPEG)

    @router.post("/thumbnails")
    def thumbnails(
        asked: Annotated[list[schema.ThumbnailOf], Body(max_length=100)],
    ) -> list[schema.Thumbnail]:
        """Several thumbnails at once, which is far quicker than one at a time."""
        return [
            schema.Thumbnail(error=made.as_error())
            if isinstance(made, Problem)
            else schema.Thumbnail(jpeg=b64encode(made).decode())
            for made in maker.get(asked)
        ]

    @router.get("/items/{id}/pixels")
    def pixels(
        id: schema.Id,
        box: BoxParameter = None,
        shrink: Annotated[int, Query(ge=1, le=2**20, description="Read this much smaller.")] = 1,
    ) -> schema.Pixels:
        """The values of an item's frame, in the file's own unit."""
        return read_pixels(index, archive.find_item(index, id), box, shrink)

    return router


def _searching(index: ImageIndex) -> APIRouter:
    router = APIRouter(tags=["Searching"])
    uploads = APIRouter(prefix="/files", route_class=UploadRoute)
    turn = threading.Semaphore(_SEARCHES_AT_ONCE)

    @router.post("/search", **_MATCHES)
    def search(search: schema.Search, format: Format = "json") -> Any:
        """Search by an indexed image, by a box on it, or by a run of its scan."""
        with turn:
            return search_index(index, search, format)

    @uploads.post("")
    def read_files(files: list[UploadFile]) -> schema.Files:
        """Read an image, a volume or the files of one series. The server keeps none of them."""
        with turn, uploaded_scan(files) as scan:
            return describe_files(scan)

    @uploads.post("/search", **_MATCHES)
    def search_by_files(
        files: list[UploadFile],
        search: Annotated[str, Form(description="A Search, as JSON.")] = "{}",
        format: Format = "json",
    ) -> Any:
        """Search by files. Without a query, several slices are a scan."""
        try:
            asked = schema.Search.model_validate_json(search)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        with turn, uploaded_scan(files) as scan:
            if "query" not in asked.model_fields_set:
                asked.query = schema.Query(scan=len(scan.items) > 1)
            return search_index(index, asked, format, scan)

    router.include_router(uploads)
    return router
