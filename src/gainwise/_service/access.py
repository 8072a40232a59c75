"""Who may call: this machine alone, or whoever holds the token."""

import hmac
import ipaddress
import os

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gainwise._base.errors import InputError, quoted
from gainwise._base.refusals import refuse

TOKEN_VARIABLE = "GAINWISE_TOKEN"

_SHORTEST_SAFE_TOKEN = 16
_MAKE_ONE = 'python -c "import secrets; print(secrets.token_urlsafe())"'


def token_for(host: str) -> str | None:
    """The environment's token. Only a loopback address may do without one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token:
        if not is_loopback(host):
            raise InputError(
                f"--host {quoted(host)} is not a loopback address, so callers need a bearer token. "
                f"Set the environment variable {TOKEN_VARIABLE} to a long secret, such as the output of: {_MAKE_ONE}"
            )
        return None
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} has characters that a header cannot carry. Make one with: {_MAKE_ONE}")
    if len(token) < _SHORTEST_SAFE_TOKEN:
        refuse(f"{TOKEN_VARIABLE} is short enough to guess. Make a longer one with {_MAKE_ONE}.", "token")
    if not is_loopback(host):
        refuse(
            f"On {quoted(host)}, the token and the cases would travel unencrypted. "
            "Leave out --host, and put a proxy with TLS in front of the service.",
            "unencrypted",
        )
    return token


def is_loopback(host: str) -> bool:
    """A name does not count, since what it resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class RequireToken:
    """Guards every route, and answers before any of the body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._admits(Headers(scope=scope).get("authorization", "")):
            detail = "Send the service's token in the header Authorization: Bearer <token>."
            await JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), self._token)
