import asyncio
import fcntl
import signal
import sys
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import click
from platformdirs import user_data_path

from ..infra.services import InfluxDB, Server
from ..infra.services_kafka import Kafka
from ..models.errors import PemwatchError
from ..streams.connection import KafkaSettings
from ..streams.topics import Topics
from .output.terminal import remarks, results

PORT = click.IntRange(0, 65535)


@click.command()
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=user_data_path("pemwatch"),
    help="Where the servers keep their data, from one run to the next.",
)
@click.option("--kafka-port", type=PORT, default=9092, help="0 takes a free one.")
@click.option("--influx-port", type=PORT, default=8086, help="0 takes a free one.")
@click.option("--namespace", default=Topics.namespace, help="Create this namespace's topics.")
def services(data_dir: Path, kafka_port: int, influx_port: int, namespace: str) -> None:
    """Run Kafka and InfluxDB on 127.0.0.1 until Ctrl-C, without Docker.

    It needs Debian's default-jre-headless, maven and influxdb. The first run fetches Kafka (43 MB).

    Example: pemwatch services --data-dir ./data
    """
    topics = Topics(namespace)
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    remarks.print(f"Starting InfluxDB and Kafka, with their data in {data_dir} ...")
    with (
        _sole_use(data_dir),
        InfluxDB(data_dir / "influxdb", influx_port) as influx,
        Kafka(data_dir / "kafka", kafka_port) as kafka,
    ):
        asyncio.run(topics.ensure(KafkaSettings(kafka.address)))
        remarks.print("Both are up; Ctrl-C stops them. In other terminals, run `pemwatch worker` after:")
        results.print(
            f"export PEMWATCH_BROKER={kafka.address} PEMWATCH_INFLUX_URL={influx.url}", soft_wrap=True
        )
        _watch(influx, kafka)


@contextmanager
def _sole_use(data_dir: Path) -> Generator[None]:
    """InfluxDB takes no lock, so a second one would write to the first one's files."""
    data_dir.mkdir(parents=True, exist_ok=True)
    with (data_dir / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PemwatchError(
                f"`pemwatch services` already runs in {data_dir}: use it, or pass another --data-dir"
            ) from None
        yield


def _watch(*servers: Server) -> None:
    while True:
        time.sleep(1)
        for server in servers:
            if server.process and server.process.poll() is not None:
                raise PemwatchError(f"{server.name} has stopped: see {server.log}")
