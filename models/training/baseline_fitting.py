"""Fitting the healthy baseline: what each sensor should read, and how far it may stray."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Floats, Ints
from ..profile import Profile
from ..recording import Recording
from ..views.baseline import BLOCK, KNOTS, Baseline, Parameters
from ..views.load_history import LAGS, UNREST_TERMS, LoadHistory
from .baseline_regression import regress
from .baseline_samples import sample_healthy

DEVIATIONS = 4.0  # a tolerance, in deviations of the averaged residual
ACCURACY = 0.02  # no tolerance is under this share of the reading
MAX_WIDENING = 3.0  # for a sensor whose range training has hardly seen
STEADY = 0.02  # a load that moves by less than this share teaches nothing about it
LOAD_MARGIN = 0.05
DRIFT_LIMIT = 0.5  # tolerances


def fit_baseline(recordings: Iterable[Recording], profile: Profile) -> Baseline:
    """Learn from the running rows that are unlabelled or labelled healthy, in one pass."""
    samples, rows = sample_healthy(recordings, profile)
    history = LoadHistory(samples.lags, samples.stopped, None)
    loads = samples.lags[:, 0, -1]
    low, high = float(loads.min()), float(loads.max())
    size = max(abs(low), abs(high))
    margin = max(LOAD_MARGIN * (high - low), STEADY * size) or 1e-6
    lags = samples.lags[:, :, -1]
    lag_range = np.array([np.minimum(lags.min(0), low) - margin, np.maximum(lags.max(0), high) + margin])
    knots = np.linspace(low, high, KNOTS, endpoint=False)
    knots[0] = lag_range[0].min()
    terms = history.terms(knots.astype(np.float32))
    if high - low <= STEADY * size:
        terms[:] = 0
    unrest = history.unrest(*lag_range[:, 0]).astype(float)

    count = len(profile.sensors)
    level, slopes = np.full(count, np.nan), np.zeros((KNOTS * LAGS, count))
    tolerance_squared, widening = np.ones(count), np.zeros((UNREST_TERMS, count))
    offset_limit, drift_step, drift_limit = np.zeros((3, count))
    span = high - low + margin
    for s, name in enumerate(profile.sensor_names):
        tails = samples.tails[:, :, s].astype(float)
        seen = ~np.isnan(tails[:, -1])
        if name == profile.load:
            level[s], slopes[0, s] = knots[0], 1
        if name == profile.load or seen.sum() < 20:
            continue
        tails, own_terms, stacks = tails[seen], terms[seen], samples.stacks[seen]
        offsets = np.zeros(len(tails))
        for _ in range(2 if stacks.any() else 1):
            level[s], fit = regress(own_terms[:, :, -1] / span, tails[:, -1] - offsets)
            slopes[:, s] = fit / span
            residual = np.nanmean(tails - slopes[:, s].astype(np.float32) @ own_terms, axis=1) - level[s]
            offsets, spread = _stack_offsets(residual, stacks)
        residual -= offsets
        variances = _variances(residual, unrest[seen])
        z = residual / np.sqrt(variances[0] + unrest[seen] @ variances[1:])
        independent = _independent_samples(z)
        usual = max(DEVIATIONS, 1.2 * np.quantile(np.abs(z), 0.999))
        reach = max(usual, _student(independent))
        floor = max(ACCURACY * np.median(np.abs(tails[:, -1])), _resolution(tails), 1e-9)
        tolerance_squared[s] = max(reach**2 * variances[0], floor**2)
        widening[:, s] = reach**2 * variances[1:]
        offset_limit[s] = DEVIATIONS * spread
        narrow = max(usual * np.sqrt(variances[0]), floor)
        drift_limit[s] = DRIFT_LIMIT * narrow
        drift_step[s] = 0.05 * narrow
    load_range = np.array([low, high])
    return Baseline(
        Parameters(
            load_range,
            lag_range,
            knots,
            level,
            slopes,
            tolerance_squared,
            widening,
            offset_limit,
            drift_step,
            drift_limit,
        ),
        profile,
    )


def _stack_offsets(residual: Floats, stacks: Ints) -> tuple[Floats, float]:
    parts = np.split(residual, np.flatnonzero(np.diff(stacks)) + 1)
    if len(parts) == 1:
        return np.zeros(len(residual)), 0.0
    offsets = np.array([np.median(part) for part in parts])
    return np.repeat(offsets, [len(part) for part in parts]), float(
        np.sqrt((offsets**2).sum() / (len(parts) - 1))
    )


def _variances(residual: Floats, unrest: Floats) -> Floats:
    causes = np.column_stack([np.ones(len(residual)), unrest * (unrest.std(axis=0) > 1e-2)])
    squares = residual**2 + 1e-24
    variances = squares.mean() * np.append(1, 0.1 * causes[:, 1:].any(axis=0))
    for _ in range(30):
        precision = 1 / (causes @ variances)
        variances *= (squares * precision**2) @ causes / (precision @ causes + 1e-30)
    return variances


def _independent_samples(series: Floats) -> float:
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    covariance = np.fft.irfft(spectrum)[: len(series)]
    positive = covariance[: np.argmax(covariance <= 0)]
    return len(series) / (2 * positive.sum() / positive[0] - 1) if len(positive) else len(series)


def _student(samples: float) -> float:
    freedom = max(samples, 2)
    quantile = np.sqrt(freedom * np.expm1(DEVIATIONS**2 * (freedom - 1.5) / (freedom - 1) ** 2))
    return min(quantile, MAX_WIDENING * DEVIATIONS)


def _resolution(tails: Floats) -> float:
    steps = np.abs(np.diff(tails, axis=1))
    return float(steps[steps > 0].min()) if (steps > 0).any() else 0.0
