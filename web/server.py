"""Serving the page."""

import os
import socket
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from aiohttp import web

from ..models.errors import PemwatchError

USUAL_PORT = 6066


def listen(host: str, port: int | None) -> socket.socket:
    """With no port, take the usual one, or a free one if another pemwatch has that."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(host, 0)
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise PemwatchError(
            f"cannot listen on {host}:{port} ({reason}): choose another --port or host"
        ) from error


def address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


@asynccontextmanager
async def serving(app: web.Application, listener: socket.socket) -> AsyncGenerator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
