"""Fetches models and data sets from the Hugging Face Hub."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from cricshot.errors import DataError, DiskFullError, ModelError, ServiceError
from cricshot.files import naming_a_full_disk
from cricshot.video.files import SUFFIXES

CONFIG, WEIGHTS = "config.json", "model.safetensors"
PATIENCE_S = 90.0
"""For each answer of the Hub's. A large commit may take it a minute."""
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TELEMETRY_OFF = "HF_HUB_DISABLE_TELEMETRY"


def turn_off_telemetry() -> None:
    """Unless the user has chosen. timm, transformers and Xet go by the client's setting."""
    if _TELEMETRY_OFF not in os.environ:
        os.environ[_TELEMETRY_OFF] = "1"
        # The client reads the variable once, and may have been imported before us.
        if constants := sys.modules.get("huggingface_hub.constants"):
            setattr(constants, _TELEMETRY_OFF, True)


def is_hub_id(text: str) -> bool:
    """``runs/typo`` is a mistyped folder if runs/ is there, and its name stays on this machine."""
    return bool(_HUB_ID.fullmatch(text)) and not Path(text).parent.is_dir()


def cached_first(repository: str, subject: str) -> Path:
    """The folder of a repository's files. With a copy at hand, the network is not touched."""
    return _cached(repository, (CONFIG, WEIGHTS)) or fetch_model(repository, subject)


def fetch_model(repository: str, subject: str, files: tuple[str, ...] = (CONFIG, WEIGHTS)) -> Path:
    """The folder of a repository's newest files, or of the last ones fetched when offline."""
    from huggingface_hub import constants
    from huggingface_hub.errors import (
        HFValidationError,
        RemoteEntryNotFoundError,
        RepositoryNotFoundError,
    )
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        with naming_a_full_disk(Path(constants.HF_HUB_CACHE)):
            return _download(repository, files)
    except DiskFullError:
        raise
    except RemoteEntryNotFoundError as error:
        raise ModelError(f"{subject} lacks {' or '.join(files)} on the Hub.") from error
    except (OSError, ValueError, httpx.HTTPError) as error:
        if folder := _cached(repository, files):
            return folder
        if isinstance(error, RepositoryNotFoundError | HFValidationError):
            raise ModelError(f"{subject} was not found on the Hub, or is private.") from None
        raise ModelError(f"{subject} is not cached, and {_cause(error)}.") from None


def _download(repository: str, files: tuple[str, ...]) -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked once: left to itself, the client would try a Hub that stalls for six minutes a file.
    address, patience_s = hf_hub_url(repository, files[0]), constants.HF_HUB_ETAG_TIMEOUT
    commit = get_hf_file_metadata(address, timeout=patience_s).commit_hash
    paths = [Path(hf_hub_download(repository, name, revision=commit)) for name in files]
    # This makes the commit the cache's latest. Any sooner, a failure would hide the last whole one.
    hf_hub_download(repository, files[0])
    return paths[0].parent


def _cached(repository: str, files: tuple[str, ...]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # A bundle's config may give any text for its backbone.
        copies = [try_to_load_from_cache(repository, name) for name in files]
        if all(isinstance(copy, str) for copy in copies):
            return Path(str(copies[0])).parent
    return None


def fetch_data_set(repository: str) -> Path:
    """The folder of a data set's videos and lists."""
    from huggingface_hub import snapshot_download

    videos = [f"*{spelling}" for suffix in SUFFIXES for spelling in (suffix, suffix.upper())]
    wanted = [*videos, "*metadata.*", "own_shots.json"]
    with reaching_hub(f"The data set {repository} could not be fetched"):
        folder = Path(snapshot_download(repository, repo_type="dataset", allow_patterns=wanted))
    if not any(folder.rglob("*")):
        raise DataError(f"{repository} holds no video files. Archives and Parquet are not read.")
    return folder


@contextmanager
def reaching_hub(failure: str) -> Iterator[None]:
    """Turns the client's errors into one sentence, and lets no request wait for ever."""
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    _limit_waiting()
    try:
        with naming_a_full_disk():
            yield
    except DiskFullError:
        raise
    except (OSError, ValueError, httpx.HTTPError) as error:
        # The error itself may quote the token, and a traceback would show it.
        raise ServiceError(f"{failure}: {_cause(error)}.") from None


def _cause(error: BaseException) -> str:
    from huggingface_hub import errors, get_token
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    match error:
        case errors.LocalEntryNotFoundError() if error.__cause__:
            return _cause(error.__cause__)
        case errors.LocalTokenNotFoundError():
            return "log in with `hf auth login`, or set HF_TOKEN"
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set"
        case errors.HfHubHTTPError() if error.response.status_code in (401, 403, 404):
            return "it is not there, or your token (`hf auth login`) does not allow it"
        case errors.HfHubHTTPError():
            return f"the Hub answered {error.response.status_code}"
        case httpx.LocalProtocolError() | UnicodeEncodeError():
            return "your token holds a character that no token has"
        case httpx.TimeoutException():
            return "the Hub did not answer in time"
    words = hidden(str(error).partition("\n")[0].rstrip("."), get_token())
    reached = not isinstance(error, httpx.TransportError)
    return f"the transfer failed ({words})" if reached else f"the Hub cannot be reached ({words})"


def hidden(text: str, token: str | None) -> str:
    """A server's or a library's words, fit for a log."""
    return text.replace(token, "[token]") if token else text


@cache
def _limit_waiting() -> None:
    """The client has no time limit but on downloads, and some of its calls ask for none."""
    from huggingface_hub import set_client_factory
    from huggingface_hub.utils._http import default_client_factory

    def limit(request: Any) -> None:
        limits = request.extensions["timeout"]
        request.extensions["timeout"] = {step: s or PATIENCE_S for step, s in limits.items()}

    def client() -> Any:
        made = default_client_factory()
        made.event_hooks["request"].append(limit)
        return made

    set_client_factory(client)
