"""A simulated fleet's readings as Kafka messages."""

import time
from collections.abc import Iterable, Iterator
from functools import cache

import msgspec
from aiokafka import AIOKafkaProducer

from pemwatch.models import Profile
from pemwatch.replay.simulator import simulate
from pemwatch.streams.topics import PARTITIONS

SIMULATED = 200  # larger fleets repeat these under other names
SAMPLES = 2400

Message = tuple[int, bytes]  # the stack's number, and the value


@cache
def _values() -> list[list[bytes]]:
    """Each stack's values as JSON: everyday running with load steps and restarts; one in ten has a fault."""
    names = Profile.read("ec100").sensor_names
    faulty = SIMULATED // 20
    recordings = simulate(stacks=SIMULATED - 2 * faulty, samples=SAMPLES, seed=2000, state="normal")
    for seed, fault in enumerate(["hydrogen_leak", "membrane_drying"], 2001):
        recordings += simulate(stacks=faulty, samples=SAMPLES, seed=seed, state=fault)
    return [
        [msgspec.json.encode(dict(zip(names, row, strict=True))) for row in recording.values.tolist()]
        for recording in recordings
    ]


class Traffic:
    def __init__(self, stacks: int) -> None:
        self.stacks = stacks
        self._values = _values()
        self._start_ms = (int(time.time()) - SAMPLES) * 1000

    def time_ms(self, sample: int) -> int:
        return self._start_ms + 1000 * sample

    def reading(self, stack: int, sample: int) -> bytes:
        values = self._values[stack % SIMULATED][sample]
        return b'{"stack":"%d","time":%d,"values":%s}' % (stack, self.time_ms(sample), values)

    def one_by_one(self, samples: range) -> Iterator[Message]:
        """Every stack's first sample, then every stack's second: as a fleet sends them."""
        return ((stack, self.reading(stack, sample)) for sample in samples for stack in range(self.stacks))

    def in_arrays(self, samples: range) -> Iterator[Message]:
        for stack in range(self.stacks):
            yield stack, b"[%s]" % b",".join(self.reading(stack, sample) for sample in samples)


async def send(producer: AIOKafkaProducer, topic: str, messages: Iterable[Message]) -> None:
    """In whole batches, which outruns any contender."""
    batches = [producer.create_batch() for _ in range(PARTITIONS)]
    for stack, value in messages:
        partition = stack % PARTITIONS
        while batches[partition].append(key=b"%d" % stack, value=value, timestamp=None) is None:
            await producer.send_batch(batches[partition], topic, partition=partition)
            batches[partition] = producer.create_batch()
    for partition, batch in enumerate(batches):
        if batch.record_count():
            await producer.send_batch(batch, topic, partition=partition)
    await producer.flush()
