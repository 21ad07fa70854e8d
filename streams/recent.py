"""Dropping repeated outputs in bounded memory."""


class RecentIds:
    """A set that holds at least the last `size` ids added, and at most twice as many."""

    def __init__(self, size: int = 100_000) -> None:
        self._size = size
        self._newer: set[str] = set()
        self._older: set[str] = set()

    def __contains__(self, id: str) -> bool:
        return id in self._newer or id in self._older

    def add(self, id: str) -> None:
        if len(self._newer) >= self._size:
            self._older, self._newer = self._newer, set()
        self._newer.add(id)
