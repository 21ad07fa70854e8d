"""The pipeline dashboard: whether the workers keep up."""

from collections.abc import Mapping

from ...streams.adapters.influx import LIVE, REPLAY
from ...streams.adapters.points import PIPELINE_EVERY_S
from .board import BY_INTERVAL, WRAPPED, Board, aggregates
from .panels import Json, table, time_series

REPORTS = f'"{LIVE}"."pipeline" WHERE $timeFilter'
LATEST_FIRST = "WHERE $timeFilter ORDER BY time DESC LIMIT 100"


def pipeline_dashboard(board: Board) -> Json:
    throughput = [
        _summed(
            "Throughput, a second", {"readings_per_s": "readings", "diagnoses_per_s": "diagnoses published"}
        ),
        _summed("Lag, in messages", {"lag": "to diagnose", "sink_backlog": "for the sinks"}),
        _summed("Rejections, a second", {"rejections_per_s": "rejections"}),
    ]
    load = [
        _worst("Latency, slowest worker", "latency_p99_ms", "99th percentile", "ms"),
        _summed("Stacks and incidents", {"stacks": "stacks", "open_incidents": "open incidents"}),
        _worst("Memory, largest worker", "memory_mb", "resident", "decmbytes"),
    ]
    both = f'"{LIVE}"."rejection", "{REPLAY}"."rejection"'
    rejections = f'SELECT "sender" AS "stack", "reason", "partition", "offset" FROM {both} {LATEST_FIRST}'
    refusals = f'SELECT "reason", "original" FROM "{LIVE}"."refused" {LATEST_FIRST}'
    lists = [
        table("Latest rejections", rejections, {"reason": WRAPPED}, sort_by="Time", empty="None"),
        table(
            "Points that InfluxDB refused",
            refusals,
            {"original": {"custom.inspect": True}},
            sort_by="Time",
            empty="None",
        ),
    ]
    return board.dashboard("pipeline", [(8, throughput), (8, load), (10, lists)])


def _summed(title: str, names: Mapping[str, str]) -> Json:
    """Each worker reports its own share, once in each slot."""
    sums = aggregates("sum", {field: field for field in names})
    slots = f"SELECT {sums} FROM {REPORTS} GROUP BY time({PIPELINE_EVERY_S}s)"
    return _chart(
        title, f"SELECT {aggregates('mean', names)} FROM ({slots}) WHERE $timeFilter {BY_INTERVAL}", "short"
    )


def _worst(title: str, field: str, name: str, unit: str) -> Json:
    return _chart(title, f"SELECT {aggregates('max', {field: name})} FROM {REPORTS} {BY_INTERVAL}", unit)


def _chart(title: str, query: str, unit: str) -> Json:
    return time_series(title, query, unit=unit, min=0) | {"interval": f"{PIPELINE_EVERY_S}s"}
