"""How far one sensor may stray from its regression before it is flagged."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...profile import Sensor

DEVIATIONS = 4.0  # a tolerance, in deviations of the averaged residual, if training has seen them well
ACCURACY = 0.02  # share of the reading that one stack's logs cannot vouch for; four times less in a fleet
ROOM_K = 300  # a share of a temperature means something only on the absolute scale
HORIZON = 20_000  # samples for which a wandering sensor should stay within its range
WELL_SEEN = 30  # independent looks at a sensor; with fewer, it wanders
DRIFT_LIMIT, DRIFT_STEP = 0.5, 0.05  # tolerances in all and in a block, unless training showed more


class Tolerance(NamedTuple):
    at_rest: float  # for a change from where the sensor has lately stood
    widening: Floats  # (Q,) what each kind of unrest adds to its square
    wander: float  # how much further it may stand from where it stood in training
    drift_step: float
    drift_limit: float


def fit_tolerance(residuals: Floats, blocks: Ints, unrest: Floats, floor: float, rows: int) -> Tolerance:
    """From (N,) averaged residuals in time order, their blocks and (N, Q) unrest, out of so many rows."""
    _, block, counts = np.unique(blocks, return_inverse=True, return_counts=True)
    means = np.bincount(block, residuals) / counts
    before = np.append(means[[0, 0]], means)
    lately = (before[:-2] + before[1:-1])[block] / 2
    wide, wide_widening = _reach(residuals, unrest, rows)
    near, widening = _reach(residuals - lately, unrest, rows)
    if near > wide:
        near, widening = wide, wide_widening
    near = max(near, floor)
    wander = max(wide - near, 0)
    pace = 2 * np.median(np.abs(np.diff(means))) if len(means) > 1 else 0
    return Tolerance(near, widening, wander, max(DRIFT_STEP * near, pace), max(DRIFT_LIMIT * near, wander))


def _reach(residuals: Floats, unrest: Floats, rows: int) -> tuple[float, Floats]:
    """How far healthy residuals go at rest, and what each kind of unrest adds to the square of that."""
    variances = _variances(residuals, unrest)
    standard = residuals / np.sqrt(variances[0] + unrest @ variances[1:])
    # What healthy running does now and then, such as a purge, is not an anomaly.
    usual = max(DEVIATIONS, 1.2 * float(np.quantile(np.abs(standard), 0.999)))
    # A sensor that wanders has not shown its range; at worst it is a random walk.
    brevity = np.sqrt(1 + HORIZON / rows)
    deviations = max(usual, min(_student(freedom(standard)), DEVIATIONS * brevity))
    # Nor has a short log shown the worst of the load's moves.
    return deviations * np.sqrt(variances[0]), deviations**2 * brevity * variances[1:]


def least_tolerance(sensor: Sensor, tails: Floats, residuals: Floats, stacks: int) -> float:
    """The floor for a sensor with these (N, tail) readings: its accuracy, and a flip of its last digit."""
    reading, flip = float(np.median(np.abs(tails[:, -1]))), digit_flip(tails)
    # A temperature that no controller holds follows the weather, which one log has hardly seen.
    if _is_temperature(sensor) and np.ptp(residuals) > flip and freedom(residuals) < WELL_SEEN:
        reading = ROOM_K
    return max(ACCURACY * reading / min(np.sqrt(stacks), 4), flip, 1e-9)


def _is_temperature(sensor: Sensor) -> bool:
    if sensor.unit:
        return sensor.unit.lower().removeprefix("deg").strip("°º_ ") in ("c", "k", "f")
    return "temp" in sensor.name or "thermo" in sensor.name


def digit_flip(tails: Floats) -> float:
    """What covers a change by one step of a quantised sensor with these (N, tail) readings."""
    steps = np.abs(np.diff(tails, axis=1))
    moves = steps > 0
    if not moves.any():  # the last digit is the only clue, and a poor one in a round number
        reading = np.float32(abs(tails[0, -1]))
        decimals = len(np.format_float_positional(reading).partition(".")[2])
        return min(1.5 * 10.0**-decimals, float(reading) / 10)
    held = 1 - moves.any(axis=1).mean()  # noise that flips the digit often lets an average see below it
    return 1.5 * float(steps[moves].min() * held)


def _variances(residuals: Floats, unrest: Floats) -> Floats:
    """(1 + Q,) the variance at rest and per unit of unrest: maximum likelihood by multiplicative updates."""
    causes = np.column_stack([np.ones(len(residuals)), unrest])
    squares = residuals**2 + 1e-24
    variances = squares.mean() * np.append(1, unrest.any(axis=0))
    for _ in range(30):
        precision = 1 / (causes @ variances)
        variances *= (squares * precision**2) @ causes / (precision @ causes + 1e-30)
    return variances


def freedom(series: Floats) -> float:
    """The degrees of freedom of a correlated series' variance: its length over its squared correlations."""
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    covariance = np.fft.irfft(spectrum)[: len(series)]
    positive = covariance[: np.argmax(covariance <= 0)]
    return len(series) / (2 * ((positive / positive[0]) ** 2).sum() - 1) if len(positive) else len(series)


def _student(degrees: float) -> float:
    """Student's t quantile that is as rare as DEVIATIONS, in closed form."""
    degrees = max(degrees, 2)
    return np.sqrt(degrees * np.expm1(DEVIATIONS**2 * (degrees - 1.5) / (degrees - 1) ** 2))
