"""Timelines on a real Alertmanager, seen from a webhook as a person on call would see them."""

import asyncio
import json
import time
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Webhook

from pemwatch.infra.services import Alertmanager
from pemwatch.streams.adapters import alertmanager as adapter
from pemwatch.streams.adapters.alertmanager import AlertmanagerSink
from pemwatch.streams.adapters.endpoint import Endpoint
from pemwatch.streams.errors import Outage
from tests.support.outputs import alert, encoded

LEAK = encoded(alert(), alert(event="resolved"))
OPENED, RESOLVED = LEAK[:1], LEAK[1:]
CONFIG = """
route: {receiver: hook, group_by: [incident], group_wait: 500ms, group_interval: 500ms}
receivers: [{name: hook, webhook_configs: [{url: "%s"}]}]
"""


class OnCall:
    def __init__(self, namespace):
        self.namespace = namespace
        self.notices = []

    async def receive(self, request):
        self.notices += (await request.json())["alerts"]
        return web.Response()

    def told(self, stack="bus-1"):
        return [notice["status"] for notice in self.notices if notice["labels"]["stack"] == stack]

    def new_sink(self):
        return AlertmanagerSink(Endpoint(self.server.url), self.namespace)

    async def hears(self, *statuses, stack="bus-1"):
        deadline = time.monotonic() + 30
        while len(self.told(stack)) < len(statuses) and time.monotonic() < deadline:
            await self.sink.resend()
            await asyncio.sleep(0.05)
        assert self.told(stack) == list(statuses)

    async def hears_no_more(self):
        """Anything sent before the marker would have been notified by the time that it is."""
        before = list(self.notices)
        await self.sink.deliver(encoded(alert("marker")))
        await self.hears("firing", stack="marker")
        assert self.notices[:-1] == before


@pytest.fixture
async def on_call(tmp_path, namespace):
    on_call, app = OnCall(namespace), web.Application()
    app.router.add_post("/", on_call.receive)
    async with Webhook(app) as hook:
        with Alertmanager(tmp_path, config=CONFIG % hook.make_url("/")) as on_call.server:
            async with on_call.new_sink() as on_call.sink:
                yield on_call
            on_call.server.kill()


async def test_an_incident_notifies_once_each_way_however_often_it_is_repeated(on_call):
    await on_call.sink.deliver(OPENED + OPENED)
    await on_call.hears("firing")
    await on_call.sink.deliver(OPENED + RESOLVED)
    await on_call.hears("firing", "resolved")
    await on_call.sink.deliver(LEAK)
    on_call.sink.restore(LEAK)
    await on_call.sink.deliver(LEAK)
    await on_call.hears_no_more()


async def test_a_notice_carries_the_evidence_and_outlasts_a_dead_worker(on_call, namespace):
    sent = alert('bus "é", a=1')
    await on_call.sink.deliver(encoded(sent))
    await on_call.hears("firing", stack=sent.stack)
    [notice] = json.load(urllib.request.urlopen(f"{on_call.server.url}/api/v2/alerts"))
    assert notice["labels"] == {
        "alertname": "hydrogen_leak",
        "stack": sent.stack,
        "severity": "critical",
        "incident": sent.incident,
        "service": "pemwatch",
        "namespace": namespace,
    }
    assert (notice["annotations"]["description"], notice["annotations"]["advice"]) == (
        sent.evidence,
        sent.advice,
    )
    now = datetime.now(UTC)
    assert abs(datetime.fromisoformat(notice["startsAt"]) - now) < timedelta(minutes=5)
    assert datetime.fromisoformat(notice["endsAt"]) > now + timedelta(days=300)


async def test_an_incident_that_began_and_ended_in_an_outage_still_notifies(on_call):
    on_call.server.kill()
    with pytest.raises(Outage):
        await on_call.sink.deliver(LEAK)
    on_call.server.start()
    await on_call.sink.deliver(LEAK)
    await on_call.hears("firing", "resolved")


async def test_a_held_incident_is_ended_by_the_worker_that_takes_over(on_call):
    await on_call.sink.deliver(OPENED)
    await on_call.sink.deliver(RESOLVED)
    async with on_call.new_sink() as on_call.sink:
        on_call.sink.restore(LEAK)
        await on_call.hears("firing", "resolved")


async def test_open_incidents_are_sent_again_after_both_have_restarted(on_call, monkeypatch):
    monkeypatch.setattr(adapter, "RESEND_EVERY_S", 0.2)
    on_call.sink.restore(encoded(alert("mended"), alert(), alert("mended", "resolved")))
    await on_call.hears("firing")
    on_call.server.kill()
    on_call.server.start()
    await on_call.hears("firing", "firing")
    assert on_call.told("mended") == []


async def test_replays_and_foreign_messages_page_nobody(on_call):
    await on_call.sink.deliver(encoded(alert(replay="run"), b"{", b'{"type": "diagnosis"}'))
    await on_call.hears_no_more()


def test_the_hold_covers_the_slowest_route_and_alertmanagers_defaults():
    assert 300 < adapter._hold_s("route:\n  receiver: a\n  routes:\n  - group_interval: 1s\n") < 400
    route = "route:\n  group_wait: 1s\n  group_interval: 2s\n  routes:\n  - group_wait: 1m30s\n"
    assert 90 < adapter._hold_s(route) < 120
    assert adapter._hold_s("route:\n  group_interval: 1d\n") == adapter.LONGEST_HOLD_S
