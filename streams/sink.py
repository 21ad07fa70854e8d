"""What the worker needs of a place that it delivers messages to."""

from typing import Protocol


class Sink(Protocol):
    async def deliver(self, messages: list[bytes]) -> None:
        """Return once the messages are safe; raise `Outage` if a retry may help. A message can come twice."""
