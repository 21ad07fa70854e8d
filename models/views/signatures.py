"""What each trained state looks like from the healthy baseline, which is how an unseen state is told."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Bools, Floats, Ints, pack, unpack
from ..profile import Profile
from .baseline import CLEAR, BaselineAnswer


@dataclass(frozen=True)
class Signatures:
    """Departures are in the baseline's tolerances."""

    low: Floats  # (states, sensors) the range of each sensor's departure
    high: Floats
    marks: Floats  # (states, sensors) 1 or -1 where a sensor usually departs up or down, else 0
    least_motion: Floats  # (states,) a passing state's departures never stand stiller than this

    def to_bytes(self) -> bytes:
        return pack(**vars(self))

    @classmethod
    def from_bytes(cls, data: bytes, profile: Profile) -> Self:
        signatures = cls(**unpack(data))
        shape = len(profile.states), len(profile.sensors)
        if [array.shape for array in vars(signatures).values()] != [shape, shape, shape, shape[:1]]:
            raise ValueError("its signatures do not fit its profile")
        return signatures

    def cover(self, states: Ints, departures: Floats) -> Bools:
        """(n,) whether each row of (n, sensors) is within what its state showed in training."""
        return ((departures >= self.low[states]) & (departures <= self.high[states])).all(1)

    def bear_out(self, states: Ints, departures: Floats) -> Bools:
        """(n,) whether some sensor departs as it usually does in that state, if any usually does."""
        marks = self.marks[states]
        return (marks * departures >= CLEAR).any(1) | ~marks.any(1)


def motion(windows: Floats, baseline: BaselineAnswer, rows: Ints) -> Floats:
    """(m,) how far the most departing sensor has moved of late, as a share of its departure.

    `windows` (m, W, S) are those of the answer's `rows`. Of late is in the last fifth of the window.
    """
    sensors = np.abs(baseline.departures[rows]).argmax(1)
    recent = windows[np.arange(len(rows)), -max(windows.shape[1] // 5, 2) :, sensors]
    highest, lowest = np.fmax.reduce(recent, 1), np.fmin.reduce(recent, 1)
    expected = baseline.expected[rows, sensors]
    return (highest - lowest) / (np.maximum(highest - expected, expected - lowest) + 1e-30)
