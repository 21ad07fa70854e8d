"""Downloading a public figshare item: GET /articles/{id} lists its files with their sizes and MD5 sums."""

import hashlib
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import msgspec

from ..models.errors import PemwatchError

API = "https://api.figshare.com/v2"
TIMEOUT_S = 30
MAX_BYTES = 2 << 30
MAX_REPLY_BYTES = 8 << 20
BLOCK_BYTES = 1 << 16
ATTEMPTS = 3


class File(msgspec.Struct):
    id: int
    name: str
    size: int
    download_url: str
    is_link_only: bool = False  # kept on another site
    computed_md5: str | None = None
    supplied_md5: str | None = None


class Licence(msgspec.Struct):
    name: str = ""


class Item(msgspec.Struct):
    files: list[File]
    citation: str = ""
    license: Licence | None = None


def describe(item_id: int, api: str = API) -> Item:
    url = f"{api.rstrip('/')}/articles/{item_id}"
    try:
        with urlopen(_request(url), timeout=TIMEOUT_S) as reply:
            return msgspec.json.decode(reply.read(MAX_REPLY_BYTES), type=Item)
    except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
        raise PemwatchError(
            f"no list of files from {url} ({error}): try again, or fetch it yourself and pass --archive"
        ) from error


def download(item: Item, folder: Path, progress: Callable[[float], None]) -> None:
    """Fetch each file that `folder` lacks, carrying on from any part that it has."""
    files = [file for file in item.files if not file.is_link_only]
    done, total = 0, sum(file.size for file in files)
    if total > MAX_BYTES:
        raise PemwatchError(
            f"the item is larger than {MAX_BYTES >> 30} GB: fetch it yourself and pass --archive"
        )
    for file in files:
        name = file.name.replace("\\", "/").rpartition("/")[2]
        path = folder / str(file.id) / (name if name.strip(".") else "file")
        path.parent.mkdir(parents=True, exist_ok=True)
        _fetch(file, path, lambda size, done=done: progress((done + size) / total))
        done += file.size


def _fetch(file: File, path: Path, progress: Callable[[int], None]) -> None:
    if path.exists() and _is_whole(file, path):
        return
    part, cause = path.with_name(".part"), "it ended early"
    part.touch()
    for _ in range(ATTEMPTS):
        try:
            if part.stat().st_size < file.size:
                _append(file, part, progress)
        except (OSError, HTTPException) as error:
            cause = str(error)
    if part.stat().st_size < file.size:
        raise PemwatchError(f"the download of {file.name!r} broke off ({cause}): run this again to resume it")
    if not _is_whole(file, part):
        part.unlink()
        raise PemwatchError(f"{file.name!r} does not match its checksum, and was deleted: run this again")
    part.replace(path)


def _append(file: File, part: Path, progress: Callable[[int], None]) -> None:
    request = _request(file.download_url)
    if size := part.stat().st_size:
        request.add_header("Range", f"bytes={size}-")
    with (
        urlopen(request, timeout=TIMEOUT_S) as reply,
        part.open("ab" if reply.status == HTTPStatus.PARTIAL_CONTENT else "wb") as output,
    ):
        while output.tell() <= file.size and (block := reply.read1(BLOCK_BYTES)):
            output.write(block)
            progress(output.tell())


def _is_whole(file: File, path: Path) -> bool:
    with path.open("rb") as data:
        md5 = hashlib.file_digest(data, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return path.stat().st_size == file.size and md5 == (file.computed_md5 or file.supplied_md5 or md5).lower()


def _request(url: str) -> Request:
    if urlsplit(url).scheme not in ("http", "https"):
        raise PemwatchError(f"{url!r} is not a web address: check --api-url")
    return Request(url, headers={"User-Agent": "pemwatch"})
