"""Listening for requests."""

import socket

import uvicorn
from starlette.types import ASGIApp

from gainwise._base.errors import InputError, quoted

_HIGHEST_PORT = 65_535
_BACKLOG = 2048
_SECONDS_TO_FINISH = 10


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    if not 0 <= port <= _HIGHEST_PORT:
        raise InputError(f"--port: {port} must be from 0 to {_HIGHEST_PORT}.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=_BACKLOG
        )
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {quoted(host)}, port {port}: {error}. Choose another --host or --port."
        ) from None
    # Connections inherit this. Without it, each answer's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until an interrupt or a termination. There is no access log, since a caller could put values in the address."""
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        ws="none",
        workers=1,
        backlog=_BACKLOG,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    uvicorn.Server(config).run([listener])
