"""Runs logs of any length through a monitor in bounded memory."""

from collections.abc import Iterable, Iterator

from ..recording import Recording
from .messages import Outputs
from .monitor import ROWS_AT_ONCE, Monitor


def run_logs(monitor: Monitor, recordings: Iterable[Recording]) -> Iterator[tuple[Outputs, list[Recording]]]:
    """The outputs piece by piece, each with the readings that went in. Short recordings share a piece."""
    piece: list[Recording] = []
    rows = 0
    for recording in recordings:
        for start in range(0, len(recording), ROWS_AT_ONCE):
            piece.append(recording[start : start + ROWS_AT_ONCE])
            rows += len(piece[-1])
            if rows >= ROWS_AT_ONCE:
                yield monitor.feed(*piece), piece
                piece, rows = [], 0
    yield monitor.feed(*piece), piece
    yield monitor.flush(), []
