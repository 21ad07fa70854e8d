"""Does with a dashboard's queries what Grafana's InfluxDB data source does."""

import json
import re

MOST_POINTS = 1000  # about a wide panel's pixels


def queries(dashboard):
    """Each query, by the title of its panel or the name of its variable or annotation, with its owner."""
    found = {panel["title"]: (panel["targets"][0]["query"], panel) for panel in dashboard["panels"]}
    assert len(found) == len(dashboard["panels"])
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            found[f"variable {variable['name']}"] = variable["query"], variable
    for annotation in dashboard["annotations"]["list"]:
        found[f"annotation {annotation['name']}"] = annotation["target"]["query"], annotation
    return found


def expanded(dashboard, from_ms, to_ms, **chosen):
    """The queries with their macros and variables filled in. A variable not `chosen` has its default."""
    variables = dashboard["templating"]["list"]
    values = {
        one["name"]: chosen.get(one["name"], one.get("current", {}).get("value", "")) for one in variables
    }
    values |= {"__from": str(from_ms), "__to": str(to_ms)}

    def value(match):
        name, _, form = match[1].partition(":")
        return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", values[name]) if form == "regex" else values[name]

    def expand(query, owner):
        least_ms = int(owner.get("interval", "1ms").replace("ms", "").replace("s", "000"))
        interval_ms = max(least_ms, (to_ms - from_ms) // owner.get("maxDataPoints", MOST_POINTS))
        query = query.replace("$timeFilter", f"time >= {from_ms}ms and time <= {to_ms}ms")
        return re.sub(r"\$\{([^}]+)\}", value, query.replace("$__interval", f"{interval_ms}ms"))

    return {name: expand(*pair) for name, pair in queries(dashboard).items()}


def heat_map_columns(panel, rows):
    """The cells of each time that has any, by their rows' names, as `extractFields` gives them."""
    [options] = [step["options"] for step in panel["transformations"] if step["id"] == "extractFields"]
    arrays = [json.loads(text) for row in rows if (text := row[options["source"]])]
    return [
        {one["alias"]: array[int(one["path"].strip("[]"))] for one in options["jsonPaths"]}
        for array in arrays
    ]
