"""One verdict a sample from the three views' answers."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ..arrays import Bools, Floats, pack, unpack
from ..profile import Profile
from .baseline import CLEAR, BaselineAnswer
from .evidence import combine
from .rules import RulesAnswer
from .wfa import WfaAnswer

NETWORK_WEIGHT = 0.75  # against the rules, once the window has filled
SURE = 0.8  # belief in a fault that names it
DOUBT = 0.4  # belief in any fault below which a sample is healthy

# "unsure" lies between the thresholds: it neither opens an incident nor helps to resolve one.
Verdict = tuple[Literal["healthy", "fault", "anomaly", "off", "unsure"], str | None]


@dataclass(frozen=True)
class Signatures:
    """How far each sensor departed from the baseline in each state of the training data."""

    low: Floats  # (states, sensors)
    high: Floats

    def to_bytes(self) -> bytes:
        return pack(low=self.low, high=self.high)

    @classmethod
    def from_bytes(cls, data: bytes, profile: Profile) -> Self:
        signatures = cls(**unpack(data))
        if not signatures.low.shape == signatures.high.shape == (len(profile.states), len(profile.sensors)):
            raise ValueError("its signatures do not fit its profile")
        return signatures


def fuse(full: Bools, wfa: WfaAnswer | None, rules: RulesAnswer | None) -> Floats | None:
    """(n, states) beliefs by evidential reasoning; all zero in a row that neither classifier answers."""
    if wfa is None:
        return rules.beliefs if rules else None
    if rules is None:
        return wfa.probabilities * full[:, None]
    weight = full * NETWORK_WEIGHT
    return combine(np.stack([weight, 1 - weight], 1), np.stack([wfa.probabilities, rules.beliefs], 1))


def judge(
    profile: Profile,
    signatures: Signatures | None,
    values: Floats,
    full: Bools,
    wfa: WfaAnswer | None,
    rules: RulesAnswer | None,
    baseline: BaselineAnswer | None,
) -> tuple[list[Verdict], Floats]:
    """Each row's verdict, and the (n,) confidence in it. `wfa` counts only in rows whose window is `full`."""
    rows, states = len(values), len(profile.states)
    healthy, anomaly, unsure, off = range(states, states + 4)
    score = baseline.score if baseline else np.zeros(rows)
    codes = np.where(score >= 1, anomaly, np.where(score < CLEAR, healthy, unsure))
    confidence = np.nan_to_num(
        np.maximum(score, 1) ** 2 / (np.maximum(score, 1) ** 2 + np.minimum(score, 1) ** 2)
    )
    if (beliefs := fuse(full, wfa, rules)) is not None:
        is_fault = np.array([state.fault for state in profile.states])
        best, belief = beliefs.argmax(1), beliefs.max(1)
        familiar = ~(score >= 1)
        if baseline and signatures:
            within = (baseline.departures >= signatures.low[best]) & (
                baseline.departures <= signatures.high[best]
            )
            familiar |= within.all(1)
        named = np.where(is_fault[best], belief >= SURE, beliefs[:, is_fault].sum(1) < DOUBT)
        answered = familiar & (belief > 0)
        codes = np.where(answered, np.where(named, best, np.where(codes == anomaly, anomaly, unsure)), codes)
        confidence = np.where(answered, belief, confidence)
    running = profile.is_running(values)
    verdicts: list[Verdict] = [
        ("fault" if state.fault else "healthy", state.name) for state in profile.states
    ]
    verdicts += [("healthy", None), ("anomaly", None), ("unsure", None), ("off", None)]
    return [verdicts[code] for code in np.where(running, codes, off).tolist()], np.where(
        running, confidence, 1.0
    )
