"""Errors as the API gives them: a kind for programs, and a sentence for people."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from ..io import ImageReadError
from ..utils.messages import without_python_remarks
from ._schema import Error, ErrorKind

_STATUS: dict[ErrorKind, int] = {
    "token": 403,
    "sender": 403,
    "missing": 404,
    "no_pixels": 404,
    "changed": 409,
    "too_large": 413,
    "invalid": 422,
    "no_regions": 422,
    "unreadable": 422,
    "internal": 500,
    "offline": 503,
    "unavailable": 503,
}


class Problem(HTTPException):
    """An error that the API expects."""

    def __init__(self, kind: ErrorKind, detail: str, status: int | None = None) -> None:
        super().__init__(status or _STATUS[kind], detail)
        self.kind = kind

    def as_error(self) -> Error:
        return Error(kind=self.kind, detail=self.detail)

    def response(self) -> Response:
        return JSONResponse(self.as_error().model_dump(), self.status_code)


def for_page(text: str, folders: Iterable[Path]) -> str:
    """A message with no remarks for Python, in which files of `folders` have only their names."""
    for folder in sorted(folders, key=lambda folder: -len(folder.parts)):
        if folder != folder.parent:
            text = text.replace(f"{folder}{os.sep}", "").replace(str(folder), "the folder")
    return without_python_remarks(text)


def as_problem(error: Exception, folders: Iterable[Path] = ()) -> Problem:
    """Any error as a problem. That of a fault in the program says nothing of its inside."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, HTTPException):
        kind: ErrorKind = "missing" if error.status_code == 404 else "invalid"
        return Problem(kind, error.detail, error.status_code)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
        return Problem("invalid", " ".join(faults))
    if isinstance(error, ImageReadError):
        reason = for_page(error.reason, [error.path.parent])
        return Problem("unreadable", f"{error.path.name}: {reason}")
    if isinstance(error, ValueError):
        return Problem("invalid", for_page(str(error), folders))
    if isinstance(error, OSError):
        return Problem("unavailable", error.strerror or for_page(str(error), folders))
    return Problem("internal", "The viewer failed. The terminal of medcbir serve says why.")


def answer_errors(app: FastAPI, index_folder: Path) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return as_problem(error, [index_folder]).response()

    # Starlette answers `Exception` and then raises it again, so that the server logs it.
    for kind in (HTTPException, RequestValidationError, ValueError, OSError, Exception):
        app.add_exception_handler(kind, answer)
