"""One rule for each combination of attribute levels, and how to find those that a reading fires."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..errors import PemwatchError
from ..profile import Profile

MAX_RULES = 20_000  # nine attributes of three levels
MAX_FIRINGS = 16_384  # rows times rules at a time: the arrays stay in the processor's cache


class Firing(NamedTuple):
    """The M rules that each of n rows fires. Rows come last, so that NumPy's inner loops are long."""

    rules: Any  # (M, n)
    matches: Any  # (A, 2, n) to the level below and the level above (Eq. 11)
    missing: tuple[bool, ...]  # (A,) the attributes that these rows lack


class RuleGrid:
    """Rules are numbered with the last attribute's level changing fastest."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        attributes = profile.attributes
        self.shape = tuple(len(attribute.levels) for attribute in attributes)
        self.size = math.prod(self.shape)
        if not attributes:
            raise PemwatchError(f"profile {profile.name} has no attributes: add some to use rules")
        if self.size > MAX_RULES:
            raise PemwatchError(
                f"the attributes of profile {profile.name} make {self.size:,} rules, and the limit is "
                f"{MAX_RULES:,}: use fewer attributes or fewer levels"
            )
        self.strides = self.size // np.cumprod(self.shape)

        # Every attribute is (sensor - minus) / over, with a row of zeros and one of ones standing in.
        index, count = profile.sensor_names.index, len(profile.sensors)
        self._operands = np.array(
            [
                (
                    index(a.sensor),
                    index(a.minus) if a.minus else count,
                    index(a.over) if a.over else count + 1,
                )
                for a in attributes
            ]
        ).T
        # The spans between reference values; the padding is never entered.
        self._starts = np.zeros((max(self.shape) - 1, len(attributes), 1))
        self._slopes = np.zeros_like(self._starts)
        for column, attribute in enumerate(attributes):
            references = np.array(list(attribute.levels.values()))
            self._starts[: len(references) - 1, column, 0] = references[:-1]
            self._slopes[: len(references) - 1, column, 0] = 1 / np.diff(references)
        self._last_span = np.array(self.shape)[:, None] - 2
        self._none_missing = (False,) * len(attributes)

    @cached_property
    def levels(self) -> Ints:
        """(rules, A) each rule's level of each attribute."""
        return np.indices(self.shape).reshape(len(self.shape), -1).T

    @cached_property
    def sources(self) -> Ints:
        """(rules,) the first of the profile's written rules that applies to each rule, -1 if none does."""
        sources = np.full(self.shape, -1)
        for number, rule in reversed(list(enumerate(self.profile.rules))):
            place = tuple(
                list(a.levels).index(rule.when[a.name]) if a.name in rule.when else slice(None)
                for a in self.profile.attributes
            )
            sources[place] = number
        return sources.ravel()

    def level_names(self, rule: int) -> dict[str, str]:
        levels: list[int] = self.levels[rule].tolist()
        return {
            a.name: list(a.levels)[level] for a, level in zip(self.profile.attributes, levels, strict=True)
        }

    def positions(self, values: Floats) -> Floats:
        """(n, S) readings to (A, n) places among the levels: 1.5 is halfway from the second to the third.

        NaN where a sensor is missing, and for a ratio to zero.
        """
        sensors = np.empty((values.shape[1] + 2, len(values)))
        sensors[:-2], sensors[-2], sensors[-1] = values.T, 0, 1
        sensor, minus, over = sensors.take(self._operands, 0)
        over[over == 0] = np.nan
        passed = ((sensor - minus) / over - self._starts) * self._slopes
        return np.minimum(np.maximum(passed, 0), 1).sum(0)

    def fire(self, positions: Floats) -> Iterator[tuple[Ints, Firing]]:
        """Yield groups of rows that lack the same attributes, each with the rules that it fires."""
        gaps = np.isnan(positions)
        groups = [(np.arange(gaps.shape[1]), self._none_missing)]
        if gaps.any():
            positions = np.where(gaps, 0, positions)
            patterns = 2 ** np.arange(len(gaps)) @ gaps
            alike = [np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)]
            groups = [(rows, tuple(gaps[:, rows[0]].tolist())) for rows in alike]
        for rows, missing in groups:
            step = max(2, MAX_FIRINGS // len(_offsets(self.shape, missing)))
            for start in range(0, len(rows), step):
                part = rows[start : start + step]
                if len(part) == 1:
                    part = part.repeat(2)  # NumPy adds up a lone column in another order
                yield part, self._firing(positions.take(part, 1), missing)

    def _firing(self, positions: Floats, missing: tuple[bool, ...]) -> Firing:
        below = np.minimum(positions.astype(np.intp), self._last_span)
        matches = np.empty((len(below), 2, below.shape[1]), np.float32)
        matches[:, 1] = positions - below
        matches[:, 0] = 1 - matches[:, 1]
        return Firing(_offsets(self.shape, missing) + self.strides @ below, matches, missing)


@lru_cache(maxsize=256)
def _offsets(shape: tuple[int, ...], missing: tuple[bool, ...]) -> Ints:
    """(M, 1) rule numbers from the lowest that fires: two levels of an attribute, or all if it is missing."""
    fired = [count if gap else 2 for count, gap in zip(shape, missing, strict=True)]
    order = np.argsort(np.logical_not(missing), stable=True)  # missing attributes change slowest
    rules = np.arange(math.prod(shape)).reshape(shape)[tuple(map(slice, fired))]
    return rules.transpose(order).reshape(-1, 1)
