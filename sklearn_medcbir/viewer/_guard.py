"""What stands between the socket and the application: who may ask, and how much they may send.

There are three secrets. The *token* opens everything. The *page key* is a cookie that opens only
the page's own files, so that a reload works once the token has left the address. It must open no
data, because a browser sends a cookie to every port of a host. A *ticket* buys the token once.
"""

import re
import secrets
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ._problems import Problem

_JSON_LIMIT = 2**20
_LOCKED = Path(__file__).with_name("locked.html").read_text(encoding="utf-8")
[_LOCKED_STYLE] = re.findall("<style>(.*)</style>", _LOCKED, re.DOTALL)
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    f"style-src 'self' 'sha256-{b64encode(sha256(_LOCKED_STYLE.encode()).digest()).decode()}'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # The browser then refuses to parse any text as markup.
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",  # Or the browser would keep patients' images on its disk.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class Guard:
    """An ASGI application that passes on only the requests that it allows."""

    def __init__(self, app: ASGIApp, port: int, upload_limit: int) -> None:
        self.token = secrets.token_hex(24)
        self._app = app
        self._upload_limit = upload_limit
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self._cookie = f"medcbir-{port}"
        self._page_key = secrets.token_hex(24)
        self._ticket: str | None = None

    def issue_ticket(self) -> str:
        self._ticket = secrets.token_hex(24)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = self._check_sender(request) or self._check_secret(request)
        gets_key = refusal is None and scope["path"] == "/"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if gets_key:
                    cookie = f"{self._cookie}={self._page_key}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await (refusal or self._app)(scope, self._limited(request, receive), send_with_headers)

    def _check_sender(self, request: Request) -> Response | None:
        """Refuse a site that has pointed its own name at 127.0.0.1, and any other page."""
        host = request.headers.get("host", "").lower()
        if host not in self._hosts:
            reason = f"The Host must be {' or '.join(sorted(self._hosts))}."
        elif request.headers.get("origin", f"http://{host}") != f"http://{host}":
            reason = "Only the viewer's own page may send requests from a browser."
        else:
            return None
        return Problem("sender", reason).response()

    def _check_secret(self, request: Request) -> Response | None:
        scheme, _, in_header = request.headers.get("authorization", "").partition(" ")
        given = in_header if scheme.lower() in ("bearer", "token") else None
        given = given or request.query_params.get("token")
        if _same(given, self.token):
            return None
        if request.scope["path"].startswith("/api"):
            reason = (
                "The token is missing or out of date. Open the link that medcbir serve printed."
            )
            return Problem("token", reason).response()
        if _same(request.query_params.get("ticket"), self._ticket):
            self._ticket = None
            return RedirectResponse(f"/?token={self.token}", 303)
        if given is None and _same(request.cookies.get(self._cookie), self._page_key):
            return None
        return HTMLResponse(_LOCKED, 403)

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """Count a body as it comes, since a request need not state its length, or may lie."""
        is_upload = request.scope["path"].startswith("/api/files")
        limit = self._upload_limit if is_upload else _JSON_LIMIT
        stated, received = int(request.headers.get("content-length", 0)), 0

        async def limited() -> Message:
            nonlocal received
            if stated <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise Problem("too_large", f"A request may hold up to {limit / 2**20:.3g} MB.")

        return limited


def _same(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and secrets.compare_digest(given.encode(), secret.encode()))
