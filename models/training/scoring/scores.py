"""Scores of a classifier, and the one protocol that says which windows are scored."""

import msgspec
import numpy as np

from ...arrays import Bools, Floats, Ints
from ...profile import Profile
from ...recording import Recording

CALIBRATION_BINS = 10


class StateScore(msgspec.Struct):
    precision: float
    recall: float
    f1: float
    support: int


class CalibrationBin(msgspec.Struct):
    confidence: float
    accuracy: float
    count: int


class Scores(msgspec.Struct):
    """`macro_f1` is over the states that occur. `confusion` is [true][predicted, then no label]."""

    macro_f1: float
    accuracy: float
    calibration_error: float
    states: dict[str, StateScore]
    confusion: list[list[int]]
    calibration: list[CalibrationBin]


def true_states(recording: Recording, profile: Profile) -> Ints:
    """(n,) each row's index among the profile's states; -1 where it has no label or is switched off."""
    states = np.full(len(recording), -1)
    if recording.labels is not None:
        for index, name in enumerate(profile.state_names):
            states[recording.labels == name] = index
    return np.where(profile.is_running(recording.values), states, -1)


def settling_samples(profile: Profile) -> int:
    return profile.window // 10


def scored_rows(recording: Recording, profile: Profile) -> Bools:
    """(n,) the rows whose windows are scored. A window takes the label of its last row.

    That row is labelled and running, ends a full window, and is past the first tenth of a window since the
    label changed. A fault that has just begun cannot be told from its look-alike; how long that takes is
    scored apart, as the time from onset to alert.
    """
    states, rows = true_states(recording, profile), np.arange(len(recording))
    changed_at = np.maximum.accumulate(np.where(np.diff(states, prepend=states[:1]) != 0, rows, 0))
    return (states >= 0) & (rows >= profile.window - 1) & (rows - changed_at >= settling_samples(profile))


def confusion(truth: Ints, predicted: Ints, states: int) -> Ints:
    """(states, states + 1) counts. A prediction of -1, no label, goes in the last column."""
    cells = truth.astype(np.int64) * (states + 1) + predicted % (states + 1)
    return np.bincount(cells, minlength=states * (states + 1)).reshape(states, states + 1)


def score(truth: Ints, predicted: Ints, confidence: Floats, names: list[str]) -> Scores:
    """Score (n,) predicted states, each with its confidence."""
    counts = confusion(truth, predicted, len(names))
    hits, support, claimed = counts.diagonal(), counts.sum(1), counts.sum(0)[:-1]
    states = {
        name: StateScore(
            precision=float(hits[k] / max(claimed[k], 1)),
            recall=float(hits[k] / support[k]),
            f1=float(2 * hits[k] / (support[k] + claimed[k])),
            support=int(support[k]),
        )
        for k, name in enumerate(names)
        if support[k]
    }
    named = predicted >= 0
    bins = _calibration(confidence[named], (truth == predicted)[named])
    return Scores(
        macro_f1=sum(state.f1 for state in states.values()) / max(len(states), 1),
        accuracy=float(hits.sum() / max(len(truth), 1)),
        calibration_error=sum(b.count * abs(b.accuracy - b.confidence) for b in bins)
        / max(int(named.sum()), 1),
        states=states,
        confusion=counts.tolist(),
        calibration=bins,
    )


def score_probabilities(truth: Ints, probabilities: Floats, names: list[str]) -> Scores:
    """Score the likeliest state of each row of (n, states)."""
    return score(truth, probabilities.argmax(1), probabilities.max(1), names)


def _calibration(confidence: Floats, right: Bools) -> list[CalibrationBin]:
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    members = (bins == index for index in np.unique(bins))
    return [
        CalibrationBin(float(confidence[m].mean()), float(right[m].mean()), int(m.sum())) for m in members
    ]
