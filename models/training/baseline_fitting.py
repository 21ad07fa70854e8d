"""Fitting the healthy baseline: what each sensor should read, and how far it may stray."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..profile import Profile, Sensor
from ..recording import Recording
from ..views.baseline import BLOCK, Baseline, Parameters
from ..views.load_history import KNOTS, TERMS, UNREST_TERMS, LoadHistory
from .baseline_regression import regress
from .baseline_samples import MIN_WINDOWS, Samples, sample_healthy
from .baseline_tolerance import digit_flip, fit_tolerance, least_tolerance

STEADY = 0.02  # a load that moves by less than this share of itself teaches nothing about its effects
LOAD_MARGIN = 0.05  # share of the trained range by which a load may leave it
OFFSET_LIMIT = 3.5  # deviations between the stacks in training


class _SensorFit(NamedTuple):
    """One sensor's column of `Parameters`. The defaults never flag."""

    level: float = np.nan
    slopes: Floats = np.zeros(TERMS)
    tolerance_squared: float = 1
    widening: Floats = np.zeros(UNREST_TERMS)
    doubt_squared: float = 0
    offset_limit: float = 0
    drift_step: float = 0
    drift_limit: float = 0


def fit_baseline(recordings: Iterable[Recording], profile: Profile) -> Baseline:
    """Learn from the running rows that are unlabelled or labelled healthy, in one pass over any amount."""
    samples, rows = sample_healthy(recordings, profile)
    samples = samples.where(_explained_by_load(samples))
    lags = samples.lags[:, :, -1]
    low, high = float(lags[:, 0].min()), float(lags[:, 0].max())
    steady = STEADY * max(abs(low), abs(high))
    margin = max(LOAD_MARGIN * (high - low), steady) or 1e-6
    lag_range = np.array([np.minimum(lags.min(0), low) - margin, np.maximum(lags.max(0), high) + margin])
    knots = np.linspace(low, high, KNOTS, endpoint=False, dtype=np.float32)
    knots[0] = lag_range[0].min()  # below every known load, so its term is a straight line
    history = LoadHistory(samples.lags, samples.stopped, None)
    terms = history.terms(knots) * (high - low > steady)
    unrest = history.unrest(*lag_range[:, 0]).astype(float)
    fits = [
        _SensorFit(float(knots[0]), np.eye(TERMS)[0])
        if sensor.name == profile.load
        else _fit_sensor(sensor, samples.tails[:, :, column], samples, terms, unrest, rows)
        for column, sensor in enumerate(profile.sensors)
    ]
    columns = (np.array(field).T for field in zip(*fits, strict=True))
    return Baseline(Parameters(np.array([low, high]), lag_range, knots, *columns), profile)


def _explained_by_load(samples: Samples) -> Bools:
    """(N,) True in the commonest healthy state, and in others that come with a moving load.

    Any other, such as a cycling pump, looks like a fault from here; learning it would hide that fault.
    """
    lags = samples.lags[:, :, -1]
    moving = np.ptp(lags[:, :4], axis=1) > LOAD_MARGIN * np.ptp(lags[:, 0])
    counts = np.bincount(samples.states)
    explained = np.bincount(samples.states, moving) > counts / 2
    explained[counts.argmax()] = True
    return explained[samples.states]


def _fit_sensor(
    sensor: Sensor, tails: Floats, samples: Samples, terms: Floats, unrest: Floats, rows: int
) -> _SensorFit:
    """From its (N, tail) readings, and their (N, TERMS, tail) load terms and (N, Q) unrest."""
    seen = ~np.isnan(tails[:, -1])
    if seen.sum() < MIN_WINDOWS // 2:
        return _SensorFit()
    tails, unrest = tails[seen].astype(float), unrest[seen]
    counts = np.unique(samples.stacks[seen], return_counts=True)[1]
    size = float(np.ptp(terms[:, 0, -1])) or 1
    level, slopes, residuals, offsets = 0.0, np.zeros(0), np.zeros(0), np.zeros(len(counts))
    for _ in range(min(len(counts), 2)):  # the stacks' offsets hide small effects from the first round
        level, slopes = regress(terms[seen, :, -1] / size, tails[:, -1] - np.repeat(offsets, counts))
        slopes /= size
        residuals = np.nanmean(tails - (slopes.astype(np.float32) @ terms)[seen], axis=1) - level
        if len(counts) > 1:
            offsets = np.array([np.median(part) for part in np.split(residuals, counts.cumsum()[:-1])])
    if not slopes.any():
        unrest[:, 1:] = 0  # only a start unsettles a sensor that ignores the load
    residuals -= np.repeat(offsets, counts)
    floor = least_tolerance(sensor, tails, residuals, len(counts))
    if slopes.any():  # the prediction is no surer than the load that it is made from
        loads = terms[seen, 0]
        floor = max(floor, digit_flip(loads) * abs(np.polyfit(loads[:, -1], tails[:, -1], 1)[0]))
    blocks = samples.stacks[seen] * rows + samples.numbers[seen] // BLOCK
    own = fit_tolerance(residuals, blocks, unrest, sensor.tolerance or floor, rows)
    offset_limit = OFFSET_LIMIT * np.sqrt((offsets**2).sum() / max(len(counts) - 1, 1))
    doubt_squared = offset_limit**2 + own.wander**2
    return _SensorFit(
        level,
        slopes,
        own.at_rest**2,
        own.widening,
        doubt_squared,
        offset_limit,
        own.drift_step,
        own.drift_limit,
    )
