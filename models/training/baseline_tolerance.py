"""How far one sensor may stray from its regression before it is flagged."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats

DEVIATIONS = 4.0  # a tolerance, in deviations of the averaged residual, if training has seen them well
ACCURACY = 0.02  # share of the reading that one stack's logs cannot vouch for; four times less in a fleet
HORIZON = 20_000  # samples for which a wandering sensor should stay within its tolerance


class Tolerance(NamedTuple):
    at_rest: float
    widening: Floats  # (Q,) what each kind of unrest adds to its square
    narrow: float  # what it would be, had the sensor not wandered


def fit_tolerance(residuals: Floats, unrest: Floats, floor: float, rows: int) -> Tolerance:
    """From (N,) averaged residuals in time order and their (N, Q) unrest, sampled from so many rows."""
    variances = _variances(residuals, unrest)
    standard = residuals / np.sqrt(variances[0] + unrest @ variances[1:])
    # What healthy running does now and then, such as a purge, is not an anomaly.
    usual = max(DEVIATIONS, 1.2 * float(np.quantile(np.abs(standard), 0.999)))
    # A sensor that wanders has not shown its range; at worst it is a random walk.
    wandering = min(_student(freedom(standard)), DEVIATIONS * np.sqrt(1 + HORIZON / rows))
    reach, deviation = max(usual, wandering), np.sqrt(variances[0])
    return Tolerance(max(reach * deviation, floor), reach**2 * variances[1:], max(usual * deviation, floor))


def least_tolerance(tails: Floats, stacks: int) -> float:
    """The floor for a sensor with these (N, tail) readings: its accuracy, and a flip of its last digit."""
    reading = float(np.median(np.abs(tails[:, -1])))
    return max(ACCURACY * reading / min(np.sqrt(stacks), 4), digit_flip(tails), 1e-9)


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
