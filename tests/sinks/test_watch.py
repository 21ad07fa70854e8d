import json
import signal
import subprocess
import sys

import pytest

from pemwatch.streams.recent import RecentIds
from tests.support.outputs import alert, diagnosis, encoded, rejection


@pytest.fixture
def send(kafka_settings):
    async def send(topic, *outputs):
        async with kafka_settings.producer() as producer:
            for message in encoded(*outputs):
                await producer.send_and_wait(topic, message, partition=0)

    return send


@pytest.fixture
def options(kafka, topics):
    return ["watch", "--broker", kafka.address, "--namespace", topics.namespace]


async def test_it_follows_new_alerts_live_and_replayed_until_interrupted(send, topics, options):
    await send(topics.alerts, alert("earlier"))
    command = [sys.executable, "-m", "pemwatch.cli", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert "Watching" in watch.stderr.readline()
            await send(topics.alerts, alert())
            assert (
                "critical  bus-1  hydrogen_leak opened. Flow is high. Shut it down. "
                f"[incident {alert().incident}]" in watch.stdout.readline()
            )
            await send(topics.replay.alerts, alert(event="resolved", replay="run"))
            assert "bus-1 (replay run)  hydrogen_leak resolved." in watch.stdout.readline()
        finally:
            watch.send_signal(signal.SIGINT)
        assert (watch.wait(), watch.stderr.read()) == (130, "")


async def test_it_filters_by_stack_and_severity_and_drops_repeats(send, topics, options, pemwatch):
    wanted = [alert("a"), alert("b, c", severity="warning")]
    await send(topics.alerts, *wanted, alert("d"), b"junk", alert("a", second=5, severity="info"), *wanted)
    done = pemwatch(
        *options, "--no-follow", "--json", "--severity", "warning", "--stack", "a", "--stack", "b, c"
    )
    assert done.stdout.encode().splitlines() == encoded(*wanted)
    assert "Skipped offset 3" in done.stderr


async def test_users_text_cannot_drive_the_terminal(send, topics, options, pemwatch):
    hostile = "\x1b[2J\x9b1m\r\n\u202e"
    await send(topics.diagnoses, diagnosis("[red]bus"))
    await send(topics.rejected, rejection(original=hostile))
    both = [*options, "--no-follow", "--diagnoses", "--rejections"]
    text, as_json = pemwatch(*both).stdout.splitlines(), pemwatch(*both, "--json").stdout.splitlines()
    assert len(text) == len(as_json) == 2
    assert all(line.isprintable() for line in text + as_json)
    assert any("healthy   [red]bus  normal 90%" in line for line in text)
    assert hostile in [json.loads(line).get("original") for line in as_json]


def test_old_ids_are_forgotten_and_recent_ones_are_not():
    seen = RecentIds(size=10)
    for number in range(1000):
        seen.add(str(number))
    remembered = [number for number in range(1000) if str(number) in seen]
    assert remembered[-10:] == list(range(990, 1000))
    assert len(remembered) <= 20
