import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from pemwatch.models.errors import PemwatchError
from pemwatch.models.profile import Profile
from pemwatch.models.training.scoring.scores import score_probabilities, scored_rows, true_states
from pemwatch.replay.simulator import PLANTS, Fleet, simulate

PROFILE = Profile.read("ec100")
FAULTS = ["hydrogen_leak", "membrane_drying"]


def column(values, sensor):
    return values[..., PROFILE.sensor_names.index(sensor)]


@pytest.fixture(scope="module")
def mix():
    return simulate(stacks=400, samples=1000, seed=1)


@pytest.fixture(scope="module")
def rows(mix):
    return np.concatenate([r.values for r in mix]), np.concatenate([r.labels for r in mix])


def test_a_seed_gives_the_same_recordings_and_another_gives_others():
    first, again, other = (simulate(stacks=2, samples=50, seed=seed)[1].values for seed in (3, 3, 4))
    assert (first == again).all()
    assert (first != other).any()


def test_every_reading_is_within_its_sensors_valid_range(rows):
    assert not np.isnan(PROFILE.valid_only(rows[0])).any()


def test_anode_flow_is_computed_from_the_current_even_in_a_leak(rows):
    values, labels = rows
    leaking = values[labels == "hydrogen_leak"]
    error = column(leaking, "anode_reactant_flow") - 2.675 * column(leaking, "current")
    assert np.quantile(abs(error), 0.99) < 2
    assert abs(error.mean()) < 0.1


@pytest.mark.parametrize(("record", "steady"), [("normal_state_1", 5000), ("faulty_state_1", 64)])
def test_real_steady_running_lies_inside_the_healthy_population(data, record, steady):
    real = np.loadtxt(data / "loughborough" / f"{record}.csv", delimiter=",", skiprows=1)[:steady].mean(0)
    means = np.array([r.values.mean(0) for r in simulate(stacks=1000, samples=60, state="normal", calm=True)])
    peers = means[abs(column(means, "current") - column(real, "current")) < 1]
    low, high = np.quantile(peers, [0.02, 0.98], axis=0)
    assert ((low <= real) & (real <= high)).all()


def test_noise_is_that_of_the_real_sensors(data):
    real = np.loadtxt(data / "loughborough" / "normal_state_1.csv", delimiter=",", skiprows=1)
    stacks = np.array([r.values for r in simulate(stacks=300, samples=200, state="normal", calm=True)])
    peers = stacks[abs(column(stacks, "current").mean(1) - 106) < 3]
    simulated, measured = np.diff(peers, axis=1).std(1), np.diff(real, axis=0).std(0)
    assert ((simulated.min(0) <= measured) & (measured <= simulated.max(0))).all()


def test_a_healthy_blower_never_holds_the_air_after_a_load_drop(rows):
    spare_air = column(rows[0], "cathode_stoichiometry") > 5
    assert spare_air.any()
    assert not np.lib.stride_tricks.sliding_window_view(spare_air, 10).all(1).any()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_moves_the_sensors_it_is_said_to_act_on_and_no_others(fault):
    healthy, faulty = (
        np.array([r.values for r in simulate(stacks=5, samples=300, state=state, onset=100, calm=True)])
        for state in ("normal", fault)
    )
    assert (healthy[:, :100] == faulty[:, :100]).all()
    moved = {name for name in PROFILE.sensor_names if (column(healthy, name) != column(faulty, name)).any()}
    assert moved == set(PLANTS["ec100"].acts_on[fault])


def test_the_look_alikes_reach_as_far_as_the_typical_fault(rows):
    values, labels = (part[PROFILE.is_running(rows[0])] for part in rows)
    water_per_ampere = column(values, "primary_water_inlet_flow_1") / column(values, "current")
    for signal, fault, look_alike in [
        (column(values, "anode_inlet_pressure_1"), "hydrogen_leak", "load_transient"),
        (water_per_ampere, "membrane_drying", "pump_transient"),
    ]:
        assert signal[labels == look_alike].min() < np.median(signal[labels == fault])
        assert np.mean(signal[labels == look_alike] < np.quantile(signal[labels == fault], 0.9)) > 0.05


def test_mean_current_alone_is_near_chance(mix):
    def windows(recordings):
        ends = [(r, end) for r in recordings for end in np.flatnonzero(scored_rows(r, PROFILE))[::50]]
        means = [[column(r.values, "current")[end - 299 : end + 1].mean()] for r, end in ends]
        return means, np.array([true_states(r[end : end + 1], PROFILE)[0] for r, end in ends])

    forest = RandomForestClassifier(30, min_samples_leaf=30, class_weight="balanced", random_state=0)
    means, truth = windows(mix[300:])
    probabilities = forest.fit(*windows(mix[:300])).predict_proba(means)
    assert score_probabilities(truth, probabilities, PROFILE.state_names).macro_f1 < 0.3  # chance is 0.2


def test_healthy_and_faulty_stacks_alike_get_switched_off(rows):
    values, labels = rows
    off = ~PROFILE.is_running(values)
    assert all(0.01 < off[labels == label].mean() < 0.1 for label in ["normal", *FAULTS])


def test_a_fleet_keeps_a_fault_until_it_is_repaired():
    fleet = Fleet("ec100", ["a", "b"], calm=True)

    def pressures():
        return [column(fleet.step(), "anode_inlet_pressure_1") for _ in range(100)][-1]

    before = pressures()
    fleet.inject("b", "hydrogen_leak", severity=1)
    assert (before - pressures() > 100).tolist() == [False, True]
    assert fleet.labels().tolist() == [0, 1]
    fleet.repair("b")
    assert abs(before - pressures()).max() < 15


@pytest.mark.parametrize(
    ("mistake", "message"),
    [({"plant": "x"}, "one of ec100"), ({"state": "x"}, "one of normal"), ({"onset": 10}, "earlier")],
)
def test_a_mistake_is_answered_with_the_choices(mistake, message):
    with pytest.raises(PemwatchError, match=message):
        simulate(stacks=1, samples=10, **mistake)
