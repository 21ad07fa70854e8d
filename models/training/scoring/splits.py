"""Holding data out for a test. A stack's windows overlap and share its quirks, so no stack is split."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...profile import Profile
from ...recording import Recording
from .scores import true_states


class Split(NamedTuple):
    train: list[Recording]
    test: list[Recording]
    not_testable: list[str]  # states that no stack could be spared for


def split_by_stack(recordings: Sequence[Recording], profile: Profile, share: float, seed: int = 0) -> Split:
    """Hold out about this share of each state's stacks, rarest state first, leaving each some to train on.

    Each log file is a stack of its own, unless a column or an option says otherwise.
    """
    states_of: dict[str, set[int]] = {}
    for recording in recordings:
        present = set(np.unique(true_states(recording, profile)).tolist()) - {-1}
        states_of.setdefault(recording.stack, set()).update(present)
    total = Counter(state for states in states_of.values() for state in states)
    spared, held = Counter[int](), set[str]()
    stacks: list[str] = np.random.default_rng(seed).permutation(sorted(states_of)).tolist()
    for state in sorted(total, key=lambda state: (total[state], state)):
        for stack in stacks:
            wanted = state in states_of[stack] and spared[state] < max(round(share * total[state]), 1)
            if wanted and stack not in held and all(total[s] - spared[s] > 1 for s in states_of[stack]):
                held.add(stack)
                spared.update(states_of[stack])
    return Split(
        [recording for recording in recordings if recording.stack not in held],
        [recording for recording in recordings if recording.stack in held],
        [profile.state_names[state] for state in sorted(total) if not spared[state]],
    )
