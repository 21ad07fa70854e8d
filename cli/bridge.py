"""`pemwatch bridge`"""

import asyncio
import contextlib
import signal
from pathlib import Path
from urllib.parse import urlsplit

import click

from ..streams.adapters.mqtt import Bridge, MqttSettings
from ..streams.connection import KafkaSettings
from ..streams.logs import configure_logs
from ..streams.topics import Topics
from .options.credentials import EXISTING_FILE, read_secret, tls_context
from .options.endpoint import check_url
from .options.kafka import kafka_options

PASSWORD_VARIABLE = "PEMWATCH_MQTT_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}


@click.command()
@click.option(
    "--mqtt-url", default="mqtt://127.0.0.1:1883", metavar="URL", help="The broker; mqtts:// for TLS."
)
@click.option(
    "--mqtt-topic",
    "filters",
    multiple=True,
    metavar="FILTER",
    help="May be repeated.  [default: NAMESPACE/readings/#]",
)
@click.option(
    "--mqtt-client-id", metavar="ID", help="Names the session: keep it fixed.  [default: NAMESPACE-bridge]"
)
@click.option("--mqtt-ca", type=EXISTING_FILE, help="Trust this authority (PEM) for mqtts.")
@click.option("--mqtt-cert", type=EXISTING_FILE, help="A client certificate and its key (PEM), for mqtts.")
@click.option("--mqtt-username", metavar="NAME", help="Log in as this user.")
@click.option(
    "--mqtt-password-file", type=EXISTING_FILE, help=f"Holds the password; or set {PASSWORD_VARIABLE}."
)
@kafka_options
def bridge(
    kafka: KafkaSettings,
    topics: Topics,
    mqtt_url: str,
    filters: tuple[str, ...],
    mqtt_client_id: str | None,
    mqtt_ca: Path | None,
    mqtt_cert: Path | None,
    mqtt_username: str | None,
    mqtt_password_file: Path | None,
) -> None:
    """Carry readings from MQTT to Kafka, acknowledging each only once Kafka has it.

    Publish at QoS 1, and the broker keeps the readings while the bridge is down.

    \b
    Example:
      pemwatch bridge --mqtt-url mqtts://mqtt.example.com --mqtt-topic 'fleet/+/readings'
    """
    check_url(mqtt_url, "--mqtt-url", tuple(PORTS))
    address = urlsplit(mqtt_url)
    if address.scheme == "mqtt" and (mqtt_ca or mqtt_cert):
        raise click.UsageError("--mqtt-ca and --mqtt-cert are for TLS: begin --mqtt-url with mqtts://")
    settings = MqttSettings(
        address.hostname or "",
        address.port or PORTS[address.scheme],
        filters or (f"{topics.namespace}/readings/#",),
        mqtt_client_id or f"{topics.namespace}-bridge",
        tls_context(mqtt_ca, mqtt_cert) if address.scheme == "mqtts" else None,
        mqtt_username,
        read_secret(PASSWORD_VARIABLE, mqtt_password_file),
    )

    async def run() -> None:
        await topics.ensure(kafka)
        carrying = asyncio.create_task(Bridge(settings, kafka, topics.readings).run())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, carrying.cancel)
        await carrying

    configure_logs()
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(run())
