"""Matching a log's columns to a profile's sensors."""

import re
from dataclasses import dataclass

import numpy as np

from ...models.arrays import Floats
from ...models.errors import PemwatchError
from ...models.profile import Profile, Sensor
from .cells import key
from .header import Column
from .log import Log, listed
from .units import conversion, unit_name

MOST_MISSING = 1 / 3  # of the sensors; with more, the log is taken to be from another plant


@dataclass(frozen=True)
class SensorColumns:
    columns: list[int]  # of the log
    sensors: list[int]  # each one's place in the profile
    conversions: dict[int, tuple[float, float]]  # by sensor: factor and offset
    count: int

    def arrange(self, values: Floats) -> Floats:
        """(n, columns) in the log's units to (n, sensors) in the profile's."""
        arranged = np.full((len(values), self.count), np.nan)
        arranged[:, self.sensors] = values
        for sensor, (factor, offset) in self.conversions.items():
            arranged[:, sensor] = np.round(arranged[:, sensor] * factor + offset, 10)  # 348.15 K is 75 °C
        return arranged


def match_sensors(log: Log, profile: Profile) -> SensorColumns:
    options = log.options
    for name in (*options.columns, *options.units):
        if name not in profile.sensor_names:
            raise PemwatchError(
                f"{name!r} is no sensor of {profile.name}: use {listed(profile.sensor_names)}"
            )
    by_name = log.has_header and not options.by_position
    found = _by_name(log, profile) if by_name else _by_position(log, profile)

    missing = [name for name in profile.sensor_names if name not in found]
    if len(missing) > MOST_MISSING * len(profile.sensors):
        raise PemwatchError(
            f"it lacks {len(missing)} of the {len(profile.sensors)} sensors of {profile.name} "
            f"({listed(missing)}): for another plant, pass its --model or --profile, or start with "
            "`pemwatch init`; for other names, pass --column SENSOR=COLUMN"
        )
    if missing:
        options.remark(f"it has no column for {listed(missing)}")

    conversions: dict[int, tuple[float, float]] = {}
    converted: dict[str, list[str]] = {}
    for at, sensor in enumerate(profile.sensors):
        if sensor.name not in found:
            continue
        unit = options.units.get(sensor.name, _unit(log.columns[found[sensor.name]], sensor))
        if (how := conversion(unit, sensor.unit)) is None:
            raise PemwatchError(
                f"{sensor.name} is in {unit!r}, which cannot be converted to {sensor.unit}: "
                f"if that is not its unit, pass --unit {sensor.name}=UNIT"
            )
        if how != (1, 0):
            conversions[at] = how
            converted.setdefault(f"from {unit} to {sensor.unit}", []).append(sensor.name)
    for change, names in converted.items():
        options.remark(f"converted {listed(names)} {change}")
    sensors = [profile.sensor_names.index(name) for name in found]
    return SensorColumns(list(found.values()), sensors, conversions, len(profile.sensors))


def _unit(column: Column, sensor: Sensor) -> str:
    if column.name != column.title and key(column.title) == key(sensor.name):
        return ""  # in "Pressure (inlet)", matched to pressure_inlet, the brackets hold no unit
    name, letter = _less_letter(column)
    return letter if letter and key(name) in map(key, (sensor.name, *sensor.aliases)) else column.unit


def _less_letter(column: Column) -> tuple[str, str]:
    """The last letter of "current_a" is a unit only if there is a sensor called "current"."""
    found = None if column.unit else re.fullmatch(r"(.+)[_ ]([acfkvF])", column.title)
    return (found[1], found[2]) if found else ("", "")


def _by_position(log: Log, profile: Profile) -> dict[str, int]:
    columns = log.free
    if len(columns) != len(profile.sensors):
        columns = [i for i in columns if log.holds_numbers(i)]
    if len(columns) != len(profile.sensors):
        raise PemwatchError(
            f"it has {len(columns)} columns of numbers, but {profile.name} has {len(profile.sensors)} "
            "sensors: add a header, or pass --time-column, --stack-column or --label-column with a number"
        )
    return dict(zip(profile.sensor_names, columns, strict=True))


def _by_name(log: Log, profile: Profile) -> dict[str, int]:
    found = {sensor: log.find(column) for sensor, column in log.options.columns.items()}
    by_key: dict[str, set[int]] = {}
    for i in log.free:
        for name in (log.columns[i].title, log.columns[i].name, _less_letter(log.columns[i])[0]):
            by_key.setdefault(key(name), set()).add(i)
    by_key.pop("", None)
    pairs = {
        (sensor.name, i): _likeness(log.columns[i], sensor)
        for sensor in profile.sensors
        for name in (sensor.name, *sensor.aliases)
        for i in by_key.get(key(name), ())
    }
    for (sensor, i), likeness in sorted(pairs.items(), key=lambda pair: pair[1], reverse=True):
        taken = set(found.values())
        if sensor in found or i in taken:
            continue
        for rival in set(log.free) - taken - {i}:
            if pairs.get((sensor, rival)) == likeness and not log.sample[i].equals(log.sample[rival]):
                first, second = sorted([i + 1, rival + 1])
                raise PemwatchError(
                    f"columns {first} and {second} could both be {sensor}: pass --column {sensor}={first} "
                    f"or --column {sensor}={second}"
                )
        found[sensor] = i
    return found


def _likeness(column: Column, sensor: Sensor) -> tuple[bool, ...]:
    return (
        key(sensor.name) in (key(column.title), key(column.name)),
        column.title in (sensor.name, *sensor.aliases),
        column.name in (sensor.name, *sensor.aliases),
        unit_name(column.unit) == unit_name(sensor.unit),
    )
