"""Labelled windows to train on, drawn at random and disturbed as real sensors disturb them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Ints
from ..errors import PemwatchError
from ..profile import Profile
from ..recording import Recording
from ..views.steps import Steps

RIDGE = 1e-3  # keeps the covariance of twin and constant sensors invertible


@dataclass(frozen=True)
class Disturbances:
    """Each is the largest size, as a share of a sensor's healthy deviation."""

    noise: float = 0.3
    offset: float = 0.3
    ripple: float = 0.3
    dropped: float = 0.1  # the share of windows that lack some sensors


class Examples:
    def __init__(self, recordings: Sequence[Recording], profile: Profile, edges: Ints) -> None:
        lead_in = profile.window - 1
        numbers = {name: number for number, name in enumerate(profile.state_names)}
        parts: list[Floats] = []
        targets: list[int] = []
        for recording in recordings:
            if recording.labels is not None and len(recording):
                values = profile.valid_only(recording.values).astype(np.float32)
                labels = np.where(profile.is_running(values), recording.labels, "").tolist()
                parts.append(np.pad(values, [(lead_in, 0), (0, 0)], "edge"))
                targets += [-1] * lead_in + [numbers.get(label, -1) for label in labels]
        states = np.array(targets, int)
        if len(np.unique(states[states >= 0])) < 2:
            raise PemwatchError("the network needs running samples of two states or more: label more data")
        values = np.concatenate(parts)
        healthy = np.isin(states, [number for number, state in enumerate(profile.states) if not state.fault])
        self.steps = _healthy_steps(values[healthy if healthy.any() else states >= 0], edges)
        self._windows = sliding_window_view(values, profile.window, axis=0).swapaxes(1, 2)
        self._starts = np.flatnonzero(states >= 0) - lead_in
        self.states = states[states >= 0]

    def __len__(self) -> int:
        return len(self.states)

    def draw(self, count: int, sizes: Disturbances, random: np.random.Generator) -> tuple[Floats, Ints]:
        """Steps (count, T, S) and their states (count,)."""
        chosen = random.integers(len(self), size=count)
        steps = self.steps(self._windows[self._starts[chosen]])
        _, length, sensors = steps.shape

        def strength(largest: float) -> Floats:
            """Half of the windows are spared, so that clean data is judged as finely as it can be."""
            return random.uniform(-largest, largest, (count, 1, 1)).clip(0).astype(np.float32)

        averaging = np.diff(self.steps.edges).astype(np.float32)[:, None] ** -0.5
        steps += strength(sizes.noise) * averaging * random.standard_normal(steps.shape, np.float32)
        steps += strength(sizes.offset) * random.standard_normal((count, 1, sensors), np.float32)
        if (lacking := round(count * sizes.dropped)) > 0:
            steps[:lacking] = self.steps.implied(steps[:lacking], random.random(sensors) < 0.1)
        return steps, self.states[chosen]


def _healthy_steps(values: Floats, edges: Ints) -> Steps:
    """Fit the scaling to healthy rows (n, S). A constant sensor is scaled by a hundredth of its reading."""
    known = np.isfinite(values)
    counts = known.sum(axis=0).clip(1)
    center = np.nansum(values, axis=0, dtype=float) / counts
    departures = np.where(known, values - center, 0)
    deviation = np.sqrt((departures**2).sum(axis=0) / counts)
    constant = deviation <= 1e-6 * np.abs(center)
    scale = np.where(constant, np.maximum(0.01 * np.abs(center), 1), deviation)
    scaled = departures / scale
    covariance = scaled.T @ scaled / len(values) + np.diag(np.where(constant, 1, RIDGE))
    return Steps(edges, center, scale, covariance)
