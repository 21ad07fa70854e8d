"""The baseline on public and simulated data, through `init`, `train` and `diagnose` with their defaults.

Run it as `python -m benchmarks.own_plant DATA`, where DATA holds skab/, phm2014/ and tennessee-eastman/.
"""

import io
import json
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pemwatch.cli.main import main as pemwatch
from pemwatch.models.arrays import Bools
from pemwatch.models.profile import Profile
from pemwatch.replay.simulator import PLANTS, simulate

SKAB_TRAINING_ROWS = 400
DECLINE, DECLINE_FROM_ROW, SLOW_DECLINE_ROWS = 0.05, 1000, 3000
TE_ONSET_ROW = 160


class Outcome(NamedTuple):
    flagged: Bools  # a row's status is anomaly or fault
    incidents: list[dict[str, Any]]  # the alerts that opened them


class Plant:
    """A model of the plant in one healthy log."""

    def __init__(self, healthy: pd.DataFrame, folder: Path) -> None:
        self._log, self._model, profile = folder / "log.csv", folder / "plant.pemwatch", folder / "plant.toml"
        self._write(healthy)
        _run("init", self._log, "-o", profile, "--force")
        _run("train", self._log, "--profile", profile, "-o", self._model, "--force")

    def diagnose(self, log: pd.DataFrame) -> Outcome:
        self._write(log)
        lines = _run("diagnose", self._log, "--model", self._model, "--json").splitlines()
        messages = [json.loads(line) for line in lines]
        flagged = np.zeros(len(log), bool)
        for message in messages:
            if message["type"] == "diagnosis":  # one comes at each change, so it holds until the next
                flagged[message["row"] :] = message["status"] in ("anomaly", "fault")
        return Outcome(flagged, [message for message in messages if message.get("event") == "opened"])

    def _write(self, log: pd.DataFrame) -> None:
        log.to_csv(self._log, index=False, header=isinstance(log.columns[0], str))


def skab(data: Path, folder: Path) -> dict[str, float]:
    """The protocol of SKAB's leaderboard: train on each run's first rows, and pool the counts of the rest."""
    flags, truths = [], []
    for path in sorted(data.glob("skab/*/[0-9]*.csv")):
        run = pd.read_csv(path, sep=";")
        flags.append(Plant(run[:SKAB_TRAINING_ROWS], folder).diagnose(run[SKAB_TRAINING_ROWS:]).flagged)
        truths.append(run["anomaly"][SKAB_TRAINING_ROWS:].to_numpy() > 0)
    flagged, truth = np.concatenate(flags), np.concatenate(truths)
    return {
        "f1": 2 * (flagged & truth).sum() / (flagged.sum() + truth.sum()),
        "false_alarms": flagged[~truth].mean(),
        "missed": 1 - flagged[truth].mean(),
    }


def skab_anomaly_free(data: Path, folder: Path) -> dict[str, float]:
    run = pd.read_csv(data / "skab/anomaly-free/anomaly-free.csv", sep=";")
    return {
        f"flagged_after_{rows}_rows": Plant(run[:rows], folder).diagnose(run[rows:]).flagged.mean()
        for rows in (SKAB_TRAINING_ROWS, len(run) // 2)
    }


def phm(data: Path, folder: Path) -> dict[str, Any]:
    """Train on the first half; diagnose the second as it is, and with its voltages lowered."""
    log = pd.read_csv(data / "phm2014/FC1_Ageing_part3.csv", encoding="latin-1")
    plant, later = Plant(log[: len(log) // 2], folder), log[len(log) // 2 :]

    def first_incident(decline_rows: int) -> dict[str, Any]:
        share = np.clip((np.arange(len(later)) - DECLINE_FROM_ROW + 1) / decline_rows, 0, 1)
        lowered = later.assign(**later.filter(like="(V)").mul(1 - DECLINE * share, axis=0).round(3))
        return plant.diagnose(lowered).incidents[0]

    sudden, slow = first_incident(1), first_incident(SLOW_DECLINE_ROWS)
    return {
        "flagged": plant.diagnose(later).flagged.mean(),
        "drop_caught_after_rows": sudden["row"] - DECLINE_FROM_ROW,
        "drop_names": sudden["sensors"],
        "decline_caught_at": DECLINE * (slow["row"] - DECLINE_FROM_ROW) / SLOW_DECLINE_ROWS,
        "decline_names": slow["sensors"],
    }


def tennessee_eastman(data: Path, folder: Path) -> dict[str, float]:
    """Detection alone: trained on the normal run, with no label."""
    runs = [pd.DataFrame(np.loadtxt(path)) for path in sorted(data.glob("tennessee-eastman/d*_te.dat"))]
    plant = Plant(pd.DataFrame(np.loadtxt(data / "tennessee-eastman/d00.dat").T), folder)
    normal, *faulty = [plant.diagnose(run).flagged for run in runs]
    return {
        "false_alarms": np.concatenate([normal, *(run[:TE_ONSET_ROW] for run in faulty)]).mean(),
        "faulty_rows_flagged": np.mean([run[TE_ONSET_ROW:] for run in faulty]),
        "faults_caught": sum(run[TE_ONSET_ROW:].any() for run in faulty),
    }


def simulated(_: Path, folder: Path) -> dict[str, float]:
    """A changing load: each stack is trained on its own first two hours, and has a fault after the third."""
    figures = {}
    for plant, simulator in PLANTS.items():
        profile = Profile.read(plant)
        titles = [f"{sensor.name} ({sensor.unit})" for sensor in profile.sensors]
        trained, onset = (round(hours * 3600 / profile.period_s) for hours in (2, 3))
        false, caught = [], []
        for seed, fault in enumerate(simulator.acts_on, 1000):
            stacks = simulate(plant, stacks=4, samples=onset + 900, state=fault, onset=onset, seed=seed)
            for stack in stacks:
                log = pd.DataFrame(stack.values, columns=titles).assign(time=stack.times)
                flagged, incidents = Plant(log[:trained], folder).diagnose(log[trained:])
                false.append(sum(alert["row"] < onset - trained for alert in incidents))
                caught.append(flagged[onset - trained :].mean() > 0.25)
        figures |= {
            f"{plant}_stacks": len(caught),
            f"{plant}_false_incidents_an_hour": np.mean(false),
            f"{plant}_faults_caught": sum(caught),
        }
    return figures


def _run(*arguments: object) -> str:
    """In this process, as starting Python anew for each command would take most of the time."""
    with io.TextIOWrapper(io.BytesIO(), "utf-8") as output:
        with redirect_stdout(output), redirect_stderr(io.StringIO()):
            pemwatch([str(argument) for argument in arguments], standalone_mode=False)
        output.seek(0)
        return output.read()


if __name__ == "__main__":
    for experiment in (skab, skab_anomaly_free, phm, tennessee_eastman, simulated):
        with tempfile.TemporaryDirectory() as scratch:
            for name, figure in experiment(Path(sys.argv[1]), Path(scratch)).items():
                print(f"{experiment.__name__} {name}: {round(figure, 4) if np.isscalar(figure) else figure}")
