"""Loughborough University's 61 records of a 100 kW system, labelled as in the WFA paper (section 2.2.1)."""

import itertools
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..models.arrays import Bools, Floats
from ..models.errors import PemwatchError
from ..models.profile import Profile
from ..models.recording import Recording
from .archives import wanted_files
from .logs import LogOptions, read_whole

FIGSHARE_ITEM = 4009959
PLANT = "ec100"
CREDIT = (
    'Loughborough University, "Data for fault diagnosis of practical polymer electrolyte membrane (PEM) '
    'fuel cell system with data-driven approaches"'
)
# The paper's Tables 1 and 2: of each kind's two clusters, the one further from normal comes first.
CLUSTERS = {"faulty": ("hydrogen_leak", "membrane_drying"), "unknown": ("load_transient", "pump_transient")}
PAPER_COUNTS = {
    "normal": 25,
    "hydrogen_leak": 10,
    "membrane_drying": 1,
    "load_transient": 7,
    "pump_transient": 18,
}
WATER_SENSORS = [f"primary_water_inlet_{what}_{stack}" for what in ("pressure", "flow") for stack in (2, 1)]

_RECORD = re.compile(r"(normal|unknown|faulty)[ _]*state[ _]*(\d{1,4})(\.xlsx?|\.csv)", re.I)


def read_records(source: Path, progress: Callable[[float], None] = lambda _: None) -> list[Recording]:
    """The labelled records in a folder or an archive, with stacks named as "faulty_state_1" is."""
    profile = Profile.read(PLANT)
    options = LogOptions(stack_column="none", units={sensor.name: sensor.unit for sensor in profile.sensors})
    records: dict[tuple[str, int], Recording] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in wanted_files(source, _RECORD.fullmatch):
            kind, number, suffix = re.split(_RECORD, name.lower())[1:4]
            path = Path(scratch, f"{kind}_state_{int(number)}{suffix}")
            path.write_bytes(data)
            try:
                (record,) = read_whole(path, profile, options)
            except PemwatchError:  # The sheets' column names are not published; their order is.
                (record,) = read_whole(path, profile, replace(options, by_position=True))
            records[kind, int(number)] = replace(record, stack=path.stem)
            progress(len(records) / sum(PAPER_COUNTS.values()))
    if not records:
        raise PemwatchError(
            f"{source} holds no records named as 'normal state 1.xls' is: pass --archive with the set's "
            "zip or tar archive, or unpack it and pass the folder"
        )
    return label_records([records[key] for key in sorted(records)], profile)


def label_records(records: Sequence[Recording], profile: Profile) -> list[Recording]:
    """Split the faulty and the unknown records in two each, by the MAPE of the four water inlet sensors.

    A stack's name starts with its record's kind. The only record of a kind has no cluster, and gets "".
    """
    kinds = [record.stack.partition("_")[0] for record in records]
    states = ["normal" if kind == "normal" else "" for kind in kinds]
    normal = [
        r.values[profile.is_running(r.values)] for r, state in zip(records, states, strict=True) if state
    ]
    if not normal:
        raise PemwatchError("there are no normal records to compare the others with: give the whole set")
    water = [profile.sensor_names.index(name) for name in WATER_SENSORS]
    steady = np.nanmean(np.concatenate(normal)[:, water], axis=0)
    for kind, (far, near) in CLUSTERS.items():
        members = [i for i, other in enumerate(kinds) if other == kind]
        if len(members) > 1:
            errors = np.array([mape(records[i].values[:, water], steady) for i in members])
            first = two_clusters(errors)
            further = first if errors[first].mean() > errors[~first].mean() else ~first
            for i, is_far in zip(members, further, strict=True):
                states[i] = far if is_far else near
    return [replace(r, labels=np.full(len(r), state)) for r, state in zip(records, states, strict=True)]


def mape(values: Floats, steady: Floats) -> Floats:
    """Eq. 1: (n, sensors) and the (sensors,) normal means to (sensors,), averaged over the record's rows."""
    return np.nanmean(np.abs((steady - values) / steady), axis=0)


def two_clusters(points: Floats) -> Bools:
    """(n, features) to (n,): which points share the first one's cluster. Ward's linkage is assumed."""

    def added_variance(pair: tuple[list[int], list[int]]) -> float:
        a, b = points[pair[0]], points[pair[1]]
        return len(a) * len(b) / (len(a) + len(b)) * float(np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2))

    clusters = [[i] for i in range(len(points))]
    while len(clusters) > 2:
        kept, merged = min(itertools.combinations(clusters, 2), key=added_variance)
        clusters.remove(merged)
        kept += merged
    return np.isin(np.arange(len(points)), clusters[0])
