import numpy as np
import pytest

from benchmarks.papers import brb
from benchmarks.papers.experiment import Trial
from pemwatch.models import Profile
from pemwatch.replay.simulator import simulate

ROWS = {"comparison": 12, "ec100": 2, "layers": 4, "neighbours": 9, "owa": 3, "written": 10, "map": 2}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial(Profile.read("lc60"), 0, "small", tmp_path_factory.mktemp("brb"))


@pytest.mark.parametrize("experiment", brb.EXPERIMENTS, ids=lambda experiment: experiment.name)
def test_each_experiment_gives_rows_that_differ(experiment, trial):
    results = experiment.run(trial)
    assert len(results) == ROWS[experiment.name.removeprefix("brb-")]
    assert all(np.isfinite(list(row.values())).all() for row in results.values())
    assert len({tuple(row.values()) for row in results.values()}) > 1


def test_the_comparison_runs_on_a_users_logs_of_another_plant_with_a_dead_sensor(tmp_path):
    logs = simulate("ec100", stacks=25, samples=500)
    for log in logs[::4]:
        log.values[:, 6] = np.nan
    results = brb.comparison(Trial(Profile.read("ec100"), 0, "small", tmp_path, logs))
    assert results["GNN-BRB, untrained"]["macro-F1"] > results["CRP-BRB, untrained"]["macro-F1"] + 0.3
