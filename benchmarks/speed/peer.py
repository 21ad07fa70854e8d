"""What a good engineer would assemble instead: Quix Streams, a deque a stack, ONNX Runtime and desdeo-brb.

It runs in an environment of its own (peer-requirements.txt), and imports nothing of pemwatch.
Usage: peer.py BROKER READINGS_TOPIC DIAGNOSES_TOPIC FOLDER, where FOLDER has network.onnx and plant.npz.
"""

import sys
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from desdeo_brb import BRBModel
from quixstreams import Application

WINDOW = 300

broker, readings, diagnoses, folder = sys.argv[1:]
plant = dict(np.load(Path(folder, "plant.npz")))
sensors, states = plant["sensors"].tolist(), plant["states"].tolist()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
network = onnxruntime.InferenceSession(Path(folder, "network.onnx"), options)
rules = BRBModel(list(plant["levels"]), np.arange(len(states)))
rules.rule_base.belief_degrees[:] = plant["beliefs"]
windows: defaultdict[str, deque[np.ndarray]] = defaultdict(lambda: deque(maxlen=WINDOW))


def diagnose(reading: dict[str, Any]) -> dict[str, Any]:
    values = np.array([reading["values"][name] for name in sensors], np.float32)
    window = windows[reading["stack"]]
    window.append((values - plant["mean"]) / plant["deviation"])
    if len(window) < WINDOW:
        return reading
    probabilities, attention = network.run(None, {"window": np.array(window)[None]})
    beliefs = rules.predict(values[None, plant["attributes"]]).combined_belief_degrees[0]
    return reading | {
        "label": states[(probabilities[0] + beliefs).argmax()],
        "probabilities": dict(zip(states, probabilities[0].tolist(), strict=True)),
        "beliefs": dict(zip(states, beliefs.tolist(), strict=True)),
        "attention": attention.reshape(30, -1).sum(axis=1).tolist(),
    }


app = Application(broker, consumer_group=readings, auto_offset_reset="earliest", state_dir=folder)
app.dataframe(app.topic(readings)).apply(diagnose).to_topic(app.topic(diagnoses))
app.run()
