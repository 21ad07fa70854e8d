"""A job's place in its consumer group: fetching, rebalances and commits."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

import structlog
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from .connection import KafkaSettings
from .jobs import Cursor, Cursors, Job, KeyedRecord, TryAgain

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 5.0
GIVE_WAY_S = 1.0
FRESH_MS = 10_000
FOR_EVER_MS = 2**31 - 1

Dispatch = Callable[[TopicPartition, Sequence[KeyedRecord]], Awaitable[None]]
log = structlog.get_logger()


@dataclass(frozen=True)
class Pace:
    batch_bytes: int = 512 << 10  # bounds memory, and how long the other jobs wait for the event loop
    session_s: int = 8  # a killed worker's partitions move after this and one heartbeat
    heartbeat_s: int = 2
    rest_s: float = 0  # once caught up, so that the next batch is worth its overhead
    idle_s: int = 2  # the longest wait for a batch


class Reader:
    """Gives a job one batch at a time, and commits what the job calls safe."""

    def __init__(
        self,
        kafka: KafkaSettings,
        group: str,
        topics: Sequence[str],
        job: Job,
        pace: Pace,
        on_lost: Callable[[TopicPartition, range], Awaitable[None]],
    ) -> None:
        self.group, self.topics, self.job = group, topics, job
        self.cursors: Cursors | None = None  # None until the job has taken its partitions over
        self.assigned = False
        self.consumer: Any = None
        self.give_way: Callable[[], bool] = lambda: False  # to more urgent work on the same event loop
        self._kafka, self._pace, self._on_lost = kafka, pace, on_lost
        self._busy = asyncio.Lock()
        self._most_records = 16

    @property
    def lag(self) -> int:
        return sum(max(cursor.end - cursor.next, 0) for cursor in (self.cursors or {}).values())

    @property
    def caught_up(self) -> bool:
        since_ms = time.time() * 1000 - FRESH_MS
        return self.cursors is not None and all(c.caught_up_ms > since_ms for c in self.cursors.values())

    async def connect(self) -> None:
        self._busy = asyncio.Lock()
        self.consumer = self._kafka.consumer(
            group_id=self.group,
            auto_offset_reset="none",  # any other choice skips expired offsets in silence
            session_timeout_ms=self._pace.session_s * 1000,
            heartbeat_interval_ms=self._pace.heartbeat_s * 1000,
            max_poll_interval_ms=FOR_EVER_MS,  # a job may have to wait out an outage
            rebalance_timeout_ms=30_000,
            fetch_max_wait_ms=self._pace.idle_s * 1000,
            consumer_timeout_ms=60_000,  # how often the idle fetcher wakes for nothing
            max_partition_fetch_bytes=self._pace.batch_bytes,
            fetch_max_bytes=2 * self._pace.batch_bytes,
            retry_backoff_ms=250,
        )
        await self.consumer.start()

    async def disconnect(self) -> None:
        self.assigned, self.cursors = False, None
        await asyncio.gather(self.job.let_go(), self.consumer.stop())

    async def run(self, dispatch: Dispatch) -> None:
        pause_s = FIRST_PAUSE_S
        while True:
            if self.give_way():
                await asyncio.sleep(GIVE_WAY_S)
            elif self._pace.rest_s and not self.lag:
                await asyncio.sleep(self._pace.rest_s)
            try:
                await self._step(dispatch)
                pause_s = FIRST_PAUSE_S
            except TryAgain:
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    async def commit(self) -> bool:
        """False if Kafka refused, as it does once the partitions belong to another worker."""
        cursors = self.cursors or {}
        offsets = {partition: cursor.safe for partition, cursor in cursors.items()}
        # An expelled member commits as nobody, which Kafka accepts while the group is empty.
        if not offsets or self.consumer._coordinator.generation < 0:
            return False
        try:
            # Bounded, or aiokafka's retries could outlast the membership.
            await asyncio.wait_for(self.consumer.commit(offsets), self._pace.session_s / 2)
        except (KafkaError, TimeoutError) as error:
            log.warning("commit refused", group=self.group, reason=repr(error))
            return False
        for partition, offset in offsets.items():
            cursors[partition].committed = offset
        return True

    async def release(self) -> None:
        """Finish the batch at hand, save and commit, so that the next owner repeats nothing."""
        self.assigned = False
        async with self._busy:
            await self._hand_over()

    async def _step(self, dispatch: Dispatch) -> None:
        try:
            wait_ms = 0 if self.cursors is None else self._pace.idle_s * 1000
            fetched = await self.consumer.getmany(timeout_ms=wait_ms, max_records=self._most_records)
        except (OffsetOutOfRangeError, NoOffsetForPartitionError):
            fetched = None
        if not self.assigned:  # whatever was fetched, `_take_over` seeks back
            await asyncio.sleep(0.02)
            return
        async with self._busy:
            if self.cursors is None:
                await self._take_over()
            elif fetched is None:
                await self._hand_over()
            elif self.cursors:
                await self._handle(self.cursors, list(chain(*fetched.values())), dispatch)

    async def _handle(self, cursors: Cursors, records: list[KeyedRecord], dispatch: Dispatch) -> None:
        for partition, cursor in cursors.items():
            cursor.next = await self.consumer.position(partition)
            if heard_ms := self.consumer.last_poll_timestamp(partition):
                cursor.heard_ms, cursor.end = heard_ms, self.consumer.highwater(partition)
                if cursor.next >= cursor.end:
                    cursor.caught_up_ms = heard_ms
        if sample := records[:: len(records) // 16 + 1]:
            sample_bytes = sum(len(record.value or b"") + 64 for record in sample)
            self._most_records = self._pace.batch_bytes * len(sample) // sample_bytes + 1
        try:
            await dispatch(next(iter(cursors)), records)
        except TryAgain:
            for partition, cursor in cursors.items():
                cursor.next, cursor.caught_up_ms = cursor.safe, 0
                self.consumer.seek(partition, cursor.safe)
            raise
        except BaseException:
            self.cursors = None  # the job's state is ahead of its outputs, and must not be saved
            raise

    async def _take_over(self) -> None:
        partitions = cast(list[TopicPartition], sorted(self.consumer.assignment()))
        committed = await asyncio.gather(*map(self.consumer.committed, partitions))
        firsts: dict[TopicPartition, int] = (
            await self.consumer.beginning_offsets(partitions) if partitions else {}
        )
        ends: dict[TopicPartition, int] = await self.consumer.end_offsets(partitions) if partitions else {}
        cursors: Cursors = {}
        for partition, wanted in zip(partitions, committed, strict=True):
            start = min(max(wanted or 0, firsts[partition]), ends[partition])
            if wanted is not None and wanted != start:
                await self._on_lost(partition, range(*sorted((wanted, start))))
            cursors[partition] = Cursor(next=start, safe=start, end=ends[partition])
            self.consumer.seek(partition, start)
        self.consumer.resume(*partitions)
        await self.job.take_over(cursors)
        self.cursors = cursors
        await self.commit()
        log.info("took over", group=self.group, partitions=[f"{t}/{n}" for t, n in partitions], lag=self.lag)

    async def _hand_over(self) -> None:
        try:
            # The first commit proves that the partitions are still ours, and so our state the newest.
            if self.cursors and await self.commit():
                await self.job.hand_over()
                await self.commit()
        finally:
            self.cursors = None
            await self.job.let_go()
