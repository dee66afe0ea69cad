"""Downloads a public file once, and keeps it under CRICSHOT_HOME."""

import hashlib
from pathlib import Path

from cricshot.errors import DownloadError
from cricshot.files import atomic_file, read_retrying
from cricshot.workspace import workspace_folder

TIMEOUT_S = 15
MAX_BYTES = 100 * 2**20


def fetch(url: str, name: str, sha256: str) -> Path:
    """Return the local copy of `url`. A download gets its name only if it has this digest."""
    target = workspace_folder("downloads") / name
    if target.is_file() and hashlib.sha256(read_retrying(target)).hexdigest() == sha256:
        return target
    import httpx  # Slow to import, and seldom needed.

    try:
        content = _download(url)
    except httpx.HTTPStatusError as error:
        cause = f"the server answered {error.response.status_code}"
        raise DownloadError(f"{name} could not be downloaded ({cause}).") from error
    # The last two are what httpx raises for a kind of proxy that it cannot use.
    except (httpx.HTTPError, OSError, ImportError, ValueError) as error:
        raise DownloadError(f"{name} could not be downloaded ({error}).") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DownloadError(f"The download of {name} is not the expected file, so it was dropped.")
    try:
        with atomic_file(target) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise DownloadError(f"{name} could not be saved ({error.strerror}).") from error
    return target


def _download(url: str) -> bytes:
    import httpx

    # certifi's authorities, as python.org's build for macOS has none; and the system's, as an
    # office's proxy signs with one of its own.
    trust = httpx.create_ssl_context()
    trust.load_default_certs()
    content = bytearray()
    with httpx.stream("GET", url, verify=trust, timeout=TIMEOUT_S, follow_redirects=True) as answer:
        for chunk in answer.raise_for_status().iter_bytes():
            content += chunk
            if len(content) > MAX_BYTES:
                break
    return bytes(content)
