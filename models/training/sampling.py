"""Choosing the examples of a batch. Most windows are easy, so time goes to those that still teach."""

import numpy as np

from ..arrays import Floats, Ints

BLOCK = 32  # neighbouring windows are about equally hard, and share one estimate
MOST_BLOCKS = 20_000
CHOICES_PER_REFRESH = 20


class Sampler:
    """Importance sampling: a hard window comes up more often and counts for less, so the odds stay true."""

    def __init__(self, examples: int, focus: float, random: np.random.Generator) -> None:
        """`focus` is the share of choices that follows the errors; the rest is uniform."""
        self._count, self._focus, self._random = examples, focus, random
        self._block = max(BLOCK, examples // MOST_BLOCKS)
        self._errors = np.full(-(-examples // self._block), 0.5)
        self._choices = 0
        self._refresh()

    def choose(self, count: int) -> tuple[Ints, Floats]:
        """(count,) indices of examples, and the weight of each."""
        self._choices += 1
        if self._choices % CHOICES_PER_REFRESH == 0:
            self._refresh()
        places: Floats = self._random.random(count) * float(self._cumulative[-1])
        blocks = np.searchsorted(self._cumulative, places)
        chosen = (blocks * self._block + self._random.integers(self._block, size=count)) % self._count
        return chosen, (1 / self._odds[blocks]).astype(np.float32)

    def note(self, chosen: Ints, losses: Floats) -> None:
        blocks = chosen // self._block
        self._errors[blocks] += 0.3 * (1 - np.exp(-losses) - self._errors[blocks])

    def _refresh(self) -> None:
        errors = self._errors + 1e-6
        self._odds = 1 - self._focus + self._focus * errors / errors.mean()
        self._cumulative = self._odds.cumsum()
