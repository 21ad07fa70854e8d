"""Real servers for the tests. The fixtures' servers are shared: a test that stops one starts it again."""

import asyncio
import time
import uuid

import pytest

from pemwatch.infra.services import Alertmanager, InfluxDB, Mosquitto
from pemwatch.infra.services_kafka import Kafka
from pemwatch.streams.connection import KafkaSettings
from pemwatch.streams.topics import Topics


def _shared(kind):
    @pytest.fixture(scope="session")
    def fixture(tmp_path_factory):
        with kind(tmp_path_factory.mktemp(kind.__name__)) as server:
            yield server
            server.kill()

    return fixture


kafka = _shared(Kafka)
influx = _shared(InfluxDB)
alertmanager = _shared(Alertmanager)
mosquitto = _shared(Mosquitto)


@pytest.fixture
def namespace():
    return f"test_{uuid.uuid4().hex[:8]}"


@pytest.fixture
def kafka_settings(kafka):
    return KafkaSettings(kafka.address)


@pytest.fixture
def topics(kafka_settings, namespace):
    """The topics of a fresh namespace, created."""
    topics = Topics(namespace)
    asyncio.run(topics.ensure(kafka_settings))
    return topics


def wait_for(condition, timeout_s=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {condition}"
        time.sleep(0.2)
    return value
