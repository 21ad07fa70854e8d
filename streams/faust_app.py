"""A Faust app whose one agent takes a whole fetched batch as an event, and runs a job on it.

Faust costs 59 µs an event, and acknowledges one whose agent raised. So its consumer is replaced by one that
folds a fetch into one message and commits only what the job calls safe. This is the only module that touches
Faust's private parts, for whose sake its version is pinned.
"""

# pyright: basic

import asyncio
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import faust
import mode
from aiokafka import ConsumerRebalanceListener, TopicPartition
from faust.tables import TableManager
from faust.transport.consumer import ensure_TPset
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from .jobs import Job, KeyedRecord
from .reader import Reader

COMMIT_EVERY_S = 5.0

# Faust's services narrate their life under the name of the module that subclasses them.
logging.getLogger(__name__).setLevel(logging.WARNING)


@dataclass
class Batch:
    """The agent's event. `done` carries the job's outcome back to whoever sent it."""

    records: Sequence[KeyedRecord]
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)


def kafka_app(reader: Reader) -> faust.App:
    """An app that consumes the reader's topics, in the reader's group."""
    app = _App(reader.group, TableManager=_NoTables, stream_wait_empty=False, **_SETTINGS)
    app.transport.Consumer = partial(_BatchConsumer, reader=reader)  # type: ignore
    _add_agent(app, app.topic(*reader.topics, key_serializer="raw", value_serializer="raw"), reader.job)
    return app


def channel_agent(job: Job) -> Any:
    """The same agent on a channel in memory. Start it, and `send(value=Batch(...))`."""
    app = _App("pemwatch.local", **_SETTINGS)
    agent = _add_agent(app, app.channel(), job)
    app.finalize()
    app.flow_control.resume()
    return agent


def _add_agent(app: faust.App, source: Any, job: Job) -> Any:
    async def run_job(batches: Any) -> None:
        async for batch in batches:
            try:
                await job.handle(batch.records)
            except Exception as error:
                batch.done.set_exception(error)
            else:
                batch.done.set_result(None)
            batch.records = ()  # the stream keeps its last event

    return app.agent(source, name=type(job).__name__)(run_job)


_SETTINGS: dict[str, Any] = {
    "web_enabled": False,
    "web_bind": "127.0.0.1",
    "broker_commit_interval": COMMIT_EVERY_S,
}


class _App(faust.App):
    class BootStrategy(faust.App.BootStrategy):
        """Jobs publish whole batches themselves, and need no leader, replies or sampling timers."""

        enable_kafka_producer = False
        enable_sensors = False

        def kafka_consumer(self) -> Iterable[Any]:
            return [self.app.consumer]

    async def on_first_start(self) -> None:
        """Faust would write a folder for tables into the working directory."""


class _NoTables(TableManager):
    """Faust lets records flow once its tables have recovered. Jobs recover by themselves."""

    async def on_start(self) -> None:
        await self.app._fetcher.start()  # type: ignore

    async def wait_until_tables_registered(self) -> None:
        pass

    async def on_rebalance(self, *_: Any, **__: Any) -> None:
        self.app.flow_control.resume()
        self.app.consumer.resume_flow()


class _Listener(ConsumerRebalanceListener):
    def __init__(self, consumer: "_BatchConsumer") -> None:
        self._consumer = consumer

    async def on_partitions_revoked(self, revoked: Any) -> None:  # type: ignore
        self._consumer.app.on_rebalance_start()
        try:
            await self._consumer.reader.release()
        finally:
            await self._consumer.on_partitions_revoked(ensure_TPset(revoked))

    async def on_partitions_assigned(self, assigned: Any) -> None:  # type: ignore
        # Until the reader has its offsets: each request for them would queue behind a fetch's long poll.
        self._consumer.reader.consumer.pause(*assigned)
        await self._consumer.on_partitions_assigned(ensure_TPset(assigned))
        self._consumer.app.on_rebalance_end()
        self._consumer.reader.assigned = not self._consumer.app.should_stop


class _BatchConsumer(driver.Consumer):
    def __init__(self, *args: Any, reader: Reader, **options: Any) -> None:
        self.reader = reader
        super().__init__(*args, **options)

    def _new_consumer_thread(self) -> Any:
        """None is needed, and two threads would wait 5 ms for each other's hold on the interpreter."""
        return mode.Service()

    async def on_start(self) -> None:
        await self.reader.connect()

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.reader.consumer.subscribe(list(topics), listener=_Listener(self))

    def assignment(self) -> set[TP]:
        return ensure_TPset(self.reader.consumer.assignment())

    async def _drain_messages(self, fetcher: Any) -> None:
        try:
            await self.reader.run(self._dispatch)
        except asyncio.CancelledError:
            pass  # Faust would take a stop during a rebalance for a crash
        except Exception as error:
            await self.app.crash(error)

    async def _dispatch(self, partition: TopicPartition, records: Sequence[KeyedRecord]) -> None:
        batch: Any = Batch(records)
        message = ConsumerMessage(*partition, 0, 0, 0, None, None, batch, None, 0, 0)
        message.generation_id = self.app.consumer_generation_id  # or the stream skips it
        await self.callback(message)
        await asyncio.shield(batch.done)

    def track_message(self, message: Any) -> None:
        pass

    def ack(self, message: Any) -> bool:
        return True

    async def commit(self, *_: Any, **__: Any) -> bool:
        moved = any(cursor.safe != cursor.committed for cursor in (self.reader.cursors or {}).values())
        return moved and self.reader.assigned and await self.reader.commit()

    def close(self) -> None:
        pass

    def verify_event_path(self, now: float, tp: TP) -> None:
        pass
