"""The samples that one call to the monitor has released, diagnosed together across stacks."""

from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..bundle import Bundle
from ..views.baseline import BLOCK
from .answers import Answers, ask, calls
from .diagnoses import Due, diagnoses
from .evidence import explain
from .incidents import Incidents
from .messages import Outputs
from .ordering import Sample
from .stack import Stack
from .windows import Windows

Round = list[tuple[Stack, Sample]]


class Batch:
    """Samples go in rounds of at most one block a stack, because the baseline adapts between blocks.

    Blocks lie at fixed places on a stack's grid, so no result depends on how readings were cut into batches.
    """

    def __init__(self, bundle: Bundle, windows: Windows, every: int) -> None:
        self.outputs = Outputs()
        self.incidents = Incidents(bundle.profile, self.outputs)
        self._bundle = bundle
        self._windows = windows
        self._every = every
        self._rounds: list[Round] = []
        self._first_blocks: dict[int | None, int] = {}

    def add(self, stack: Stack, samples: list[Sample]) -> None:
        for sample in samples:
            block = sample.position // BLOCK
            index = block - self._first_blocks.setdefault(stack.slot, block)
            if index == len(self._rounds):
                self._rounds.append([])
            self._rounds[index].append((stack, sample))

    def diagnose(self) -> Outputs:
        """Work off what has been added, and return all outputs so far."""
        rounds, self._rounds, self._first_blocks = self._rounds, [], {}
        for samples in rounds:
            self._diagnose(samples)
        return self.outputs

    def _diagnose(self, samples: Round) -> None:
        profile = self._bundle.profile
        slots, positions, ages = np.array([(stack.slot, one.position, one.age) for stack, one in samples]).T
        read = np.array([sample.reading.values for _, sample in samples], float)
        values = profile.valid_only(read).astype(np.float32)
        self._windows.write(slots, positions, ages == 1, values)
        answers = ask(self._bundle, self._windows, slots, positions, ages >= profile.window, values)
        if due := self._follow(samples, answers):
            self.outputs.diagnoses += diagnoses(self._bundle, answers, due)
        if ends := np.flatnonzero(positions % BLOCK == BLOCK - 1).tolist():
            self._adapt(
                slots[ends], positions[ends], np.array([samples[end][0].block_healthy for end in ends])
            )

    def _follow(self, samples: Round, answers: Answers) -> list[Due]:
        """Move each stack's status and incidents on, and pick the samples to publish."""
        timing, every, incidents = self._bundle.profile.timing, self._every, self.incidents
        due: list[Due] = []
        rows = zip(samples, answers.verdicts, self._missing(answers.values), strict=True)
        for row, ((stack, sample), verdict, missing) in enumerate(rows):
            if not sample.position % BLOCK:
                stack.block_healthy = True
            if not sample.count:
                continue
            if verdict[0] not in ("healthy", "unsure"):
                stack.block_healthy = False
            if verdict[0] != "off" and answers.baseline and not answers.baseline.load_known[row]:
                stack.unknown_load += 1
            reading = sample.reading
            changed = stack.condition.observe(verdict, reading.time_ms, timing)
            if changed:
                incidents.follow_status(stack, reading, partial(self._explain, answers, row, stack, sample))
            if missing or stack.missing_for or stack.incidents:
                incidents.follow_sensors(stack, reading, missing)
                incidents.follow_recovery(stack, reading, missing, not self._bundle.wfa or answers.full[row])
            stack.diagnosed += 1
            if changed or not stack.diagnosed % every:
                due.append(Due.now(row, stack, sample, missing))
        return due

    def _missing(self, values: Floats) -> list[list[str]]:
        names, absent = self._bundle.profile.sensor_names, np.isnan(values)
        missing: list[list[str]] = [[] for _ in range(len(values))]
        for row, sensor in np.argwhere(absent).tolist() if absent.any() else ():
            missing[row].append(names[sensor])
        return missing

    def _explain(self, answers: Answers, row: int, stack: Stack, sample: Sample) -> tuple[list[str], str]:
        assert stack.slot is not None
        window = self._windows.read(stack.slot, sample.position)
        return explain(self._bundle, answers, row, window, stack.condition.label)

    def _adapt(self, slots: Ints, positions: Ints, healthy: Bools) -> None:
        baseline, memory = self._bundle.baseline, self._windows.memory
        for part in calls(len(slots)) if baseline else ():
            assert baseline
            windows = self._windows.read(slots[part], positions[part])
            memory[slots[part]] = baseline.adapt(windows, memory[slots[part]], healthy[part])
