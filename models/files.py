"""Writing a user's file whole or not at all."""

import uuid
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from .errors import PemwatchError


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Call before long work, so that it is not done in vain."""
    if not path.parent.is_dir():
        raise PemwatchError(f"the folder {path.parent} does not exist: create it first")
    if path.is_dir():
        raise PemwatchError(f"{path} is a folder: give the name of a file")
    if path.exists() and not overwrite:
        raise PemwatchError(f"{path} exists: choose another name, or pass --force to overwrite it")


@contextmanager
def whole_file(path: Path, *, overwrite: bool = False) -> Generator[Path]:
    """Yield a scratch path with the same suffixes, which becomes `path` if the block succeeds."""
    check_writable(path, overwrite=overwrite)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
