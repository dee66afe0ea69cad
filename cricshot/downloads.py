"""Fetch a public file once, and keep it under CRICSHOT_HOME."""

import hashlib
import http.client
import urllib.request
from collections.abc import Callable
from pathlib import Path

from cricshot.errors import DownloadError
from cricshot.files import replacing
from cricshot.home import home

TIMEOUT_S = 15
MOST_BYTES = 100 * 2**20


def has_sha256(digest: str) -> Callable[[bytes], bool]:
    return lambda content: hashlib.sha256(content).hexdigest() == digest


def fetch(url: str, name: str, is_right: Callable[[bytes], bool]) -> Path:
    """The local copy of `url`. A file gets its final name only once it has passed `is_right`."""
    target = home() / "downloads" / name
    if target.is_file():
        return target
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response:
            content = response.read(MOST_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"{name} could not be downloaded ({error}).") from error
    if not is_right(content):
        raise DownloadError(f"The download of {name} is not the expected file, so it was dropped.")
    try:
        with replacing(target) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise DownloadError(f"{name} could not be saved ({error.strerror}).") from error
    return target
