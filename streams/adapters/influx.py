"""Stores outputs in InfluxDB, through /write and /query, which every version of it serves."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import structlog

from .endpoint import Endpoint, HttpClient
from .points import message_line, pipeline_line, refusal_line

# Retention policies. InfluxDB names a database's first one autogen, so a database made by others fits too.
LIVE, REPLAY = "autogen", "replay"
DEFAULT_RETENTION = "30d"
POINTS_PER_WRITE = (
    500  # about 2 MB: it fits a slow uplink's timeout, and building it delays no alert for long
)
REFUSED = (400, 413, 422)
MISSING = (404, 500)  # the database, or the retention policy

log = structlog.get_logger()


@dataclass(frozen=True)
class InfluxSettings:
    endpoint: Endpoint
    database: str


class _Point(NamedTuple):
    line: bytes
    message: bytes


class _Refusal(NamedTuple):
    message: bytes
    reason: str


class InfluxSink(HttpClient):
    """Writing a message twice stores it once."""

    def __init__(self, settings: InfluxSettings) -> None:
        super().__init__("InfluxDB", settings.endpoint, token_scheme="Token")
        self._database = settings.database
        self.set_aside = 0

    async def deliver(self, messages: list[bytes]) -> None:
        """Store diagnoses, alerts and rejections, live or replayed, in any mix."""
        for start in range(0, len(messages), POINTS_PER_WRITE):
            points: dict[str, list[_Point]] = {}
            refusals: list[_Refusal] = []
            for message in messages[start : start + POINTS_PER_WRITE]:
                try:
                    line, replayed = message_line(message)
                except (ValueError, RecursionError) as error:
                    refusals.append(_Refusal(message, str(error)))
                else:
                    points.setdefault(REPLAY if replayed else LIVE, []).append(_Point(line, message))
            for policy, batch in points.items():
                refusals += await self._store(policy, batch)
            if refusals:
                await self._set_aside(refusals)

    async def write_pipeline(self, worker: str, figures: Mapping[str, float]) -> None:
        """One worker's share of the work. Call it once in each 10 s of the wall clock."""
        await self._write(LIVE, [pipeline_line(worker, figures, _now_ms())])

    async def ensure_database(self, retention: str | None = None) -> None:
        """Create what is missing. Live points are kept for `retention`, such as 90d; None changes nothing."""
        name = msgspec.json.encode(self._database).decode()
        if self._database not in {row["name"] for row in await self.query("SHOW DATABASES")}:
            await self.query(f"CREATE DATABASE {name} WITH DURATION {DEFAULT_RETENTION} NAME {LIVE}")
        policies = {row["name"] for row in await self.query(f"SHOW RETENTION POLICIES ON {name}")}
        for policy, duration in {LIVE: DEFAULT_RETENTION, REPLAY: "INF"}.items():
            if policy not in policies:
                await self.query(
                    f"CREATE RETENTION POLICY {policy} ON {name} DURATION {duration} REPLICATION 1"
                )
        if retention:
            await self.query(
                f"ALTER RETENTION POLICY {LIVE} ON {name} DURATION {retention} SHARD DURATION 1d"
            )

    async def query(self, statement: str) -> list[dict[str, Any]]:
        """The rows of one InfluxQL statement, each with its series' tags; `time` is in epoch milliseconds."""
        form = {"db": self._database, "epoch": "ms", "q": statement}
        status, text, _ = await self._request("POST", "/query", data=form)
        try:
            result = msgspec.json.decode(text)["results"][0]
        except (ValueError, LookupError) as error:  # something else answers at this address
            raise self._outage(status, text) from error
        if "error" in result:
            raise self._outage(status, result["error"])
        return [
            series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
            for series in result.get("series", [])
            for row in series.get("values", [])
        ]

    async def _store(self, policy: str, points: list[_Point]) -> list[_Refusal]:
        """InfluxDB does not say which points it refused, so halve the batch until that is plain."""
        reason = await self._write(policy, [point.line for point in points])
        if reason is None:
            return []
        if len(points) == 1 or re.search(rf"dropped={len(points)}\b", reason):
            return [_Refusal(point.message, reason[:500]) for point in points]
        half = len(points) // 2
        return await self._store(policy, points[:half]) + await self._store(policy, points[half:])

    async def _set_aside(self, refusals: list[_Refusal]) -> None:
        now_ms = _now_ms()
        reason = await self._write(LIVE, [refusal_line(*refusal, now_ms) for refusal in refusals])
        if reason is not None:  # it refuses even these, so the messages are not to blame
            raise self._outage(400, reason)
        self.set_aside += len(refusals)
        log.warning("points set aside in `refused`", count=len(refusals), first_reason=refusals[0].reason)

    async def _write(self, policy: str, lines: list[bytes]) -> str | None:
        """None if every line is stored, or else why not."""
        request = {"params": {"db": self._database, "rp": policy}, "data": b"\n".join(lines)}
        status, text, _ = await self._request("POST", "/write", refusals=REFUSED + MISSING, **request)
        if status in MISSING and "not found" in text:
            await self.ensure_database()
            status, text, _ = await self._request("POST", "/write", refusals=REFUSED, **request)
        if status in REFUSED:
            return text.strip()
        if status != 204:
            raise self._outage(status, text)
        return None


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
