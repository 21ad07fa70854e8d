"""The belief rule base: beliefs in each state from a stack's latest values (the rule paper, 3.4.1)."""

from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints, pack, unpack
from ..profile import Profile
from .evidence import combine
from .rule_grid import Firing, RuleGrid

REPORTED_RULES = 3


class RulesAnswer(NamedTuple):
    beliefs: Floats  # (n, K)
    ignorance: Floats  # (n,) what the beliefs lack of 1
    fired: Ints  # (n, 3) rule numbers, strongest first
    weights: Floats  # (n, 3) their activation weights; 0 where fewer than three rules fired


class Parameters(NamedTuple):
    """What training adjusts, as NumPy arrays or PyTorch tensors."""

    beliefs: Any  # (K, rules)
    rule_weights: Any  # (rules,) above 0, at most 1
    attribute_weights: Any  # (A,) above 0, at most 1

    def of(self, rules: Ints) -> "Parameters":
        """The NumPy parameters of (M, n) rules. Unlike indexing, `take` keeps the rows contiguous."""
        beliefs = self.beliefs.take(rules, 1, mode="wrap")
        return Parameters(beliefs, self.rule_weights.take(rules, mode="wrap"), self.attribute_weights)


def infer(firing: Firing, fired: Parameters) -> tuple[Any, Any]:
    """The (n, K) beliefs and the (n, M) activation weights (Eq. 12), in NumPy or PyTorch.

    `fired` has the parameters of the rules that fire: (M, n) in place of the axis of rules.
    """
    beliefs, weights, attribute_weights = fired
    count = weights.shape[1]
    powers = firing.matches ** (attribute_weights / attribute_weights.max())[:, None, None]
    present = [power for power, gap in zip(powers, firing.missing, strict=True) if not gap]
    if present:
        activation = present.pop()
        for power in reversed(present):
            activation = (power[:, None] * activation).reshape(-1, count)
        # A missing attribute matches all its levels equally, which cancels in the weights.
        weights = (weights.reshape(-1, *activation.shape) * activation).reshape(-1, count)
    if any(firing.missing):
        beliefs = beliefs * (firing.missing.count(False) / len(firing.missing))  # Yang et al. 2006
    weights = (weights / weights.sum(0)).T
    return combine(weights, beliefs.swapaxes(0, 2)), weights


class RuleBase:
    def __init__(self, profile: Profile, parameters: Parameters) -> None:
        self.profile = profile
        self.grid = RuleGrid(profile)
        self.parameters = Parameters(*(np.ascontiguousarray(part, np.float32) for part in parameters))
        self.describe = cache(self._describe)
        beliefs, rule_weights, attribute_weights = self.parameters
        expected = [(len(profile.states), self.grid.size), (self.grid.size,), (len(profile.attributes),)]
        if [part.shape for part in self.parameters] != expected:
            raise ValueError("the rule table does not fit the profile's attributes and states")
        weights = np.concatenate([rule_weights, attribute_weights])
        if not (
            (beliefs >= 0).all() and (beliefs.sum(0) < 1.001).all() and ((weights > 0) & (weights <= 1)).all()
        ):
            raise ValueError("the rule table holds a belief or a weight that is out of range")

    @classmethod
    def from_bytes(cls, data: bytes, profile: Profile) -> Self:
        return cls(profile, Parameters(**unpack(data)))

    def to_bytes(self) -> bytes:
        return pack(**self.parameters._asdict())

    def answer(self, values: Floats) -> RulesAnswer:
        """Reason about (n, S) readings. A missing attribute shows as ignorance."""
        count = len(values)
        beliefs = np.empty((count, len(self.profile.states)), np.float32)
        fired = np.empty((count, REPORTED_RULES), np.intp)
        strengths = np.empty((count, REPORTED_RULES), np.float32)
        for rows, firing in self.grid.fire(self.grid.positions(values)):
            beliefs[rows], weights = infer(firing, self.parameters.of(firing.rules))
            fired[rows], strengths[rows] = _strongest(firing.rules, weights)
        np.maximum(beliefs, 0, out=beliefs)
        return RulesAnswer(beliefs, np.maximum(1 - beliefs.sum(1), 0), fired, strengths)

    def _describe(self, rule: int) -> str:
        """A rule in words, with the state that it believes most."""
        conditions = " and ".join(f"{name} is {level}" for name, level in self.grid.level_names(rule).items())
        beliefs = self.parameters.beliefs[:, rule]
        return f"if {conditions} then {self.profile.state_names[beliefs.argmax()]} ({beliefs.max():.0%})"


def _strongest(rules: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """Of (M, n) rules with (n, M) weights, the strongest few. Far quicker than sorting."""
    left = weights.copy()
    rows = np.arange(len(left))
    slots = np.empty((REPORTED_RULES, len(left)), np.intp)
    strengths = np.empty(slots.shape, np.float32)
    for place in range(REPORTED_RULES):
        slots[place] = slot = left.argmax(1)
        strengths[place] = left[rows, slot]
        left[rows, slot] = 0
    return rules[slots, rows].T, strengths.T
