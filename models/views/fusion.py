"""One verdict a sample from the three views' answers."""

from typing import Literal

import numpy as np

from ..arrays import Bools, Floats
from ..profile import Profile
from .baseline import CLEAR, BaselineAnswer
from .evidence import combine
from .rules import RulesAnswer
from .signatures import Signatures, WindowReader
from .wfa import WfaAnswer

NETWORK_WEIGHT = 0.85  # against the rules, once the window has filled
SURE = 0.75  # belief in a fault that names it
DOUBT = 0.5  # belief in any fault below which a sample is healthy

# "unsure" lies between the thresholds: it neither opens an incident nor helps to resolve one.
Verdict = tuple[Literal["healthy", "fault", "anomaly", "off", "unsure"], str | None]


def fuse(full: Bools, network: Floats | None, rules: Floats | None) -> Floats | None:
    """(n, states) beliefs, combined by evidential reasoning; zero in a row that neither one answers."""
    if network is None:
        return rules
    if rules is None:
        return network * full[:, None]
    weight = full * NETWORK_WEIGHT
    return combine(np.stack([weight, 1 - weight], 1), np.stack([network, rules], 1))


def baseline_confidence(score: Floats) -> Floats:
    """A half at the threshold, nearing 1 away from it on either side. It is not a probability."""
    return np.maximum(score, 1) ** 2 / (1 + score**2)


def judge(
    profile: Profile,
    signatures: Signatures | None,
    values: Floats,
    full: Bools,
    wfa: WfaAnswer | None,
    rules: RulesAnswer | None,
    baseline: BaselineAnswer | None,
    read_windows: WindowReader,
) -> tuple[list[Verdict], Floats]:
    """Each row's verdict, and the (n,) confidence in it. `wfa` counts only in rows whose window is `full`.

    The baseline speaks first. The classifiers overrule it where what it sees fits the state that they name.
    """
    states = len(profile.states)
    healthy, anomaly, unsure, off = range(states, states + 4)
    running = profile.is_running(values)
    beliefs = fuse(full, wfa and wfa.probabilities, rules and rules.beliefs)
    score = baseline.score if baseline else np.zeros(len(values))  # NaN, no answer, is unsure
    flagged = score >= 1
    codes = np.where(score < CLEAR, healthy, np.where(flagged, anomaly, unsure))
    confidence = baseline_confidence(np.where(np.isnan(score), 1, score))
    if beliefs is not None:
        is_fault = np.array([state.fault for state in profile.states])
        best, belief = beliefs.argmax(1), beliefs.max(1)
        familiar = belief > 0
        if signatures and profile.load:
            load = values[:, profile.sensor_names.index(profile.load)]
            familiar &= ~((load < signatures.loads[0]) | (load > signatures.loads[1]))
        if baseline and len(rows := np.flatnonzero(flagged & running)):
            # Without signatures nothing says what a healthy state may look like, so none excuses a departure.
            named = best[rows]
            familiar[rows] &= (
                signatures.fit(named, baseline, rows, read_windows) if signatures else is_fault[named]
            )
        sure = np.where(is_fault[best], belief >= SURE, (beliefs * is_fault).sum(1) < DOUBT)
        codes = np.where(familiar, np.where(sure, best, np.where(flagged, anomaly, unsure)), codes)
        confidence = np.where(familiar, belief, confidence)
    verdicts: list[Verdict] = [("fault" if one.fault else "healthy", one.name) for one in profile.states]
    verdicts += [("healthy", None), ("anomaly", None), ("unsure", None), ("off", None)]
    codes, confidence = np.where(running, codes, off), np.where(running, confidence, 1.0)
    return [verdicts[code] for code in codes.tolist()], confidence
