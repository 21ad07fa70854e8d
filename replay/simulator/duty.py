"""The everyday life of an ec100 stack: steady running, bursts of load steps, pump cycling and restarts."""

import numpy as np

from ...models.arrays import Bools, Floats
from .plant import Plant

RATED_A, LOWEST_A, HIGHEST_A = 106, 20, 132
LOAD_BURST_EVERY_S, PUMP_CYCLING_EVERY_S, STOP_EVERY_S = 900, 1500, 5400
LONGEST_EPISODE_S = 240
TRANSIENT_TAIL_S = 20  # a transient's label lasts this long after its last step or dip
START_LEAD_S = 10  # hydrogen, air and water come on this long before the load


class Duty:
    """One episode at a time on each stack, whether or not it has a fault. Timers count down in seconds."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        never = np.full(plant.stacks, np.inf)
        self.level_a = self._draw_level()
        self.pump_dip: Floats = np.zeros(plant.stacks)  # the share of the water flow that is lost
        self.since_step_s, self.since_dip_s = never.copy(), never.copy()
        self._burst_s, self._cycling_s, self._off_s, self._hold_s = np.zeros((4, plant.stacks))

    @property
    def demand_a(self) -> Floats:
        return np.where(self._off_s > 0, 0, self.level_a)

    @property
    def supplied(self) -> Bools:
        """Whether the hydrogen valve is open and the blower and pump run."""
        return self._off_s <= START_LEAD_S

    def advance(self) -> None:
        plant, was_off = self._plant, self._off_s > 0
        for timer in (self._burst_s, self._cycling_s, self._off_s, self._hold_s):
            timer -= plant.profile.period_s
        self.since_step_s += plant.profile.period_s
        self.since_dip_s += plant.profile.period_s
        self._begin_episodes()
        off = self._off_s > 0
        self.since_step_s[off != was_off] = 0
        due = (self._hold_s <= 0) & ~off
        self._step_load(due & ((self._burst_s > 0) | plant.has("load_transient")))
        self._cycle_pump(due, (self._cycling_s > 0) | plant.has("pump_transient"))
        self.since_dip_s[self.pump_dip > 0] = 0

    def _begin_episodes(self) -> None:
        plant = self._plant
        if plant.calm:
            return
        idle = np.minimum(self.since_step_s, self.since_dip_s) > TRANSIENT_TAIL_S
        idle &= (self._off_s <= 0) & ~plant.has("load_transient") & ~plant.has("pump_transient")
        for timer, every_s, lasts_s in (
            (self._burst_s, LOAD_BURST_EVERY_S, (1, LONGEST_EPISODE_S)),
            (self._cycling_s, PUMP_CYCLING_EVERY_S, (1, LONGEST_EPISODE_S)),
            (self._off_s, STOP_EVERY_S, (30, 400)),
        ):
            if (begins := idle & plant.chance(every_s)).any():
                timer[begins] = plant.draw(*lasts_s)[begins]
                idle &= ~begins

    def _step_load(self, due: Bools) -> None:
        """Steps go to levels drawn as steady ones are, so the mean current does not tell the state."""
        if due.any():
            level_a = self._draw_level()
            due = due & (np.abs(level_a - self.level_a) >= 8)  # or draw again at the next sample
            self.level_a = np.where(due, level_a, self.level_a)
            self._hold_s[due] = self._plant.draw(4, 18)[due]
            self.since_step_s[due] = 0

    def _cycle_pump(self, due: Bools, cycling: Bools) -> None:
        """Dips are as deep as those of drying, but end within 25 s."""
        ends = due & (self.pump_dip > 0)
        begins = due & cycling & ~ends
        if (ends | begins).any():
            self.pump_dip[ends], self._hold_s[ends] = 0, self._plant.draw(3, 15)[ends]
            self.pump_dip[begins] = (0.08 * 5 ** self._plant.draw(0, 1))[begins]
            self._hold_s[begins] = self._plant.draw(8, 25)[begins]

    def _draw_level(self) -> Floats:
        """The real plant spends most of its time at its rated current."""
        draw = self._plant.draw
        return np.where(draw(0, 1) < 0.3, draw(RATED_A - 2, RATED_A + 2), draw(LOWEST_A, HIGHEST_A))
