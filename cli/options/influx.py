"""The options of every command that talks to InfluxDB."""

import functools
from typing import Any

from ...streams.adapters.endpoint import Endpoint
from ...streams.adapters.influx import InfluxSettings
from ...streams.topics import Topics
from .endpoint import Command, endpoint_options


def influx_options(command: Command) -> Command:
    """Give a command `influx: InfluxSettings | None`. Put it below `kafka_options`, for the namespace."""

    @endpoint_options("influx", "InfluxDB, such as http://127.0.0.1:8086.")
    @functools.wraps(command)
    def with_influx(*, influx: Endpoint | None, topics: Topics, **others: Any) -> None:
        command(influx=influx and InfluxSettings(influx, topics.namespace), topics=topics, **others)

    return with_influx
