"""Every panel, variable and annotation query, on real InfluxDB."""

import asyncio
from contextlib import suppress

import pytest

from pemwatch.infra.grafana.board import Board
from pemwatch.infra.grafana.provisioning import dashboards
from pemwatch.models import Bundle
from pemwatch.replay.logs import write_log
from pemwatch.replay.simulator import simulate
from pemwatch.streams.adapters import influx as adapter
from pemwatch.streams.adapters.endpoint import Endpoint
from pemwatch.streams.adapters.influx import InfluxSettings, InfluxSink
from pemwatch.streams.errors import Outage
from tests.support.grafana import expanded, heat_map_columns, queries
from tests.support.outputs import AN_HOUR_AGO_MS as START
from tests.support.outputs import PROFILE, alert, diagnosis, encoded, rejection
from tests.support.servers import wait_for

BOARDS = dashboards(Board("pemwatch", Bundle.load("ec100"), every=10))
IN_2016 = 1_460_000_040_000
LEAKY, RUN = 'it\'s "bus" 1/2 (a|b), é=$x', "log.csv [2]"
LEAK = {"status": "fault", "label": "hydrogen_leak", "sensors": ["anode_reactant_flow"]}


def minute(stack, last_half=None, **changes):
    """Six diagnoses, the last three with other changes."""
    later = changes | (last_half or {})
    return [diagnosis(stack, s, **(later if s >= 30 else changes)) for s in range(0, 60, 10)]


def ask(server, database, work):
    async def run():
        async with InfluxSink(InfluxSettings(Endpoint(server.url), database)) as sink:
            return await work(sink)

    return asyncio.run(run())


def answers(server, database, board, from_ms=START, to_ms=START + 599_999, **chosen):
    async def work(sink):
        return {
            name: await sink.query(q) for name, q in expanded(BOARDS[board], from_ms, to_ms, **chosen).items()
        }

    return ask(server, database, work)


def column(rows, *names):
    """The values of the rows that have any."""
    values = [tuple(row[name] for name in names) for row in rows if row[names[-1]] is not None]
    return values if len(names) > 1 else [value for (value,) in values]


def cells(stack, series):
    title = f"{series} over the window"
    return heat_map_columns(queries(BOARDS["stack"])[title][1], stack.pop(title))


@pytest.fixture(scope="module")
def show(influx):
    outputs = [
        *minute("well"),
        *minute("mended", {"status": "healthy"}, status="fault"),
        *minute(LEAKY, LEAK),
        *minute("odd", {"status": "anomaly", "label": None}),
        *minute("parked", {"status": "off"}),
        *minute("old", LEAK, start_ms=IN_2016, replay=RUN),
        *minute("other", start_ms=IN_2016, replay="log"),
        alert(LEAKY, second=30),
        alert(LEAKY, second=-50, label="sensor_problem"),
        alert(LEAKY, "resolved", second=-50, label="sensor_problem"),
        alert(LEAKY, "resolved", second=-500),
        alert("mended"),
        alert("mended", "resolved"),
        alert("silent", second=-86_400, label="no_data", severity="warning"),
        alert("old", second=30, start_ms=IN_2016, replay=RUN),
        rejection(7, stack="well"),
        rejection(8, replay=RUN),
    ]

    async def fill(sink):
        await sink.deliver(encoded(*outputs))
        with pytest.MonkeyPatch.context() as patch:
            for late_ms, worker, share in [(0, "a", 1), (9000, "b", 2), (10_000, "a", 4), (10_001, "b", 5)]:
                patch.setattr(adapter, "_now_ms", lambda late_ms=late_ms: START + late_ms)
                names = (
                    "readings_per_s diagnoses_per_s rejections_per_s lag sink_backlog stacks open_incidents"
                )
                names += " latency_p99_ms memory_mb"
                await sink.write_pipeline(
                    worker, {name: share * 10**n for n, name in enumerate(names.split())}
                )
            await sink.deliver([b"junk"])

    ask(influx, "boards", fill)
    return lambda *arguments, **chosen: answers(influx, "boards", *arguments, **chosen)


