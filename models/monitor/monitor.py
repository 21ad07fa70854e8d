"""The one engine behind the worker, the demo, `diagnose` and `evaluate`."""

from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Protocol

import numpy as np
from msgspec import UNSET

from ..bundle import Bundle
from ..errors import PemwatchError
from ..recording import Recording, pieces
from .batch import Batch
from .diagnoses import silent_diagnosis
from .incidents import alert
from .lookahead import Lookahead
from .messages import Alert, Outputs, Rejection, StackKey, output_id, to_time
from .ordering import Arrival, Late, Ordering
from .readings import EARLIEST_MS, LATEST_MS, Action, BadMessage, Decoded, Decoder, check_name
from .snapshots import Snapshots
from .stack import Stack
from .windows import Windows

MAX_STACKS = 100_000
MAX_AHEAD_MS = 300_000
ORIGINAL_BYTES = 4096
PIECES_AHEAD = 3


class Record(Protocol):
    """A message as Kafka delivers it."""

    @property
    def value(self) -> bytes | None: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...  # when the broker appended it, in epoch milliseconds


class Monitor:
    """Readings go in; diagnoses, alerts and rejections come out. It does no I/O and reads no clock.

    Every sample is diagnosed; a diagnosis is given out at each change and otherwise `every` samples.
    With `live=False` it serves replays, whose times have nothing to do with the broker's.
    """

    def __init__(self, bundle: Bundle, *, every: int = 10, live: bool = True) -> None:
        profile = bundle.profile
        self.bundle = bundle
        self.stacks: dict[StackKey, Stack] = {}
        self._every = every
        self._live = live
        self._decoder = Decoder(profile)
        self._ordering = Ordering(profile)
        memory_size = bundle.baseline.memory_size if bundle.baseline else 0
        self._windows = Windows(profile.window, len(profile.sensors), memory_size)
        self._snapshots = Snapshots(bundle, self._windows)

    def feed(self, *recordings: Recording) -> Outputs:
        """Diagnose recordings, each carrying on from its stack's last. Call `flush` when the logs end."""
        batch = self._batch()
        for piece in pieces(map(self._checked, recordings)):
            self._feed(batch, piece)
            batch.diagnose()
        return batch.outputs

    def run(
        self, recordings: Iterable[Recording], *, second_core: bool = False
    ) -> Iterator[tuple[Outputs, list[Recording]]]:
        """Whole logs of any length in bounded memory: the outputs piece by piece, with their readings.

        With `second_core`, a monitor that has no stacks yet runs its classifiers in another process.
        """
        if second_core and self.bundle.wfa and not self.stacks:
            yield from self._run_with_lookahead(recordings)
        else:
            yield from ((self.feed(*piece), piece) for piece in pieces(recordings))
        yield self.flush(), []

    def flush(self) -> Outputs:
        """Diagnose the readings that still wait for a hole to fill."""
        batch = self._batch()
        for stack in self.stacks.values():
            batch.add(stack, self._ordering.flush(stack.timeline))
        return batch.diagnose()

    def receive(self, records: Iterable[Record]) -> Outputs:
        """Diagnose or reject JSON messages, skipping those that their stack has already had."""
        batch = self._batch()
        for record in records:
            message = None
            try:
                message = self._decoder.decode(record.value or b"")
                self._apply(batch, message, record)
            except BadMessage as error:
                batch.outputs.rejections.append(self.rejection(record, str(error), message))
        return batch.diagnose()

    def check_silence(self, now_ms: int, partitions: Container[int]) -> Outputs:
        """Report running stacks that have gone quiet, on partitions that hold nothing unread."""
        batch, profile = self._batch(), self.bundle.profile
        silence_ms = round(profile.timing.silence * profile.period_ms)
        for stack in self.stacks.values() if self._live else ():
            if now_ms - stack.heard_ms <= silence_ms or stack.silent or stack.key.partition not in partitions:
                continue
            if not (stack.ended or self._was_switched_off(stack)):
                at = Arrival((stack.timeline.last_ms or stack.heard_ms) + silence_ms, ())
                batch.outputs.diagnoses.append(silent_diagnosis(self.bundle, stack, at.time_ms))
                batch.incidents.fall_silent(stack, at, silence_ms / 1000)
        return batch.outputs

    def open_alerts(self, key: StackKey) -> list[Alert]:
        """The alerts that opened the stack's open incidents."""
        stack = self.stacks[key]
        return [
            alert(stack, one, "opened", Arrival(one.opened_ms, ()), one.evidence) for one in stack.incidents
        ]

    def rejection(self, record: Record, reason: str, message: Decoded | None = None) -> Rejection:
        named = message is not None and (record.partition, message.replay, message.stack) in self.stacks
        return Rejection(
            id=output_id(self._live, record.partition, record.offset, record.timestamp),
            replay=(named and message and message.replay) or UNSET,
            time=to_time(record.timestamp),
            stack=message.stack if named and message else None,
            reason=reason,
            partition=record.partition,
            offset=record.offset,
            original=(record.value or b"")[:ORIGINAL_BYTES].decode(errors="replace"),
        )

    def snapshot(self, key: StackKey) -> bytes:
        return self._snapshots.take(self.stacks[key])

    def restore(self, data: bytes) -> StackKey:
        stack = self._snapshots.restore(data)
        self.drop(stack.key)
        self.stacks[stack.key] = stack
        return stack.key

    def drop(self, key: StackKey) -> None:
        if (stack := self.stacks.pop(key, None)) and stack.slot is not None:
            self._windows.release(stack.slot)

    def _batch(self) -> Batch:
        return Batch(self.bundle, self._windows, self._every)

    def _run_with_lookahead(
        self, recordings: Iterable[Recording]
    ) -> Iterator[tuple[Outputs, list[Recording]]]:
        sent: deque[tuple[Batch, list[Recording]]] = deque()
        with Lookahead(self.bundle) as lookahead:
            for piece in pieces(map(self._checked, recordings)):
                sent.append((batch := self._batch(), piece))
                self._feed(batch, piece)
                batch.send_ahead(lookahead)
                if len(sent) > PIECES_AHEAD:
                    batch, piece = sent.popleft()
                    yield batch.diagnose(), piece
            yield from ((batch.diagnose(), piece) for batch, piece in sent)

    def _checked(self, recording: Recording) -> Recording:
        sensors = self.bundle.profile.sensor_names
        if not ((recording.times >= EARLIEST_MS) & (recording.times < LATEST_MS)).all():
            raise PemwatchError(
                f"the times of {recording.stack} are not epoch milliseconds from 1973 to 2286"
            )
        if recording.values.shape != (len(recording), len(sensors)):
            raise PemwatchError(f"values need a row for each time, with the columns {', '.join(sensors)}")
        return recording

    def _feed(self, batch: Batch, piece: list[Recording]) -> None:
        for recording in piece:
            key = StackKey(0, None, recording.stack)
            stack = self.stacks.get(key) or self._admit(key)
            rows: Iterable[int | None] = repeat(None) if recording.rows is None else recording.rows.tolist()
            for reading in map(Arrival, recording.times.tolist(), recording.values.tolist(), rows):
                if reason := self._take(batch, stack, reading, None):
                    batch.outputs.rejections.append(_rejected_row(stack, reading, reason))

    def _apply(self, batch: Batch, message: Decoded, record: Record) -> None:
        key = (record.partition, message.replay, message.stack)
        stack = self.stacks.get(key)  # pyright: ignore[reportArgumentType] (a plain tuple is quicker to make)
        if stack and record.offset <= stack.offset:
            return
        if stack is None or stack.slot is None:
            if message.command:
                return  # commands go to every partition
            stack = self._admit_message(StackKey(*key))
        stack.offset = record.offset
        if stack.unsaved_from is None:
            stack.unsaved_from = record.offset
        if message.command:
            self._obey(batch, stack, message.command, record.timestamp)
        else:
            self._take_message(batch, stack, message, record)

    def _take_message(self, batch: Batch, stack: Stack, message: Decoded, record: Record) -> None:
        stack.heard_ms = record.timestamp
        if stack.silent:
            batch.incidents.break_silence(stack, Arrival(min(message.readings[-1][0], record.timestamp), ()))
        appended_ms = record.timestamp if self._live else None
        refusals = [
            reason
            for time_ms, values in message.readings
            if (reason := self._take(batch, stack, Arrival(time_ms, values), appended_ms))
        ]
        if refusals:
            among = f"{len(refusals)} of {len(message.readings)} readings were refused, the first because "
            raise BadMessage(among * (len(message.readings) > 1) + refusals[0])

    def _take(self, batch: Batch, stack: Stack, reading: Arrival, appended_ms: int | None) -> str | None:
        """Put a reading on its stack's grid, or say why it cannot go there."""
        batch.outputs.readings += 1
        if appended_ms is not None and reading.time_ms > appended_ms + MAX_AHEAD_MS:
            reason = f"it is dated {(reading.time_ms - appended_ms) / 1000:.0f} s ahead of the broker's clock"
        else:
            try:
                batch.add(stack, self._ordering.add(stack.timeline, reading, appended_ms))
            except Late as late:
                reason = str(late)
            else:
                if stack.refused:
                    batch.incidents.follow_acceptance(stack, reading)
                return None
        at = Arrival(stack.timeline.last_ms or stack.heard_ms, (), reading.row)
        batch.incidents.follow_refusal(stack, at, reason)
        return reason

    def _admit_message(self, key: StackKey) -> Stack:
        check_name(key.name)
        if (key.replay is None) != self._live:
            raise BadMessage("readings on the replay topic name their run in `replay`, and live ones do not")
        if key.replay is not None:
            check_name(key.replay, "replay")
        if len(self.stacks) >= MAX_STACKS:
            raise BadMessage(f"this worker already follows {MAX_STACKS:,} stacks: add workers")
        return self._admit(key)

    def _admit(self, key: StackKey) -> Stack:
        ended = self.stacks.get(key)
        self.stacks[key] = Stack(
            key, self._windows.claim(), unsaved_from=ended.unsaved_from if ended else None
        )
        return self.stacks[key]

    def _obey(self, batch: Batch, stack: Stack, command: Action, appended_ms: int) -> None:
        assert stack.slot is not None
        if command != "reset":
            batch.add(stack, self._ordering.flush(stack.timeline))
        batch.diagnose()
        if command == "reset":
            self._windows.memory[stack.slot] = 0
        elif command == "forget" or not self._live:
            for incident in list(stack.incidents) if command == "forget" else ():
                batch.incidents.resolve(stack, Arrival(appended_ms, ()), incident, "The stack was retired.")
            self._windows.release(stack.slot)
            self.stacks[stack.key] = Stack(
                stack.key, None, offset=stack.offset, unsaved_from=stack.unsaved_from
            )

    def _was_switched_off(self, stack: Stack) -> bool:
        """By its very last reading: a logger may stop with the plant, before the status has followed."""
        line = stack.timeline
        if line.waiting:
            last: Sequence[float | None] = line.waiting[-1].values
            return not self.bundle.profile.is_running(np.array(last, float))
        return stack.condition.verdict is not None and stack.condition.verdict[0] == "off"


def _rejected_row(stack: Stack, reading: Arrival, reason: str) -> Rejection:
    return Rejection(
        id=output_id(stack.key.name, reading.time_ms, stack.timeline.count, stack.refused),
        time=to_time(reading.time_ms),
        stack=stack.key.name,
        reason=reason,
        partition=0,
        offset=stack.timeline.count,
        original="",
        row=UNSET if reading.row is None else reading.row,
    )
