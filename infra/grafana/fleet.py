"""The fleet dashboard: which stack needs someone."""

from ...streams.adapters.influx import REPLAY
from ...streams.adapters.points import LEVELS
from .board import (
    BY_INTERVAL,
    COLOURED,
    DIAGNOSES,
    INCIDENTS,
    SEVERITY,
    STATUS_COLOURS,
    STATUS_NAMES,
    WRAPPED,
    Board,
    aggregates,
    choice,
    open_since,
)
from .panels import Json, colours, link, stat, state_timeline, table

OPEN_INCIDENTS = f"{INCIDENTS} AND {open_since('${__to}')}"


def fleet_dashboard(board: Board) -> Json:
    stack_url = (
        f"/d/{board.uid('stack')}?var-stack=${{__data.fields.stack:percentencode}}"
        "&${source:queryparam}&${replay:queryparam}&${__url_time_range}"
    )
    to_stack = link("Why?", stack_url)
    shown = choice("least", "Timeline", {"all stacks": "0", "only trouble": str(LEVELS["no_data"])})
    rows = [
        (3, _counts()),
        (11, [_stacks(to_stack), _open_incidents(to_stack)]),
        (13, [_timeline()]),
        (6, [_replays(board)]),
    ]
    return board.dashboard("fleet", rows, [*board.run_variables(), shown])


def _counts() -> list[Json]:
    latest = f'SELECT last("level") AS "latest" FROM {DIAGNOSES} AND $timeFilter GROUP BY "stack"'
    queries = {
        status: f'SELECT count("latest") AS "value" FROM ({latest}) WHERE "latest" = {level}'
        for status, level in LEVELS.items()
    }
    # A silent stack has one last diagnosis, which soon leaves the time range. Its incident stays.
    queries["no_data"] = f"""SELECT count("id") AS "value" FROM {OPEN_INCIDENTS} AND "label" = 'no_data'"""
    return [
        stat(status.replace("_", " ").capitalize(), queries[status], noValue="0", **colours(1, colour))
        for status, colour in STATUS_COLOURS.items()
    ]


def _stacks(to_stack: Json) -> Json:
    names = {
        "level": "status",
        "label": "state",
        "confidence": "confidence",
        "sensors": "leading sensors",
        "time_ms": "last heard",
    }
    query = f'SELECT {aggregates("last", names)} FROM {DIAGNOSES} AND $timeFilter GROUP BY "stack"'
    columns = {
        "stack": to_stack | {"custom.filterable": True},
        "status": STATUS_NAMES | COLOURED,
        "confidence": {"unit": "percentunit", "decimals": 0, "custom.width": 100},
        "last heard": {"unit": "dateTimeFromNow"},
    }
    empty = "No diagnoses in this time range"
    return table("Stacks, worst first", query, columns, sort_by="status", empty=empty, hide_time=True)


def _open_incidents(to_stack: Json) -> Json:
    query = f'SELECT "stack", "severity", "label" AS "incident", "evidence" FROM {OPEN_INCIDENTS}'
    columns = {"stack": to_stack, "severity": SEVERITY, "evidence": WRAPPED | {"custom.minWidth": 300}}
    return table("Open incidents", query, columns, sort_by="Time", empty="None")


def _timeline() -> Json:
    query = (
        f'SELECT max("level") FROM {DIAGNOSES} AND $timeFilter AND "level" >= ${{least:raw}} '
        f'{BY_INTERVAL}, "stack"'
    )
    return state_timeline("Status over time", query, alias="$tag_stack", **STATUS_NAMES)


def _replays(board: Board) -> Json:
    """A replay keeps its log's dates, so its link sets the time range too."""
    query = (
        'SELECT first("time_ms") - 1000 AS "start", last("time_ms") + 1000 AS "end" '
        f'FROM "{REPLAY}"."diagnosis" GROUP BY "replay"'
    )
    url = (
        f"/d/{board.uid('fleet')}?var-source={REPLAY}&var-replay=${{__data.fields.replay:percentencode}}"
        "&from=${__data.fields.start.numeric}&to=${__data.fields.end.numeric}"
    )
    date = {"unit": "dateTimeAsIso"}
    columns = {"replay": link("Show this replay", url), "start": date, "end": date}
    return table("Replays", query, columns, sort_by="end", empty="None", hide_time=True)
