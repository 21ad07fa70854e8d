"""What a user can say about logs, where the files leave it open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

NO_COLUMN = "none"


@dataclass(frozen=True)
class LogOptions:
    """None means: find out from the file. A column is its name, its number from 1, or "none"."""

    stack: str | None = None
    stack_column: str | None = None
    label: str | None = None
    label_column: str | None = None
    time_column: str | None = None
    time_unit: str | None = None  # of a time column that holds numbers
    time_format: str | None = None  # as for strptime
    date_order: Literal["day-first", "month-first"] | None = None
    timezone: str = "UTC"  # of dates that name none
    period_s: float | None = None  # between the rows of a log with no time column
    delimiter: str | None = None  # " " stands for any run of blanks
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict[str, str])  # sensor: column
    units: Mapping[str, str] = field(default_factory=dict[str, str])  # sensor: its unit in the log
    by_position: bool = False  # the columns are the profile's sensors in order, whatever their names
    remark: Callable[[str], None] = lambda _: None  # is told what was guessed, converted or left out
