"""The WFA paper's six comparison models, at the widths of its Table 4. Each maps steps to logits.

The paper leaves open how each model is read out over time. Assumed: the recurrent ones by their final states,
the CNN by a linear layer on all its steps, and the transformer by a mean.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pemwatch.models.training.network.layers import POOL, PUBLISHED, Convolution

WIDTH = 64


class Recurrent(nn.Module):
    def __init__(self, cell: type[nn.LSTM | nn.GRU], channels: int, states: int, directions: int) -> None:
        super().__init__()
        self.cell = cell(channels, WIDTH, batch_first=True, bidirectional=directions == 2)
        self.head = nn.Linear(directions * WIDTH, states)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.cell(inputs)[0]
        return self.head(torch.cat([hidden[:, -1, :WIDTH], hidden[:, 0, WIDTH:]], dim=1))


class MultiplicativeAttention(nn.Module):
    """CNN and BiLSTM, then Luong's general attention with the last step as the query."""

    def __init__(self, channels: int, states: int) -> None:
        super().__init__()
        self.convolution = Convolution(channels, PUBLISHED)
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)
        self.query = nn.Linear(2 * WIDTH, 2 * WIDTH, bias=False)
        self.head = nn.Linear(2 * WIDTH, states)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.lstm(self.convolution(inputs))[0]
        shares = (self.query(hidden[:, -1:]) @ hidden.mT).softmax(dim=-1)
        return self.head((shares @ hidden)[:, 0])


class Transformer(nn.Module):
    """Three blocks, each a convolution across sensors and neighbouring steps, then attention over time."""

    def __init__(self, channels: int, length: int, states: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(channels, WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(length, WIDTH))
        self.spatial = nn.ModuleList(nn.Conv1d(WIDTH, WIDTH, 3, padding=1) for _ in range(3))
        self.temporal = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 128, 0, batch_first=True, norm_first=True) for _ in range(3)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, states))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.embedding(inputs) + self.positions
        for spatial, temporal in zip(self.spatial, self.temporal, strict=True):
            hidden = temporal(hidden + spatial(hidden.mT).mT.relu())
        return self.head(hidden.mean(dim=1))


def cnn(channels: int, length: int, states: int) -> nn.Module:
    return nn.Sequential(
        Convolution(channels, PUBLISHED), nn.Flatten(), nn.Linear(length // POOL * WIDTH, states)
    )


RIVALS: dict[str, Callable[[int, int, int], nn.Module]] = {  # given channels, steps and states
    "CNN-BiLSTM, multiplicative attention": lambda channels, _, states: MultiplicativeAttention(
        channels, states
    ),
    "CNN": cnn,
    "BiLSTM": lambda channels, _, states: Recurrent(nn.LSTM, channels, states, 2),
    "LSTM": lambda channels, _, states: Recurrent(nn.LSTM, channels, states, 1),
    "BiGRU": lambda channels, _, states: Recurrent(nn.GRU, channels, states, 2),
    "spatiotemporal transformer": Transformer,
}
