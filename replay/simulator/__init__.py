"""Simulated plants, because labelled fault data is scarce."""

from collections.abc import Callable, Sequence

import numpy as np

from ...models.arrays import Floats, Ints
from ...models.errors import PemwatchError
from ...models.profile import Profile
from ...models.recording import UNDATED_START_MS, Recording
from .ec100 import Ec100
from .lc60 import Lc60
from .plant import Plant

PLANTS: dict[str, type[Plant]] = {"ec100": Ec100, "lc60": Lc60}


class Fleet:
    """Stacks in steady running, moved on a sample at a time. `calm` leaves out load steps and the like."""

    def __init__(self, plant: str, names: Sequence[str], seed: int = 0, *, calm: bool = False) -> None:
        if plant not in PLANTS:
            raise PemwatchError(f"there is no simulator of {plant}: choose one of {', '.join(PLANTS)}")
        self.profile = Profile.read(plant)
        self.names = list(names)
        self._places = {name: place for place, name in enumerate(self.names)}
        self._plant = PLANTS[plant](self.profile, len(self.names), np.random.default_rng(seed))
        self._plant.settle(calm=calm)

    def step(self) -> Floats:
        """(stacks, sensors), the next reading of each stack."""
        return self._plant.step()

    def labels(self) -> Ints:
        """(stacks,) each stack's true state at the latest reading, as an index of the profile's states."""
        return self._plant.labels()

    def inject(self, stack: str, state: str, severity: float | None = None) -> None:
        """Put a stack in a state until it is repaired. Severity runs from 0 to 1, and is random if None."""
        states = self.profile.state_names
        if stack not in self._places:
            raise PemwatchError(f"the fleet has no stack called {stack}")
        if state not in states:
            raise PemwatchError(
                f"{self.profile.name} has no state {state}: choose one of {', '.join(states)}"
            )
        self._plant.inject(self._places[stack], states.index(state), severity)

    def repair(self, stack: str) -> None:
        self.inject(stack, self.profile.state_names[0])


def simulate(
    plant: str = "ec100",
    *,
    stacks: int,
    samples: int,
    seed: int = 0,
    state: str | None = None,
    onset: int | None = None,
    severity: float | None = None,
    calm: bool = False,
    start_ms: int = UNDATED_START_MS,
    progress: Callable[[float], None] | None = None,
) -> list[Recording]:
    """Labelled recordings of stacks that run healthily, then are in one state from its onset to the end.

    With no `state`, the stacks take the profile's states in turn. With no `onset` (a row), each has its own,
    30 to 60% of the way through. Everyday events come at random, with a fault or without, unless `calm`.
    """
    fleet = Fleet(plant, [f"sim-{seed}-{number:03}" for number in range(stacks)], seed, calm=calm)
    profile = fleet.profile
    if onset is not None and not 0 <= onset < samples:
        raise PemwatchError(f"the onset, row {onset}, is not among the {samples} rows: give an earlier one")
    onsets = np.random.default_rng([seed, 1]).uniform(0.3, 0.6, stacks) * samples
    begins: dict[int, list[int]] = {}
    for place in range(stacks):
        begins.setdefault(int(onsets[place]) if onset is None else onset, []).append(place)

    values = np.empty((stacks, samples, len(profile.sensors)))
    labels = np.empty((stacks, samples), np.uint8)
    states = profile.state_names
    for row in range(samples):
        for place in begins.get(row, ()):
            fleet.inject(fleet.names[place], state or states[place % len(states)], severity)
        values[:, row], labels[:, row] = fleet.step(), fleet.labels()
        if progress:
            progress((row + 1) / samples)
    times = start_ms + np.round(np.arange(samples) * profile.period_ms).astype(np.int64)
    return [
        Recording(name, times, values[place], np.array(states)[labels[place]])
        for place, name in enumerate(fleet.names)
    ]


def training_set(plant: str, seed: int = 0) -> list[Recording]:
    """What a shipped bundle learns from: many onsets, and long healthy runs to show how sensors wander."""
    onsets = simulate(plant, stacks=1500, samples=1000, seed=seed)
    long_runs = simulate(plant, stacks=60, samples=10_000, seed=seed + 50, state="normal")
    return onsets + long_runs
