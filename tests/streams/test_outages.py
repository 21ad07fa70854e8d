"""Servers that go away."""

import json
import urllib.request
from contextlib import closing, contextmanager

from benchmarks.chaos import Site, compare
from pemwatch.models import Bundle
from tests.support.servers import wait_for
from tests.support.workers import (
    SOON_MISSED,
    assert_like_unbroken_run,
    fleet,
    messages,
    readings,
    send,
    uncommitted,
)


@contextmanager
def down(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def leaking(stacks, samples, onset):
    return fleet(stacks, samples, state="hydrogen_leak", onset=onset, calm=True, severity=1.0)


def stacks_with_leaks(kafka_settings, topics):
    alerts = messages(kafka_settings, topics.alerts)
    return {alert["stack"] for alert in alerts if alert["label"] == "hydrogen_leak"}


def test_with_influxdb_down_for_an_hours_readings_workers_change_alerts_go_on_and_no_gap_is_left(
    kafka, influx, kafka_settings, topics, tmp_path
):
    stacks = leaking(4, 3700, onset=3400)
    with closing(Site(kafka, influx, topics.namespace, tmp_path)) as site:
        first = site.add_worker("--snapshot-seconds", 1, prelude=SOON_MISSED)
        send(kafka_settings, topics.readings, readings(stacks, slice(100)))
        wait_for(lambda: first.metric("pemwatch_readings_total") == 400)
        with down(influx):
            send(kafka_settings, topics.readings, readings(stacks, slice(100, 3300)))
            wait_for(lambda: first.metric("pemwatch_sink_backlog", sink="influx") > 1000)
            assert first.metric("pemwatch_sink_up", sink="influx") == 0
            second = site.add_worker("--snapshot-seconds", 1).wait_until_ready()
            site.workers.pop(0).kill()
            send(kafka_settings, topics.readings, readings(stacks, slice(3300, None)))
            wait_for(lambda: len(stacks_with_leaks(kafka_settings, topics)) == 4)
        site.wait_until_all_is_done()
        assert second.metric("pemwatch_sink_up", sink="influx") == 1
        result = compare(site)
        assert result["incidents"] >= 4
        assert {count for name, count in result.items() if name.startswith("wrong")} == {0}, result
        wait_for(lambda: site.query("SELECT stacks, lag, memory_mb FROM pipeline WHERE stacks = 4"))


def test_a_worker_waits_for_kafka_calls_no_stack_silent_meanwhile_and_stops_without_it(
    start_worker, kafka, influx, kafka_settings, topics, impatient_model
):
    stacks = fleet(3, 100, state="normal", calm=True)
    stopped = start_worker("--influx-url", influx.url, namespace=f"{topics.namespace}_other")
    waiting = start_worker("--model", impatient_model).wait_until_ready()
    stopped.wait_until_ready()
    with down(influx):
        send(kafka_settings, topics.readings, readings(stacks, slice(50)))
        waiting.wait_for_readings(150)
        with down(kafka):
            late = start_worker(namespace=f"{topics.namespace}_late")
            stopped.stop()
            wait_for(lambda: waiting.get("/readyz")[0] == 503)
            assert waiting.get("/healthz")[0] == 200
            wait_for(lambda: "waiting for Kafka" in late.log.read_text())
            assert waiting.metric("pemwatch_open_incidents") == 0
    send(kafka_settings, topics.readings, readings(stacks, slice(50, None)))
    waiting.wait_for_readings(300)
    late.wait_until_ready()
    assert_like_unbroken_run(kafka_settings, topics, Bundle.load(impatient_model))


def test_alertmanager_learns_the_open_incidents_from_a_restarted_worker_and_none_of_a_replay(
    start_worker, alertmanager, kafka_settings, topics
):
    def firing():
        url = f"{alertmanager.url}/api/v2/alerts?filter=namespace={topics.namespace}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return {(one["labels"]["stack"], one["labels"]["alertname"]) for one in json.load(reply)}

    live, replayed = leaking(2, 600, onset=320)
    worker = start_worker("--alertmanager-url", alertmanager.url)
    send(kafka_settings, topics.readings, readings([live]))
    in_a_run = [(key, b'{"replay":"run",' + value[1:]) for key, value in readings([replayed])]
    send(kafka_settings, topics.replay.readings, in_a_run)
    wait_for(lambda: (live.stack, "hydrogen_leak") in firing())
    wait_for(lambda: stacks_with_leaks(kafka_settings, topics.replay))
    worker.stop()
    assert uncommitted(kafka_settings, topics.group("alertmanager"), topics.alerts) == 0
    alertmanager.stop()
    alertmanager.start()
    assert not firing()
    start_worker("--alertmanager-url", alertmanager.url)
    wait_for(lambda: (live.stack, "hydrogen_leak") in firing())
    assert {stack for stack, _ in firing()} == {live.stack}
