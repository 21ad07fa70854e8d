"""A profile as commented TOML, with each guess explained."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import msgspec
import tomlkit

from ...models.errors import PemwatchError
from ...models.profile import Profile, Sensor, Timing
from ..logs import LogOptions, find_files
from ..logs.log import listed
from .overview import Overview, look_over
from .sensors import guess_load, guess_running, name_sensors
from .states import StateSource, guess_states

WINDOW = 300
NEVER_FLAGGED = 1e15


@dataclass(frozen=True)
class Draft:
    profile: Profile
    notes: dict[str, str]  # what was guessed and why, by the profile's key

    def toml(self) -> str:
        document = tomlkit.document()
        settings: dict[str, Any] = msgspec.to_builtins(self.profile)
        settings |= {"period_s": self.profile.period_s, "window": self.profile.window}
        examples = {"load": '"current"', "running": '{ sensor = "current", above = 5 }'}
        _comment(
            document, "Drafted by `pemwatch init`. It works as it is; check the guesses, and edit freely."
        )
        document["name"] = self.profile.name
        for name, note in self.notes.items():
            document.add(tomlkit.nl())
            _comment(document, note)
            if name in settings:
                document[name] = _inline(settings[name])
            elif name in examples:
                _comment(document, f"{name} = {examples[name]}")
        timing = tomlkit.table()
        timing.comment("how many samples in a row it takes for something to count")
        timing.update(msgspec.structs.asdict(self.profile.timing))
        document["timing"] = timing
        return document.as_string()


def draft_profile(
    paths: Iterable[str | Path],
    name: str,
    options: LogOptions,
    *,
    window: int | None = None,
    states_from: StateSource | None = None,
    healthy: Sequence[str] = (),
    progress: Callable[[float], None] = lambda _: None,
) -> Draft:
    files = find_files(paths)
    overview = look_over(files, options, progress)
    sensors, columns, sensors_note = _sensors(overview, options)
    values = overview.values[:, columns]
    states, states_note = guess_states(files, overview, states_from, healthy)
    period_s, period_note = _period(overview)
    window_note = "Samples that are judged together."
    if window is None:
        short = len(states) > 1 and median(overview.lengths) < 2 * WINDOW
        window = max(4, int(median(overview.lengths)) // 20) if short else WINDOW
        window_note += " Shortened, so that these logs give enough windows to train on." * short
    load, load_note = guess_load(sensors, values)
    running = None if load is None else guess_running(sensors[load], values[:, load])
    settings = {
        "name": name,
        "sensors": sensors,
        "period_s": period_s,
        "window": window,
        "load": None if load is None else sensors[load].name,
        "running": running,
        "states": states,
        "timing": Timing(),
    }
    try:
        profile = msgspec.convert(msgspec.to_builtins(settings), Profile)
    except msgspec.ValidationError as error:
        raise PemwatchError(f"these logs do not fit in a profile: {error}") from error
    running_note = (
        f"Guessed: at {running.above:g} or less of the load the plant is off, and is not judged."
        if running
        else "Nothing tells when the plant is off, so it always counts as running."
    )
    notes = {"period_s": period_note, "window": window_note, "load": load_note, "running": running_note}
    return Draft(profile, notes | {"sensors": sensors_note, "states": states_note})


def _sensors(overview: Overview, options: LogOptions) -> tuple[list[Sensor], list[int], str]:
    """The sensors, their columns in the overview, and a note."""
    signals, first = overview.signals, overview.first
    headed = any(signal.column.title for signal in signals)
    columns = [at for at, signal in enumerate(signals) if not (headed and signal.no_sensor_because)]
    if not columns:
        raise PemwatchError("the logs share no column that looks like a sensor: give logs of one plant")
    sensors = name_sensors([signals[at].column for at in columns], overview.values[:, columns], options.units)
    if strangers := options.units.keys() - {sensor.name for sensor in sensors}:
        raise PemwatchError(f"--unit {min(strangers)} is not one of {listed([s.name for s in sensors])}")
    if not headed:  # columns go by position, so a counter has to stay
        sensors = [
            msgspec.structs.replace(sensor, tolerance=NEVER_FLAGGED) if signal.no_sensor_because else sensor
            for sensor, signal in zip(sensors, signals, strict=True)
        ]
    left_out = [
        f"{s.column.title} ({s.no_sensor_because})" for s in signals if headed and s.no_sensor_because
    ]
    left_out += [f"{title} (no numbers)" for title in first.text_columns]
    note = "Names and units are from the header." if headed else "With no header, they go by position."
    note += f" The stack is named in {first.stack_column}." if first.stack_column else ""
    note += f" Left out: {listed(left_out)}." if left_out else ""
    return sensors, columns, f"{note} A value outside `valid` is a sensor problem, not a fault of the plant."


def _period(overview: Overview) -> tuple[float, str]:
    if not overview.periods_s:
        return 1.0, "The logs have no times, so a second between rows is assumed; --period sets it."
    period_s, column = float(f"{median(overview.periods_s):.3g}"), overview.first.time_column
    return period_s, f"Seconds between samples: {f'the usual step of {column}' if column else 'as given'}."


def _comment(document: tomlkit.TOMLDocument, text: str) -> None:
    """Column titles may hold anything, and must stay inside the comment."""
    for line in textwrap.wrap("".join(c if c.isprintable() else " " for c in text), 100):
        document.add(tomlkit.comment(line))


def _inline(setting: Any) -> Any:
    """A table on one line, and a list of tables with a line each."""
    if isinstance(setting, dict):
        table = tomlkit.inline_table()
        table.update(setting)  # pyright: ignore[reportUnknownArgumentType]
        return table
    if isinstance(setting, list | tuple):
        rows = tomlkit.array()
        rows.extend(map(_inline, setting))  # pyright: ignore[reportUnknownArgumentType]
        return rows.multiline(True)
    return setting
