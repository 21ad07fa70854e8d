import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.papers import runner, wfa
from benchmarks.papers.__main__ import main
from benchmarks.papers.experiment import Experiment, Trial
from benchmarks.papers.wfa_records import augmented
from pemwatch.models import Profile
from pemwatch.replay.logs import write_log
from pemwatch.replay.simulator import simulate

PROFILE = Profile.read("ec100")
ROWS = {
    "labels": 5,
    "protocol": 4,
    "comparison": 8,
    "sizes": 3,
    "stability": 6,
    "importance": 22,
    "sweep": 5,
    "noise": 7,
    "explanations": 6,
    "tennessee": 4,
}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Trial(PROFILE, 0, "small", tmp_path_factory.mktemp("wfa"))


@pytest.mark.parametrize("experiment", wfa.EXPERIMENTS, ids=lambda experiment: experiment.name)
def test_each_experiment_gives_rows_that_differ(experiment, trial, request):
    if experiment.name == "wfa-tennessee":
        trial = replace(trial, public=request.getfixturevalue("data"))
    results = experiment.run(trial)
    assert len(results) == ROWS[experiment.name.removeprefix("wfa-")]
    assert all(np.isfinite(list(row.values())).all() for row in results.values())
    assert len({tuple(row.values()) for row in results.values()}) > 1


def test_the_runner_reports_the_mean_and_spread_over_seeds(tmp_path):
    experiment = Experiment("count", "nothing", "ec100", lambda trial: {"row": {"seed": trial.seed}})
    assert "| row | 1.000 ± 1.000 |" in runner.run(experiment, tmp_path)
    assert json.loads((tmp_path / "count.json").read_text()) == {"row": {"seed": [0, 1, 2]}}
    assert (tmp_path / "count.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_logs_are_split_by_stack_and_a_lone_record_is_not_testable(tmp_path):
    logs = simulate(stacks=5, samples=400, state="hydrogen_leak", onset=100, calm=True)
    logs += simulate(stacks=1, samples=400, seed=1, state="membrane_drying", onset=100, calm=True)
    trial = Trial(PROFILE, 0, "small", tmp_path, logs)
    assert sorted(log.stack for log in trial.train + trial.validation + trial.test) == [
        log.stack for log in logs
    ]

    write_log(tmp_path / "logs.csv", logs, PROFILE)
    options = ["--budget", "small", "--seeds", "1", "--data", tmp_path / "logs.csv", "--output", tmp_path]
    result = CliRunner().invoke(main, ["wfa-stability", *map(str, options)], catch_exceptions=False)
    assert "| hydrogen_leak |" in result.output
    assert "only records: membrane_drying" in result.output


def test_augmenting_keeps_the_originals_and_adds_the_papers_noise():
    records = simulate(stacks=2, samples=200)
    more = augmented(records, 12, np.full(20, 10.0), np.random.default_rng(0))
    sizes = [(copy.values - records[index % 2].values).std() for index, copy in enumerate(more)]
    assert len(more) == 12 and set(np.round(sizes, 1)) == {0, 0.1, 0.5}
