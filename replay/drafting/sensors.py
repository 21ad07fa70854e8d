"""Guessing a plant's sensors, their valid ranges and its load."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...models.arrays import Floats
from ...models.profile import Running, Sensor
from ..logs import Column
from ..logs.cells import key
from ..logs.units import unit_name

TEMPERATURES = {"degC": (-100.0, 800.0), "degF": (-148.0, 1472.0), "K": (173.0, 1073.0)}
BOUNDED_UNITS = ("V", "A", "kW", "percent", "bar", "barg", "mbar", "kPa", "SLPM", "l/min")
ERROR_CODES = (
    -99999,
    -32768,
    -9999,
    -999.9,
    -999,
    9999,
    32767,
    65535,
    99999,
)  # what loggers write for "none"
FOLLOWS, DRIVES = 0.7, 0.9  # correlations with a load that its name suggests, and with one that it does not

_AUXILIARY = re.compile(r"pump|fan|blow|compr|aux|batt|heat|leak|set|ref|req|max|min|lim")


def name_sensors(columns: Sequence[Column], values: Floats, units: Mapping[str, str]) -> list[Sensor]:
    """A sensor for each column of the (n, columns) values."""
    namesakes = Counter(key(column.name) for column in columns)
    sensors: dict[str, Sensor] = {}
    for number, column in enumerate(columns, 1):
        # In "Pressure (inlet)" beside "Pressure (outlet)", the brackets hold no unit.
        alone = namesakes[key(column.name)] == 1
        written, unit = (column.name, column.unit) if alone else (column.title, "")
        name = _identifier(written) or f"sensor_{number}"
        while name in sensors or (key(name) != key(written) and key(name) in namesakes):
            name = f"{name[:56]}_{number}"
        unit = units.get(name, unit)
        aliases = (written,) if written and key(written) != key(name) else ()
        sensors[name] = Sensor(name, unit, aliases, _valid_range(unit, values[:, number - 1]))
    return list(sensors.values())


def guess_load(sensors: Sequence[Sensor], values: Floats) -> tuple[int | None, str]:
    """The column of the (n, sensors) values that the others follow, and why."""
    frame = pd.DataFrame(values[:: 1 + len(values) // 5000])
    low, high = frame.quantile(0.01).to_numpy(), frame.quantile(0.99).to_numpy()
    varies = high - low > 0.2 * np.maximum(np.abs(low), np.abs(high))
    correlations = np.nan_to_num(frame.corr().abs().to_numpy()) * (1 - np.eye(len(sensors)))
    ranks = [_load_rank(sensor) for sensor in sensors]
    for at in sorted(np.flatnonzero(ranks).tolist(), key=lambda at: -ranks[at]):
        if not varies[at] and high[at]:
            return (
                at,
                "Guessed from its name or unit. It is steady in these logs, so only that load is learnt.",
            )
        if correlations[at].max() > FOLLOWS:
            return at, "Guessed from its name or unit, and other sensors do follow it."
    followers = (correlations > DRIVES).sum(axis=1) * varies
    if followers.max() >= max(2, len(sensors) / 4):
        at = int((followers + correlations.mean(axis=1)).argmax())
        return at, f"A weak guess: no name suggests a load, but {followers[at]} sensors move with this one."
    return None, "No sensor looks like a load that the others follow, so each is held to one level."


def guess_running(load: Sensor, loads: Floats) -> Running | None:
    """Above a twentieth of the full load, or less if the plant idles there."""
    low, high = np.nanquantile(loads, [0.001, 0.99])
    if not _load_rank(load) or low < -high / 2 or high <= 0:
        return None
    above = high / 20 if low < high / 100 else min(high / 20, low / 2)
    return Running(load.name, float(f"{above:.2g}"))


def _load_rank(sensor: Sensor) -> int:
    """0 for a sensor that nothing suggests as the load."""
    name, unit = sensor.name, unit_name(sensor.unit)
    if unit in ("A", "kA") or (not unit and re.search(r"current|^i$|^i_?(stack|fc)$", name)):
        rank = 6
    elif unit in ("A/cm**2", "W", "kW") or re.search(r"current|power|(^|_)load($|_)", name):
        rank = 4
    else:
        return 0
    return rank + bool(re.search(r"stack|fc|load", name)) - 3 * bool(_AUXILIARY.search(name))


def _valid_range(unit: str, values: Floats) -> tuple[float, float] | None:
    """Only what no fault could reach, as a value outside is blamed on the sensor."""
    codes = np.isin(values, ERROR_CODES)
    real = values[~codes & ~np.isnan(values)]
    if not len(real):
        return None
    size = float(np.quantile(np.abs(real), 0.99))
    low, high = -np.inf, np.inf
    if (usual := TEMPERATURES.get(unit_name(unit))) and usual[0] + 50 < np.median(real) < usual[1] / 2:
        low, high = usual
    elif unit_name(unit) in BOUNDED_UNITS:
        low, high = -max(900, float(f"{10 * size:.1g}")), max(9000, float(f"{100 * size:.1g}"))
    for code in np.unique(values[codes]).tolist():
        if code < min(real.min() - size, 0):
            low = max(low, code + 1)
        elif code > 3 * size:
            high = min(high, code - 1)
    return (max(low, -1e15), min(high, 1e15)) if np.isfinite([low, high]).any() else None


def _identifier(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"[a-z0-9]+", plain))
    return (f"sensor_{name}" if name[:1].isdigit() else name)[:64]