def test_the_fleet_shows_live_data_by_default(show):
    fleet = show("fleet", replay=RUN)  # Grafana always has some replay chosen
    counts = {
        title: column(fleet.pop(title), "value")
        for title in ("Fault", "Anomaly", "No data", "Healthy", "Off")
    }
    assert counts == {"Fault": [1], "Anomaly": [1], "No data": [1], "Healthy": [2], "Off": [1]}
    stacks = {row.pop("stack"): row for row in fleet.pop("Stacks, worst first")}
    assert sorted(stacks, key=lambda name: -stacks[name]["status"]) == [
        LEAKY,
        "odd",
        "mended",
        "well",
        "parked",
    ]
    worst = column([stacks[LEAKY]], "state", "confidence", "leading sensors", "last heard")
    assert worst == [("hydrogen_leak", 0.9, "anode_reactant_flow", START + 50_000)]
    assert column(fleet.pop("Open incidents"), "stack", "severity", "incident", "evidence") == [
        ("silent", "warning", "no_data", "Flow is high."),
        (LEAKY, "critical", "hydrogen_leak", "Flow is high."),
    ]
    timeline = column(fleet.pop("Status over time"), "stack", "max")
    assert [level for stack, level in timeline if stack == LEAKY] == [1, 4, 4]
    assert len(timeline) == 5 * 3
    span = (IN_2016 - 1000, IN_2016 + 51_000)
    assert column(fleet.pop("Replays"), "replay", "start", "end") == [("log", *span), (RUN, *span)]
    assert column(fleet.pop("variable replay"), "value") == ["log", RUN]
    assert fleet == {}


def test_the_timeline_narrows_to_trouble(show):
    assert {row["stack"] for row in show("fleet", least="2")["Status over time"]} == {LEAKY, "mended", "odd"}


def test_a_past_time_range_shows_what_was_open_then(show):
    assert column(show("fleet", START, START + 20_000)["Open incidents"], "stack") == [
        "silent",
        LEAKY,
        "mended",
    ]


def test_a_chosen_replay_is_shown_alone(show):
    chosen = {"from_ms": IN_2016, "to_ms": IN_2016 + 60_000, "source": "replay", "replay": RUN}
    fleet = show("fleet", **chosen)
    assert (
        column(fleet["Stacks, worst first"], "stack") == column(fleet["Open incidents"], "stack") == ["old"]
    )
    stack = show("stack", stack="old", **chosen)
    assert "old" in column(stack["variable stack"], "value")
    assert "other" not in column(stack["variable stack"], "value")
    assert [name for name, rows in stack.items() if not rows] == []


def test_the_stack_dashboard_says_why(show):
    stack = show("stack", stack=LEAKY)

    def steady(title):
        rows = [row for row in stack.pop(title) if row.pop("time") and any(row.values())]
        assert len(rows) == 3
        return pytest.approx(rows[-1])

    now = [column(stack.pop(title), "value") for title in ("Status", "State", "Confidence", "Last heard")]
    assert now == [[4], ["hydrogen_leak"], [0.9], [START + 50_000]]
    assert column(stack.pop("Incidents"), "incident", "open", "advice") == [
        ("sensor_problem", False, "Shut it down."),
        ("hydrogen_leak", True, "Shut it down."),
    ]
    assert column(stack.pop("annotation Incidents"), "time", "timeEnd", "title", "text") == [
        (START - 50_000, START + 50_000, "sensor_problem", "Flow is high."),
        (START + 30_000, None, "hydrogen_leak", "Flow is high."),
    ]
    assert steady("Status over time") == {"status": 4, "state": "hydrogen_leak"}
    states = {name.replace("_", " "): place for place, name in enumerate(PROFILE.state_names)}
    assert steady("Network: state probabilities") == {name: place / 10 for name, place in states.items()}
    beliefs = {name: place / 20 for name, place in states.items()}
    assert steady("Rules: beliefs and ignorance") == beliefs | {"ignorance": 0.5}
    assert steady("Baseline: 1 or more is a departure") == {"score": 0.25}
    assert column(stack.pop("Leading sensors"), "sensors") == ["anode_reactant_flow"] * 3
    fired = ('if "flow" is low, then leak', 0.7, "if flow is high", 0.2)
    assert column(stack.pop("Rules that fired"), "rule 1", "weight 1", "rule 2", "weight 2") == [fired] * 6
    for gate, title in enumerate(["Attention", "Amplitude gate", "Change gate"]):
        assert cells(stack, title) == [{str(10 * n - 300): gate + n / 100 for n in range(30)}] * 3
    for place, name in enumerate(PROFILE.sensor_names):
        assert steady(name.replace("_", " ").capitalize()) == {
            "measured": 100 + place,
            "expected": 200 + place,
        }
    assert {LEAKY, "well", "parked"} <= set(column(stack.pop("variable stack"), "value"))
    assert list(stack) == ["variable replay"]


