"""One stack's readings over time, from any source."""

from dataclasses import dataclass, replace
from typing import Self

from .arrays import Floats, Ints, Texts

UNDATED_START_MS = 946_684_800_000  # 2000-01-01, where a log without dates begins


@dataclass(frozen=True)
class Recording:
    """A long log is a series of these with the same `stack`, each carrying on from the last."""

    stack: str
    times: Ints  # (n,) epoch milliseconds
    values: Floats  # (n, sensors) in the profile's order and units, NaN where missing
    labels: Texts | None = None  # (n,) state names, "" where unknown
    rows: Ints | None = None  # (n,) each reading's data row in its file, from 0

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice) -> Self:
        return replace(
            self,
            times=self.times[part],
            values=self.values[part],
            labels=None if self.labels is None else self.labels[part],
            rows=None if self.rows is None else self.rows[part],
        )
