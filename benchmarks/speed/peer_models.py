"""The peer's models, written as the papers give them. Neither is trained: weights cost no time."""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pemwatch.models import Profile
from pemwatch.replay.simulator import simulate

ATTRIBUTES = [4, 6, 8, 10, 13, 16, 18]  # seven sensors that move


class PaperNetwork(nn.Module):
    def __init__(self, sensors: int, states: int) -> None:
        super().__init__()
        self.cnn = nn.Sequential(
            nn.Conv1d(sensors, 64, 3, padding=1), nn.BatchNorm1d(64), nn.ReLU(), nn.MaxPool1d(2)
        )
        self.lstm = nn.LSTM(64, 64, batch_first=True, bidirectional=True)
        self.amplitude, self.change = nn.Linear(128, 1), nn.Linear(128, 1)
        self.attention = nn.MultiheadAttention(128, 4, batch_first=True)
        self.head = nn.Linear(128, states)

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.lstm(self.cnn(window.transpose(1, 2)).transpose(1, 2))[0]
        steps = hidden - torch.cat([hidden[:, :1], hidden[:, :-1]], dim=1)
        gated = hidden * (self.amplitude(hidden.abs()).sigmoid() * self.change(steps.abs()).sigmoid())
        attended, weights = self.attention(gated, gated, gated)
        return self.head(attended.mean(dim=1)).softmax(-1), weights.mean(dim=1)


def write_peer_models(folder: Path) -> None:
    profile = Profile.read("ec100")
    sensors, states = profile.sensor_names, profile.state_names
    network, example = (
        PaperNetwork(len(sensors), len(states)).eval(),
        torch.zeros(1, profile.window, len(sensors)),
    )
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (example,), folder / "network.onnx", input_names=["window"], dynamo=False)
    values = np.concatenate([one.values for one in simulate(stacks=20, samples=700)]).astype(np.float32)
    mean, deviation = values.mean(axis=0), values.std(axis=0) + 1
    np.savez(
        folder / "plant.npz",
        sensors=sensors,
        states=states,
        mean=mean,
        deviation=deviation,
        attributes=ATTRIBUTES,
        levels=(mean[:, None] + np.outer(deviation, [-2, 0, 2]))[ATTRIBUTES],
        beliefs=np.random.default_rng(0).dirichlet(np.ones(len(states)), 3**7),
    )
