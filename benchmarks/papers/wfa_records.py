"""How the WFA paper labels, augments and splits its 61 records (section 2.2)."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from pemwatch.models import PemwatchError, Recording
from pemwatch.models.arrays import Floats
from pemwatch.models.training.network.examples import Disturbances
from pemwatch.models.training.network.fitting import fit_network
from pemwatch.models.training.scoring.scores import true_states
from pemwatch.replay.loughborough import CLUSTERS, PAPER_COUNTS, WATER_SENSORS, label_records, mape
from pemwatch.replay.simulator import simulate

from .experiment import Results, Trial, columns
from .wfa_bench import predictor, random_forest, schedule, scored

RECORDS_A_STATE, TRAINING_SHARE = 50, 0.6
NOISE_LEVELS = (0.01, 0.05)  # assumed to be in standard deviations of each sensor
Records = dict[str, list[Recording]]  # by state


def labelling(trial: Trial) -> Results:
    """Hide each record's state behind its kind (normal, unknown, faulty), and let the clustering find it."""
    profile, records = trial.profile, _records(trial)
    if not {*WATER_SENSORS} <= {*profile.sensor_names} or "normal" not in records:
        raise PemwatchError("the paper's labelling needs normal records with the sensors of ec100")
    kinds = {state: kind for kind, states in CLUSTERS.items() for state in states}
    hidden = [
        replace(one, stack=f"{kinds.get(state, 'normal')}_") for state in records for one in records[state]
    ]
    found = iter(label_records(hidden, profile))
    water = [profile.sensor_names.index(name) for name in WATER_SENSORS]
    steady = np.nanmean(
        np.concatenate([one.values[profile.is_running(one.values)] for one in records["normal"]]), axis=0
    )
    results: Results = {}
    for state, members in records.items():
        results[state] = {
            "records": len(members),
            "MAPE of the water sensors": np.mean(
                [mape(one.values[:, water], steady[water]) for one in members]
            ),
            "share labelled rightly": np.mean([next(found).labels[0] == state for _ in members]),
        }
    return results


def protocol(trial: Trial) -> Results:
    """Each state augmented to 50 records, 60% to train, with an original's copies all on one side.

    A state's only record must be on both sides, so the protocol's own score is in part one of memory.
    """
    profile, random = trial.profile, np.random.default_rng(trial.seed)
    records = _records(trial)
    deviations = np.nanstd(np.concatenate([one.values for part in records.values() for one in part]), axis=0)
    total = trial.by_budget(5, RECORDS_A_STATE, RECORDS_A_STATE)
    originals, train, test = [], [], []
    for members in records.values():
        members = [members[index] for index in random.permutation(len(members))]
        cut = max(1, int(TRAINING_SHARE * len(members)))
        originals += members[:cut]
        train += augmented(members[:cut], round(TRAINING_SHARE * total), deviations, random)
        test += augmented(members[cut:] or members, round((1 - TRAINING_SHARE) * total), deviations, random)

    plan = schedule(trial, quick=300)
    plain = replace(plan, disturbances=Disturbances(0, 0, 0, 0), vary=False)
    models = {
        name: predictor(fit_network(data, profile, seed=trial.seed, schedule=how))
        for name, data, how in (
            ("no augmentation", originals, plain),
            ("Gaussian augmentation", train, plain),
            ("the default recipe", originals, plan),
        )
    }
    models["random forest, Gaussian augmentation"] = random_forest(train, profile, trial.seed, 3000)
    results: Results = {}
    for name, predict in models.items():
        results[name] = columns(scored(predict, test, profile, 3000))
        if not trial.logs:
            results[name]["macro-F1 on unseen stacks"] = scored(predict, trial.test, profile, 3000).macro_f1
    return results


def augmented(
    records: list[Recording], count: int, deviations: Floats, random: np.random.Generator
) -> list[Recording]:
    """The records, then noisy copies of them in turn, up to `count`."""
    copies: list[Recording] = []
    for index in range(count - len(records)):
        record = records[index % len(records)]
        noise = random.normal(0, random.choice(NOISE_LEVELS), record.values.shape) * deviations
        copies.append(replace(record, values=record.values + noise))
    return records + copies


def _records(trial: Trial) -> Records:
    """The user's logs by their commonest state, or simulated ones in the paper's numbers."""
    profile = trial.profile
    if not trial.logs:
        return {
            state: simulate(
                profile.name,
                stacks=min(count, trial.by_budget(3, count, count)),
                samples=profile.window + trial.by_budget(40, 300, 300),
                seed=200 + 10 * trial.seed + index,
                state=state,
                onset=0,
                calm=True,
            )
            for index, (state, count) in enumerate(PAPER_COUNTS.items())
        }
    records: Records = defaultdict(list)
    for recording in trial.logs:
        if len(counts := np.bincount(true_states(recording, profile) + 1)[1:]):
            records[profile.state_names[counts.argmax()]].append(recording)
    return records
