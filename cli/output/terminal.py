"""Standard output is for results; progress and remarks go to standard error."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

Item = TypeVar("Item")

# Without markup, a stack called "[red]" stays text.
results = Console(markup=False, highlight=False, emoji=False)
remarks = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


@contextmanager
def progress(description: str) -> Generator[Callable[[float], None]]:
    """Yield a function that takes the share done, 0 to 1."""
    hidden = not remarks.is_terminal
    with Progress(console=remarks, transient=True, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task(description, total=1)
        yield lambda share: bar.update(task, completed=share)


def tracked(items: Sequence[Item], description: str) -> Iterator[Item]:
    """The items, behind a progress bar."""
    with progress(description) as advance:
        for done, item in enumerate(items):
            advance(done / len(items))
            yield item
