from dataclasses import replace

import numpy as np
import pytest

from pemwatch.models import PemwatchError, Profile, Recording
from pemwatch.models.profile import Running, Sensor, State
from pemwatch.models.training.network.examples import Disturbances, Examples
from pemwatch.models.training.network.fitting import Schedule, fit_network
from pemwatch.models.training.network.layers import SMALL
from pemwatch.models.training.sampling import Sampler
from pemwatch.models.training.variations import Variations

SENSORS = tuple(Sensor(name) for name in ("load", "flow", "constant", "dead"))
STATES = (State("normal"), State("blocked", fault=True))
PROFILE = Profile("pump", SENSORS, window=12, load="load", running=Running("load", 0), states=STATES)
BRIEF = Schedule(updates=60, batch=32)


def pump(state, seed, rows=400):
    """Flow follows a swinging load. A blockage takes off far less than the swing."""
    random = np.random.default_rng(seed)
    load = random.uniform(20, 100, rows)
    flow = 2 * load + random.normal(0, 0.5, rows) - 6 * (state == "blocked")
    values = np.column_stack([load, flow, np.full(rows, 700), np.full(rows, np.nan)])
    return Recording(f"{state}-{seed}", np.arange(rows), values, np.full(rows, state))


def test_a_small_fault_is_learnt_under_a_large_swing_beside_a_constant_and_a_dead_sensor():
    shares = []
    wfa = fit_network(
        [pump("normal", 0), pump("blocked", 1)], PROFILE, schedule=BRIEF, progress=shares.append
    )
    for index, state in enumerate(PROFILE.state_names):
        windows = pump(state, 2, 600).values.reshape(50, 12, 4).astype(np.float32)
        assert (wfa.answer(windows).probabilities.argmax(1) == index).all()
    assert wfa.drivers(windows[0], 1).argmax() == 1
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_seed_gives_the_same_bytes_and_another_seed_does_not():
    data, schedule = [pump("normal", 0), pump("blocked", 1)], replace(BRIEF, updates=10)
    first, again, other = (
        fit_network(data, PROFILE, seed=s, schedule=schedule).to_bytes() for s in (1, 1, 2)
    )
    assert first == again != other


def test_unlabelled_and_switched_off_samples_are_no_examples():
    blocked = pump("blocked", 1)
    blocked.values[:100, 0], blocked.labels[300:] = 0, ""
    examples = Examples([pump("normal", 0), blocked, replace(blocked, labels=None)], PROFILE, SMALL.edges(12))
    assert np.bincount(examples.states).tolist() == [400, 200]


def test_an_examples_window_ends_at_its_own_sample():
    data = [pump("normal", 0), pump("blocked", 1)]
    examples = Examples(data, PROFILE, SMALL.edges(12))
    drawn = examples.draw(np.array([420, 421]), Disturbances(0, 0, 0, 0), np.random.default_rng(0))
    np.testing.assert_array_equal(drawn[:1], examples.steps(data[1].values[None, 9:21].astype(np.float32)))


@pytest.mark.parametrize("data", [[], [pump("normal", 0)]], ids=["none", "one"])
def test_fewer_than_two_states_are_refused(data):
    with pytest.raises(PemwatchError, match="two states or more"):
        fit_network(data, PROFILE)


def test_variations_are_new_windows_that_keep_their_states_mean():
    examples = Examples([pump("normal", 0), pump("blocked", 1)], PROFILE, SMALL.edges(12))
    chosen = np.tile(np.arange(420, 800), 5)
    before = examples.clean(chosen)
    after = Variations(examples, 0.5, np.random.default_rng(0))(before.copy(), examples.states[chosen])
    assert (after != before).any(axis=(1, 2)).mean() == pytest.approx(0.5, abs=0.05)
    shortfalls = [(steps[..., 1] - steps[..., 0]).mean() for steps in (before, after)]
    assert shortfalls[1] == pytest.approx(shortfalls[0], rel=0.1)


def test_hard_examples_come_up_more_often_but_weigh_no_more_in_all():
    sampler = Sampler(3200, 0.7, np.random.default_rng(0))
    for _ in range(100):
        chosen, weights = sampler.choose(2000)
        sampler.note(chosen, 5.0 * (chosen < 320))
    hard = chosen < 320
    assert hard.mean() > 0.5
    assert weights[hard].sum() / weights.sum() == pytest.approx(0.1, abs=0.02)
