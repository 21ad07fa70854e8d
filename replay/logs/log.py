"""One open log: which columns give the time, the stack and the label, and its rows in chunks."""

import itertools
import re
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...models.arrays import Floats, Ints
from ...models.errors import PemwatchError
from ...models.profile import Profile
from ...models.recording import UNDATED_START_MS
from .cells import FORMULA, distinct, key, to_numbers, to_text
from .clock import EPOCH_RANGE_MS, find_clock
from .header import Column
from .options import NO_COLUMN, LogOptions
from .tables import Table, open_table

STACK_NAMES = (
    "stack",
    "stackid",
    "stackname",
    "vehicle",
    "vehicleid",
    "device",
    "deviceid",
    "asset",
    "assetid",
)
LABEL_NAMES = ("label", "labels")
STATE_NAMES = ("state", "class", "fault", "faulttype", "condition", "status")  # labels if they name states

_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean|min|max)\b", re.I)


@dataclass(frozen=True)
class Rows:
    cells: pd.DataFrame
    times: Ints  # (n,)
    values: Floats  # (n, the columns asked for), in the log's units
    rows: Ints  # (n,)
    share: float  # of the file, read so far

    def texts(self, column: int) -> tuple[Ints, list[str]]:
        codes, texts = distinct(self.cells[column])
        return codes, [re.sub(f"^'{FORMULA}", "", text) for text in texts]


@contextmanager
def open_log(path: Path, options: LogOptions, profile: Profile | None) -> Generator["Log"]:
    """Errors and remarks from within the block name the file, and no remark comes twice."""
    said = set[str]()

    def remark(text: str) -> None:
        if (kind := text.partition(", such as")[0]) not in said:
            said.add(kind)
            options.remark(f"{path}: {text}")

    own = replace(options, remark=remark)
    known = {key(name) for s in (profile.sensors if profile else ()) for name in (s.name, *s.aliases)}
    try:
        with open_table(path, own, known) as table:
            yield Log(table, own, profile, known)
    except PemwatchError as error:
        raise PemwatchError(f"{path}: {error}") from error


