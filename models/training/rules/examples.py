"""The labelled readings that a rule base is trained on, and the loss that both optimisers lower."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...profile import Profile
from ...recording import Recording
from ..scoring.scores import true_states

WEIGHT_FLOOR = 0.01  # at 0 a reading could fire no rule at all
ALARM_BELIEF, FALSE_ALARM_COST = 0.5, 100
GAP_SHARE = 0.1


class Examples(NamedTuple):
    values: Floats  # (n, S)
    states: Ints  # (n,)


def draw_examples(recordings: Iterable[Recording], profile: Profile, *, each: int, seed: int) -> Examples:
    """`each` running rows of every labelled state, shuffled. Those of a rare state are repeated."""
    values: list[Floats] = [np.empty((0, len(profile.sensors)))]
    states: list[Ints] = [np.empty(0, int)]
    for recording in recordings:
        truth = true_states(recording, profile)
        values.append(recording.values[truth >= 0])
        states.append(truth[truth >= 0])
    rng, known = np.random.default_rng(seed), np.concatenate(states)
    drawn = [np.resize(rng.permutation(np.flatnonzero(known == k)), each) for k in np.unique(known)]
    rows = rng.permutation(np.array(drawn, int).ravel())
    return Examples(profile.valid_only(np.concatenate(values)[rows]), known[rows])


def with_gaps(examples: Examples, profile: Profile, seed: int) -> Examples:
    """Some rows lose one of the attributes' sensors, so that a dead sensor is not learnt as a fault."""
    used = sorted({name for a in profile.attributes for name in (a.sensor, a.minus, a.over) if name})
    values, count = examples.values.copy(), int(GAP_SHARE * len(examples.values))
    columns = np.random.default_rng(seed).choice([profile.sensor_names.index(name) for name in used], count)
    values[np.arange(count), columns] = np.nan
    return examples._replace(values=values)


def loss(beliefs: Any, states: Ints, profile: Profile, log: Any = np.log) -> Any:
    """Cross-entropy (Eq. 16) summed over (n, K) beliefs, and a fine for each false alarm.

    Faults fill the examples but are rare in service, and the rules answer alone until a window has filled.
    PyTorch passes its own `log`.
    """
    fault = np.array([state.fault for state in profile.states])
    alarms = (beliefs[~fault[states]][:, fault].sum(1) - ALARM_BELIEF).clip(min=0)
    return FALSE_ALARM_COST * alarms.sum() - log(beliefs[np.arange(len(states)), states] + 1e-4).sum()
