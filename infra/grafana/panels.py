"""Grafana's core panels as JSON, each showing one InfluxQL query."""

from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]

TOOLTIP = {"mode": "multi", "sort": "desc"}


def target(query: str, result_format: str) -> Json:
    return {"refId": "A", "rawQuery": True, "query": query, "resultFormat": result_format, "alias": "$col"}


def stat(title: str, query: str, **field: Any) -> Json:
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"], "fields": "/^value$/"},  # by name, or text would not show
        "colorMode": "background_solid",
        "graphMode": "none",
        "justifyMode": "center",
        "orientation": "auto",
        "textMode": "value",
        "wideLayout": True,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    return _panel("stat", title, target(query, "table"), options, colours() | field)


def table(
    title: str, query: str, columns: Mapping[str, Json], *, sort_by: str, empty: str, hide_time: bool = False
) -> Json:
    """`columns` holds the field settings of those that need any. The largest `sort_by` comes first."""
    options = {
        "showHeader": True,
        "frameIndex": 0,
        "cellHeight": "sm",
        "sortBy": [{"displayName": sort_by, "desc": True}],
    }
    panel = _panel("table", title, target(query, "table"), options, {}, columns)
    panel["fieldConfig"]["defaults"] = {"noValue": empty}
    if hide_time:
        panel["transformations"] = [{"id": "organize", "options": {"excludeByName": {"Time": True}}}]
    return panel


def time_series(title: str, query: str, series: Mapping[str, Json] | None = None, **field: Any) -> Json:
    options = {"legend": _legend(shown=True), "tooltip": TOOLTIP}
    custom = {"lineWidth": 2, "showPoints": "auto", "pointSize": 3} | field.pop("custom", {})
    return _panel(
        "timeseries", title, target(query, "time_series"), options, field | {"custom": custom}, series
    )


def state_timeline(title: str, query: str, *, alias: str = "$col", **field: Any) -> Json:
    options = {
        "mergeValues": True,
        "showValue": "auto",
        "alignValue": "left",
        "rowHeight": 0.85,
        "perPage": 20,
        "legend": _legend(shown=False),
        "tooltip": {"mode": "single", "sort": "none"},
    }
    # With colours by threshold, Grafana would name the states by their ranges, and not by the mappings.
    field = {
        "color": {"mode": "palette-classic-by-name"},
        "custom": {"fillOpacity": 80, "lineWidth": 0},
    } | field
    panel = _panel("state-timeline", title, target(query, "time_series") | {"alias": alias}, options, field)
    return panel | {"maxDataPoints": 60}  # a query's time goes by its rows, and there may be 1,000 series


def heat_map(title: str, query: str, rows: Sequence[str], y_label: str) -> Json:
    """The query's `bins` are JSON arrays. Each is a column of cells, with these rows from the bottom up."""
    options = {
        "calculate": False,
        "cellGap": 0,
        "color": {
            "mode": "scheme",
            "scheme": "Viridis",
            "steps": 64,
            "exponent": 0.5,
            "fill": "dark-orange",
            "reverse": False,
        },
        "exemplars": {"color": "purple"},
        "filterValues": {"le": -1e9},  # by default it hides zeros and all below
        "legend": {"show": True},
        "rowsFrame": {"layout": "unknown"},
        "showValue": "never",
        "tooltip": {"mode": "single"},
        "yAxis": {"axisPlacement": "left", "axisLabel": y_label},
    }
    paths = [{"path": f"[{place}]", "alias": row} for place, row in enumerate(rows)]
    extract = {"source": "bins", "format": "json", "jsonPaths": paths, "replace": True, "keepTime": True}
    panel = _panel("heatmap", title, target(query, "table"), options, {})
    return panel | {"maxDataPoints": 200, "transformations": [{"id": "extractFields", "options": extract}]}


def colours(above: float | None = None, colour: str = "red") -> Json:
    """Plain, and `colour` from a value of `above`."""
    steps: list[Json] = [{"value": None, "color": "transparent"}]
    if above is not None:
        steps.append({"value": above, "color": colour})
    return {"thresholds": {"mode": "absolute", "steps": steps}}


def link(title: str, url: str) -> Json:
    return {"links": [{"title": title, "url": url}]}


def _legend(*, shown: bool) -> Json:
    return {"showLegend": shown, "displayMode": "list", "placement": "bottom", "calcs": []}


def _panel(
    kind: str, title: str, query: Json, options: Json, field: Json, by_name: Mapping[str, Json] | None = None
) -> Json:
    overrides = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": key, "value": value} for key, value in settings.items()],
        }
        for name, settings in (by_name or {}).items()
    ]
    config = {"defaults": field, "overrides": overrides}
    return {"type": kind, "title": title, "targets": [query], "options": options, "fieldConfig": config}
