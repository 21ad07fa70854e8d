"""The table of experiments."""

from . import brb, wfa

EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        *wfa.EXPERIMENTS,
        *brb.EXPERIMENTS,
    )
}