class Log:
    def __init__(
        self, table: Table, options: LogOptions, profile: Profile | None, known: Collection[str]
    ) -> None:
        self.options, self.columns, self.decimal = options, table.columns, table.decimal
        self.stack_column = self._role(options.stack_column, STACK_NAMES, known)
        self.label_column = self._role(options.label_column, LABEL_NAMES, known)
        self._chunks = table.chunks({self.stack_column, self.label_column} - {None})  # pyright: ignore[reportArgumentType]
        self.sample, self._sample_share = self._first_chunk()
        if profile and self.label_column is None and not options.label_column:
            self.label_column = self._column_of_states(profile, known)

        free = [i for i in range(len(self.columns)) if i not in (self.stack_column, self.label_column)]
        if options.time_column:
            wanted = [] if options.time_column == NO_COLUMN else options.time_column.split("+")
            candidates = [self.find(name) for name in wanted]
        elif profile and not self.has_header and len(free) == len(profile.sensors):
            candidates = [i for i in free if not self.holds_numbers(i)]
        else:
            candidates = [i for i in free if key(self.columns[i].name) not in known]
        period_ms = profile.period_ms if profile else None
        self.clock = find_clock(self.columns, self.sample, candidates, self.decimal, options, period_ms)
        self.free = [i for i in free if not self.clock or i not in self.clock.columns]
        self._step_ms = options.period_s * 1000 if options.period_s else period_ms or 1000

    @property
    def has_header(self) -> bool:
        return any(column.title for column in self.columns)

    def title(self, column: int) -> str:
        return self.columns[column].title or f"column {column + 1}"

    def find(self, name: str) -> int:
        """The column that an option names."""
        titles, names = [c.title for c in self.columns], [key(c.name) for c in self.columns]
        if name in titles:
            return titles.index(name)
        if key(name) and key(name) in names:
            return names.index(key(name))
        if name.isdecimal() and 1 <= int(name) <= len(titles):
            return int(name) - 1
        raise PemwatchError(f"it has no column {name!r}: give a number from 1, or one of {listed(titles)}")

    def holds_numbers(self, column: int) -> bool:
        numbers, unread = to_numbers(self.sample[column].dropna().head(1000), self.decimal)
        return bool(np.isfinite(numbers).sum() > unread.sum())

    def read(self, wanted: Sequence[int]) -> Iterator[Rows]:
        """Empty rows, repeated headers and totals are left out, and are not counted as rows."""
        count = 0
        for cells, share in itertools.chain([(self.sample, self._sample_share)], self._chunks):
            values = np.empty((len(wanted), len(cells)))
            unread = np.empty(values.shape, bool)
            for at, column in enumerate(wanted):
                values[at], unread[at] = to_numbers(cells[column], self.decimal)
            has_values = ~np.isnan(values).all(axis=0)
            if self.clock:
                times = self.clock.read(cells)
                keep = np.abs(times) < EPOCH_RANGE_MS[1]
                lost = cells[self.clock.columns[-1]][has_values & ~keep]
                self._report(lost, len(cells), "rows with no readable time", "--time-column or --time-format")
            else:
                keep = has_values & ~self._summaries(cells[0])
                times = UNDATED_START_MS + (count + np.cumsum(keep) - 1) * self._step_ms
            for at in np.flatnonzero((unread & keep).any(axis=1)):
                self._report_cells(wanted[at], cells[wanted[at]][unread[at] & keep], len(cells))
            if not keep.all():
                cells, times, values = cells[keep], times[keep], values[:, keep]
            values[np.isinf(values)] = np.nan
            if len(cells):
                yield Rows(
                    cells, np.rint(times).astype(np.int64), values.T, count + np.arange(len(cells)), share
                )
            count += len(cells)
        if not count:
            raise PemwatchError("it has no readings: export the log again")

    def _first_chunk(self) -> tuple[pd.DataFrame, float]:
        sample, share = next(self._chunks, (pd.DataFrame(), 1.0))
        if sample.empty:
            raise PemwatchError("it has no readings: export the log again")
        if (
            not self.has_header
            and share == 1
            and len(sample) > 1
            and sample.shape[1] > max(100, 4 * len(sample))
        ):
            self.options.remark("took its rows as the sensors, and its columns as the readings")
            self.columns = [Column("", "", "")] * len(sample)
            sample = pd.DataFrame(sample.to_numpy().T)
        return sample, share

    def _role(self, option: str | None, names: Sequence[str], sensors: Collection[str]) -> int | None:
        if option:
            return None if option == NO_COLUMN else self.find(option)
        keys = [key(column.title) for column in self.columns]
        return next((keys.index(name) for name in names if name in keys and name not in sensors), None)

    def _column_of_states(self, profile: Profile, sensors: Collection[str]) -> int | None:
        column = self._role(None, STATE_NAMES, sensors)
        found = set[str]() if column is None else set(map(key, distinct(self.sample[column])[1])) - {""}
        return column if found and found <= set(map(key, profile.state_names)) else None

    def _summaries(self, first_column: pd.Series) -> np.ndarray:
        if pd.api.types.is_numeric_dtype(first_column) or 0 in (self.stack_column, self.label_column):
            return np.zeros(len(first_column), bool)
        codes, texts = distinct(first_column)
        return np.array([bool(_SUMMARY.match(text)) for text in texts])[codes]

    def _report_cells(self, column: int, cells: pd.Series, total: int) -> None:
        """A word such as ERR is a missing value. Many cells with digits are numbers that we cannot read."""
        what = f"cells of {self.title(column)!r} that are not numbers"
        numeric = cells[[bool(re.match(r"\W*\d", to_text(cell))) for cell in cells]]
        self._report(numeric, total, what, "--decimal if that is the cause, or mend the file")
        self._report(cells.head(1), total, what, "")

    def _report(self, lost: pd.Series, total: int, what: str, options: str) -> None:
        """A few are left out with a remark; more mean that the file is being misread."""
        if len(lost):
            text = f"{what}, such as {to_text(lost.iloc[0])[:40]!r}"
            if len(lost) > max(3, total // 20) or len(lost) == total:
                raise PemwatchError(f"it has many {text}: pass {options}")
            self.options.remark(f"left out {text}")


def listed(names: Sequence[str], most: int = 25) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