def test_the_pipeline_dashboard_adds_up_the_workers(show):
    pipeline = show("pipeline")
    for title, names, scales in [
        ("Throughput, a second", ["readings", "diagnoses published"], [1, 10]),
        ("Rejections, a second", ["rejections"], [100]),
        ("Lag, in messages", ["to diagnose", "for the sinks"], [1e3, 1e4]),
        ("Stacks and incidents", ["stacks", "open incidents"], [1e5, 1e6]),
    ]:
        rows = pipeline.pop(title)
        assert [column(rows, name) for name in names] == [[3 * scale, 9 * scale] for scale in scales]
    assert column(pipeline.pop("Latency, slowest worker"), "99th percentile") == [2e7, 5e7]
    assert column(pipeline.pop("Memory, largest worker"), "resident") == [2e8, 5e8]
    assert sorted(column(pipeline.pop("Latest rejections"), "stack", "offset")) == [("", 8), ("well", 7)]
    assert column(pipeline.pop("Points that InfluxDB refused"), "original") == ["junk"]
    assert pipeline == {}


def test_a_young_database_with_no_replay_and_no_resolved_incident_shows_its_stack(influx, namespace):
    ask(influx, namespace, lambda sink: sink.deliver(encoded(diagnosis(**LEAK), alert())))
    fleet, stack = answers(influx, namespace, "fleet"), answers(influx, namespace, "stack", stack="bus-1")
    assert (
        column(fleet["Open incidents"], "stack") == column(fleet["Stacks, worst first"], "stack") == ["bus-1"]
    )
    assert [name for name, rows in stack.items() if not rows] == ["variable replay"]


def test_a_replayed_leak_reaches_every_panel_through_a_worker(
    influx, kafka, topics, namespace, start_worker, pemwatch, tmp_path
):
    log = tmp_path / "bus.csv"
    [recording] = simulate(stacks=1, samples=700, state="hydrogen_leak", onset=400, start_ms=IN_2016)
    write_log(log, [recording], PROFILE)
    start_worker("--influx-url", influx.url)
    pemwatch(
        "replay", log, "--speed", "max", "--run", RUN, "--broker", kafka.address, "--namespace", namespace
    )
    chosen = {"from_ms": IN_2016, "to_ms": IN_2016 + 700_000, "source": "replay", "replay": RUN}

    def complete():
        with suppress(Outage):  # until the worker has made the database
            stack = answers(influx, namespace, "stack", stack=recording.stack, **chosen)
            return all(stack.values()) and stack["Last heard"][0]["value"] > IN_2016 + 685_000 and stack

    stack = wait_for(complete)
    assert column(stack["State"], "value") == ["hydrogen_leak"]
    assert "hydrogen_leak" in column(stack["annotation Incidents"], "title")
    assert sum(cells(stack, "Attention")[-1].values()) == pytest.approx(1, abs=0.01)
    assert column(answers(influx, namespace, "fleet", **chosen)["Fault"], "value") == [1]
