"""An HTTP service that a sink writes to: its address, its credentials, and what counts as an outage."""

import ssl
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import aiohttp

from ..errors import Outage

TIMEOUT = aiohttp.ClientTimeout(total=60, connect=10)


@dataclass(frozen=True)
class Endpoint:
    url: str
    authority: Path | None = None  # PEM; None: verify against the system's authorities
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)  # instead of a login


class Reply(NamedTuple):
    status: int
    text: str
    date: str | None  # the server's clock


class HttpClient:
    """Close it, or use it in `async with`."""

    def __init__(self, name: str, endpoint: Endpoint, token_scheme: str = "Bearer") -> None:
        self._place = f"{name} at {endpoint.url}"
        self._endpoint = endpoint
        self._headers: dict[str, str] = {}
        if endpoint.token:
            self._headers["Authorization"] = f"{token_scheme} {endpoint.token}"
        elif endpoint.username:
            self._headers["Authorization"] = aiohttp.encode_basic_auth(
                endpoint.username, endpoint.password or ""
            )
        self._session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _request(
        self, method: str, path: str, *, refusals: Container[int] = (), **options: Any
    ) -> Reply:
        """Anything but success or one of `refusals` is an outage."""
        endpoint = self._endpoint
        if self._session is None:  # it must be made inside the event loop
            connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=endpoint.authority))
            self._session = aiohttp.ClientSession(connector=connector, headers=self._headers, timeout=TIMEOUT)
        url = endpoint.url.rstrip("/") + path
        try:
            # A redirect would turn a POST into a GET, which may succeed and store nothing.
            async with self._session.request(method, url, allow_redirects=False, **options) as reply:
                text = await reply.text(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = str(error) or "it timed out"
            raise Outage(
                f"cannot reach {self._place} ({reason}): check the address, and that it runs"
            ) from error
        if reply.status >= 300 and reply.status not in refusals:
            raise self._outage(reply.status, text)
        return Reply(reply.status, text, reply.headers.get("Date"))

    def _outage(self, status: int, text: str) -> Outage:
        advice = "; check the credentials" if status in (401, 403) else ""
        return Outage(f"{self._place} answered {status}: {' '.join(text[:300].split())}{advice}")
