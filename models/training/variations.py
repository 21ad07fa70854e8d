"""New windows from few runs, so that the network learns each state and not the course of one run."""

import numpy as np

from ..arrays import Floats, Ints
from .network.examples import Examples

WINDOWS_FOR_A_MEAN = 256
BLENDED_SHARE = 0.7
SEVERITY_SPREAD = 0.4


class Variations:
    def __init__(self, examples: Examples, share: float, random: np.random.Generator) -> None:
        """`share` of each batch is varied."""
        self._examples, self._share, self._random = examples, share, random
        self._by_state = np.argsort(examples.states, kind="stable")
        self._counts = np.bincount(examples.states)
        self._firsts = self._counts.cumsum() - self._counts
        self._means = np.zeros((len(self._counts), 1, examples.healthy.shape[-1]), np.float32)
        for state in np.flatnonzero(self._counts).tolist():
            self._means[state] = self._others(np.full(WINDOWS_FOR_A_MEAN, state)).mean(axis=(0, 1))

    def __call__(self, steps: Floats, states: Ints) -> Floats:
        """(n, T, S), in place."""
        varied = np.flatnonzero(self._random.random(len(steps)) < self._share)
        steps[varied] = self._moved(self._blended(steps[varied], states[varied]))
        return steps

    def _blended(self, steps: Floats, states: Ints) -> Floats:
        """Turn each window towards another of its state, which keeps the state's mean and covariance."""
        turn, chance = self._random.random((2, len(steps), 1, 1), np.float32)
        angle, mean = 2 * np.pi * turn * (chance < BLENDED_SHARE), self._means[states]
        return mean + np.cos(angle) * (steps - mean) + np.sin(angle) * (self._others(states) - mean)

    def _moved(self, steps: Floats) -> Floats:
        """Make each window's departure milder or worse, and shift it the way a healthy plant wanders."""
        severity, wander = self._random.standard_normal((2, len(steps), 1, 1), np.float32)
        healthy = self._examples.healthy
        elsewhere = healthy[self._random.integers(len(healthy), size=len(steps))]
        return steps + (SEVERITY_SPREAD * severity * steps + wander * elsewhere).mean(axis=1, keepdims=True)

    def _others(self, states: Ints) -> Floats:
        places = self._firsts[states] + self._random.integers(self._counts[states])
        return self._examples.clean(self._by_state[places])
