"""What an experiment is, and the data that it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, TypeVar

from pemwatch.models import PemwatchError, Profile, Recording
from pemwatch.models.training.scoring.scores import Scores
from pemwatch.models.training.scoring.splits import Split, split_by_stack
from pemwatch.replay.simulator import simulate, training_set

Budget = Literal["small", "quick", "full"]  # a check that it runs; minutes; the product's own settings
Results = dict[str, dict[str, float]]  # row, then column
Value = TypeVar("Value")

VALIDATION_SEEDS, TEST_SEEDS = 100, 1000  # added to the trial's seed

_training_set = lru_cache(maxsize=3)(training_set)  # the experiments of one command share them


@dataclass(frozen=True)
class Trial:
    """One seed of one experiment. Stacks are split before anything is windowed or augmented."""

    profile: Profile
    seed: int
    budget: Budget
    folder: Path  # for figures and other files
    logs: list[Recording] | None = None  # the user's own, in place of the simulator
    public: Path | None = None  # the folder of public data sets

    def by_budget(self, small: Value, quick: Value, full: Value) -> Value:
        return {"small": small, "quick": quick, "full": full}[self.budget]

    @cached_property
    def train(self) -> list[Recording]:
        if self.logs:
            return self._rest.train
        return (
            self._simulated(18, 0) if self.budget == "small" else _training_set(self.profile.name, self.seed)
        )

    @cached_property
    def validation(self) -> list[Recording]:
        """For choosing settings."""
        if self.logs:
            return _held_out(self._rest)
        return self._simulated(self.by_budget(12, 120, 300), VALIDATION_SEEDS)

    @cached_property
    def test(self) -> list[Recording]:
        """For scoring only."""
        if self.logs:
            return _held_out(self._split)
        return self._simulated(self.by_budget(12, 300, 300), TEST_SEEDS)

    @property
    def not_testable(self) -> list[str]:
        return self._split.not_testable if self.logs else []

    @cached_property
    def _split(self) -> Split:
        return split_by_stack(self.logs or [], self.profile, 0.25, self.seed)

    @cached_property
    def _rest(self) -> Split:
        return split_by_stack(self._split.train, self.profile, 0.2, self.seed)

    def _simulated(self, stacks: int, first_seed: int) -> list[Recording]:
        samples = self.by_budget(500, 1200, 1200)
        return simulate(self.profile.name, stacks=stacks, samples=samples, seed=first_seed + self.seed)


@dataclass(frozen=True)
class Experiment:
    name: str
    repeats: str  # which part of which paper
    plant: str  # the profile and simulator, unless the user gives their own
    run: Callable[[Trial], Results]
    seeds: int = 3


def columns(scores: Scores) -> dict[str, float]:
    """The usual columns: means over the states that occur, and the expected calibration error."""
    states = scores.states.values()
    return {
        "precision": sum(state.precision for state in states) / len(states),
        "recall": sum(state.recall for state in states) / len(states),
        "macro-F1": scores.macro_f1,
        "ECE": scores.calibration_error,
    }


def _held_out(split: Split) -> list[Recording]:
    if not split.test:
        raise PemwatchError("no stack can be held out: give three or more labelled logs of each state")
    return split.test
