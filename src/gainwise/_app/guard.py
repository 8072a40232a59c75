"""Who may use the workbench: a page on this machine whose address has the token."""

import hmac
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The token is part of the path, since a browser would send a cookie to every port of this machine."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self._token = secrets.token_urlsafe()
        self._ticket: str | None = secrets.token_urlsafe()
        self.url = f"http://{self._hosts[0]}/{self._token}/"
        # Other users can read a browser's command line, so the browser is started on an address that works once.
        self.launch_url = f"http://{self._hosts[0]}/{self._ticket}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given, _, rest = scope["path"][1:].partition("/")
        answer = self._answer(Headers(scope=scope), given.encode(errors="replace"))
        return await (answer or self._app)({**scope, "path": f"/{rest}"}, receive, with_headers)

    def _answer(self, headers: Headers, given: bytes) -> Response | None:
        """None for a request that may pass."""
        host = headers.get("host")
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The workbench answers only its own page, on this machine.", 403)
        if self._ticket and hmac.compare_digest(given, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(self.url, 303)
        if not hmac.compare_digest(given, self._token.encode()):
            return PlainTextResponse("Open the whole address that gainwise open printed.", 403)
        return None
