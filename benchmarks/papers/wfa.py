"""The WFA paper's experiments."""

from .experiment import Experiment

EXPERIMENTS: list[Experiment] = []
