"""Why an incident opened: the sensors behind it, and a sentence for the operator."""

import numpy as np

from ..arrays import Floats
from ..bundle import Bundle
from ..profile import Sensor
from .answers import LEADING, Answers


def explain(
    bundle: Bundle, answers: Answers, row: int, window: Floats, fault: str | None
) -> tuple[list[str], str]:
    """The leading sensors' names and the evidence, for a fault or (None) an anomaly."""
    profile = bundle.profile
    sensors = answers.departing(row)
    if answers.baseline and not fault:
        sensors = _varied(answers.baseline.departures[row], profile.sensor_names) or sensors
    sources: list[str] = []
    if fault:
        state = profile.state_names.index(fault)
        if bundle.wfa and answers.wfa and answers.full[row]:
            sources.append(f"network {answers.wfa.probabilities[row, state]:.0%}")
            sensors = _driving(bundle.wfa.drivers(window, state), sensors)
        if answers.rules:
            sources.append(f"rules {answers.rules.beliefs[row, state]:.0%}")
    expected = answers.baseline.expected[row] if answers.baseline else np.full(len(profile.sensors), np.nan)
    facts = "; ".join(_fact(profile.sensors[i], answers.values[row, i], expected[i]) for i in sensors)
    finding = f"Signs of {words(fault)} ({', '.join(sources)})" if fault else "Unlike healthy running"
    return [profile.sensor_names[i] for i in sensors], f"{finding}: {facts}." if facts else f"{finding}."


def words(name: str) -> str:
    return name.replace("_", " ")


def _varied(departures: Floats, names: list[str]) -> list[int]:
    """The flagged sensors, furthest first, but twins (flow_1, flow_2) only once the other kinds are named."""
    furthest: list[int] = np.argsort(-np.abs(departures), kind="stable").tolist()
    flagged = [i for i in furthest if abs(departures[i]) >= 1]
    firsts = {names[i].rstrip("0123456789"): i for i in reversed(flagged)}.values()
    return sorted(flagged, key=lambda i: i not in firsts)[:LEADING]


def _driving(drive: Floats, departing: list[int]) -> list[int]:
    """What an operator can see departing comes first, in the network's order; then what else drove it."""
    strong = np.flatnonzero(drive > max(drive.max() / 4, 0)).tolist()
    return sorted({*departing, *strong}, key=lambda i: (i not in departing, -drive[i], i))[:LEADING]


def _fact(sensor: Sensor, value: float, expected: float) -> str:
    if np.isnan(value):
        return f"{words(sensor.name)} has no valid value"
    reads = f"{words(sensor.name)} reads {_number(value)} {sensor.unit}".rstrip()
    return reads if np.isnan(expected) else f"{reads} where {_number(expected)} is expected"


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
