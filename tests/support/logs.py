"""A small plant and its clean log, which the tests of the reader write again in other forms."""

import numpy as np
import pandas as pd

from pemwatch.models.profile import Profile, Sensor, State
from pemwatch.replay.logs import LogOptions, read_whole

PLANT = Profile(
    "rig",
    (
        Sensor("current", "A", ("I",)),
        Sensor("air_pressure", "mbar", valid=(0, 5000)),
        Sensor("outlet_temperature", "°C"),
        Sensor("air_flow", "SLPM"),
    ),
    states=(State("normal"), State("hydrogen_leak", fault=True)),
)
ROWS = 40
START = pd.Timestamp("2027-03-14 23:59:40")
START_MS = START.value // 10**6
TIMES = START_MS + 1000 * np.arange(ROWS)
VALUES = np.round(np.random.default_rng(0).normal([0, 1250, 75, 1700], [3, 20, 1, 30], (ROWS, 4)), 2)


def table():
    frame = pd.DataFrame(VALUES, columns=PLANT.sensor_names)
    frame.insert(0, "time", pd.to_datetime(TIMES, unit="ms"))
    return frame


def csv(frame=None, **options):
    return (table() if frame is None else frame).to_csv(index=False, **options)


def save(folder, content, name="log.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, profile=PLANT, **options):
    (recording,) = read_whole(path, profile, LogOptions(**options))
    return recording


def assert_clean(recording, times=TIMES):
    np.testing.assert_array_equal(recording.values, VALUES)
    np.testing.assert_array_equal(recording.times, times)
    np.testing.assert_array_equal(recording.rows, np.arange(ROWS))
