"""The table of experiments."""

from . import wfa

EXPERIMENTS = {experiment.name: experiment for experiment in (*wfa.EXPERIMENTS,)}
