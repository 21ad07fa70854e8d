"""What several logs have in common, kept in bounded memory."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...models.arrays import Floats, Texts
from ..logs import Column, LogOptions, Survey, survey
from ..logs.cells import key
from ..logs.log import STATE_NAME
from ..logs.naming import HEALTHY_WORDS, LogFile
from ..logs.units import unit_name

KEPT_CELLS = 4_000_000

_TALLY_UNITS = ("h", "min", "s", "km", "Wh", "kWh", "Ah")
_VERDICT = re.compile(r"anomal|change.?point|fault|alarm|label|class|target|attack|status|state|error", re.I)
_TALLY = re.compile(
    r"count|cycle|hours|time|odom|mileage|energy|cumul|total|index|serial|seq|unnamed|^(id|n|no|row|step)$",
    re.I,
)


@dataclass
class Signal:
    """One column of numbers, across the logs."""

    column: Column
    parts: dict[int, Floats] = field(default_factory=dict[int, Floats])  # its kept rows, by log
    doubts: Counter[str] = field(default_factory=Counter[str])  # logs in which it is no sensor, by reason

    @property
    def no_sensor_because(self) -> str | None:
        return self.doubts.most_common(1)[0][0] if 2 * self.doubts.total() > len(self.parts) else None


@dataclass
class Overview:
    first: Survey
    signals: list[Signal]
    values: Floats  # (kept rows, signals), NaN where a log lacks one
    periods_s: list[float]
    lengths: list[int]  # rows surveyed, of each stack in each log
    labels: Counter[str]
    some_unlabelled: bool = False  # a log has no label column


def look_over(files: Sequence[LogFile], options: LogOptions, progress: Callable[[float], None]) -> Overview:
    first = _survey(files[0], options)
    overview = Overview(first, [], np.empty(0), [], [], Counter())
    signals: dict[tuple[str, int], Signal] = {}
    kept: list[int] = []
    for number, file in enumerate(files):
        log = _survey(file, options) if number else first
        stride = 1 + log.values.size * len(files) // KEPT_CELLS
        kept.append(len(log.values[::stride]))
        order = np.lexsort((log.times, log.stacks))
        namesakes = Counter[str]()
        for column, values in zip(log.columns, log.values.T, strict=True):
            name = key(column.name)
            namesakes[name] += 1
            signal = signals.setdefault((name, namesakes[name]), Signal(column))
            signal.parts[number] = values[::stride].copy()
            if reason := _doubt(column, values[order], log.stacks[order]):
                signal.doubts[reason] += 1
        overview.periods_s += [log.period_s] if log.period_s else []
        overview.lengths += np.unique(log.stacks, return_counts=True)[1].tolist()
        overview.labels.update([] if log.labels is None else log.labels[log.labels != ""].tolist())
        overview.some_unlabelled |= log.labels is None
        progress((number + 1) / len(files))
    for signal in signals.values():
        if 2 * len(signal.parts) < len(files):
            signal.doubts["most logs lack it"] += len(files)
    overview.signals = list(signals.values())
    columns = [
        np.concatenate([signal.parts.get(n, np.full(rows, np.nan)) for n, rows in enumerate(kept)])
        for signal in overview.signals
    ]
    overview.values = np.column_stack(columns)
    return overview


def _survey(file: LogFile, options: LogOptions) -> Survey:
    """A column such as "condition" holds the labels if it calls some rows healthy."""
    log = survey(file.path, options)
    for title in log.text_columns if log.labels is None and not options.label_column else ():
        if re.fullmatch(STATE_NAME, key(title)):
            labelled = survey(file.path, replace(options, label_column=title))
            if labelled.labels is not None and np.isin(HEALTHY_WORDS, labelled.labels).any():
                return labelled
    return log


def _doubt(column: Column, values: Floats, stacks: Texts) -> str | None:
    """Why a column, in order of stack and time, is no sensor."""
    seen = ~np.isnan(values)
    values, stacks = values[seen], stacks[seen]
    whole = bool((values == values.round()).all())
    if _VERDICT.search(column.name) and not column.unit and whole and len(np.unique(values)) <= 32:
        return "it looks like a label"
    steps = np.diff(values)[stacks[1:] == stacks[:-1]]
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    named = _TALLY.search(column.name) and (rises or (whole and not column.unit))
    only_rises = not falls and (rises >= 100 or named or unit_name(column.unit) in _TALLY_UNITS)
    ticks = len(steps) >= 20 and (steps == 1).mean() > 0.85  # even if it wraps around
    if only_rises or ticks:
        return "it looks like a counter"
    return None
