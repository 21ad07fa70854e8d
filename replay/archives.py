"""Reading the files in a folder or an archive. Nothing is ever written under a name that an archive gives."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from ..models.errors import PemwatchError

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_UNPACKED_BYTES = 1 << 30
MAX_DEPTH = 2  # a repository's "download all" wraps the authors' archive in another


def wanted_files(source: Path, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """The name, without folders, and the contents of each file whose name is wanted."""
    left = MAX_UNPACKED_BYTES

    def visit(name: str, file: IO[bytes], depth: int) -> Iterator[tuple[str, bytes]]:
        nonlocal left
        name = name.replace("\\", "/").rpartition("/")[2]
        is_archive = name.lower().endswith(ARCHIVES) and not name.startswith(".")
        if not (wanted(name) or (is_archive and depth < MAX_DEPTH)):
            return
        data = io.BytesIO()
        while block := file.read(1 << 20):
            if (left := left - data.write(block)) < 0:
                raise PemwatchError(
                    f"{source} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB: is it the right one?"
                )
        if not is_archive:
            yield name, data.getvalue()
            return
        for inner_name, inner in _members(data):
            yield from visit(inner_name, inner, depth + 1)

    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if path.is_file():
            try:
                with path.open("rb") as file:
                    yield from visit(path.name, file, 0)
            except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
                cause = str(error).partition("\n")[0]
                raise PemwatchError(f"{path} cannot be unpacked ({cause}): fetch it again") from error


def _members(data: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    data.seek(0)
    is_zip = data.read(2) == b"PK"
    data.seek(0)
    if is_zip:
        with zipfile.ZipFile(data) as archive:
            for info in archive.infolist():
                with archive.open(info) as file:
                    yield info.filename, file
    else:
        with tarfile.open(fileobj=data) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, file
