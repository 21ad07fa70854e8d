"""The WFA paper's experiments."""

from .experiment import Experiment
from .wfa_models import comparison, sizes, stability, sweep
from .wfa_records import labelling, protocol
from .wfa_sensors import explanations, importance, noise
from .wfa_tennessee import tennessee_eastman

EXPERIMENTS = [
    Experiment("wfa-labels", "labels by MAPE and hierarchical clustering (Table 1)", "ec100", labelling),
    Experiment("wfa-protocol", "Gaussian augmentation and the paper's split (Table 2)", "ec100", protocol),
    Experiment(
        "wfa-comparison", "six comparison models, with timings (Table 5, Fig. 7)", "ec100", comparison
    ),
    Experiment("wfa-sizes", "the network at its published size (Table 4)", "ec100", sizes),
    Experiment("wfa-stability", "ten seeds (Fig. 8)", "ec100", stability, seeds=10),
    Experiment(
        "wfa-importance", "permutation importance, and the best sensors (Fig. 9)", "ec100", importance
    ),
    Experiment("wfa-sweep", "the sweep of hyper-parameters (Fig. 10)", "ec100", sweep),
    Experiment("wfa-noise", "Gaussian, offset and periodic noise (Table 6)", "ec100", noise),
    Experiment(
        "wfa-explanations", "where attention points, and which sensor is named", "ec100", explanations
    ),
    Experiment(
        "wfa-tennessee", "the default recipe on the Tennessee Eastman runs", "ec100", tennessee_eastman
    ),
]
