"""Fetches from the Hugging Face Hub, and uploads to it."""

import os
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from cricshot.errors import DataError, DiskFullError, ModelError, ServiceError
from cricshot.files import naming_a_full_disk
from cricshot.video.files import SUFFIXES

if TYPE_CHECKING:
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
FILES_PER_COMMIT, ENTRIES_PER_FOLDER = 100, 10_000
"""The Hub's limits. A larger commit may time out, and a larger folder is refused."""
PINNED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""Each pretrained model's commit. A bundle that names none was trained on this, so it stays."""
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


def cached_first(repository: str, subject: str, revision: str | None = None) -> Path:
    """The folder of a pretrained model. With a copy at hand, the network is not touched."""
    files, revision = (CONFIG, WEIGHTS), revision or PINNED_REVISIONS.get(repository)
    return _cached(repository, files, revision) or fetch_model(repository, subject, files, revision)


def fetch_model(
    repository: str,
    subject: str,
    files: tuple[str, ...] = (CONFIG, WEIGHTS),
    revision: str | None = None,
) -> Path:
    """The folder of a commit's files: by default the newest, or the last fetched when offline."""
    from huggingface_hub import constants
    from huggingface_hub.errors import (
        HFValidationError,
        RemoteEntryNotFoundError,
        RepositoryNotFoundError,
        RevisionNotFoundError,
    )
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        with naming_a_full_disk(Path(constants.HF_HUB_CACHE)):
            return _download(repository, files, revision)
    except DiskFullError:
        raise
    except RemoteEntryNotFoundError as error:
        raise ModelError(f"{subject} lacks {' or '.join(files)} on the Hub.") from error
    except RevisionNotFoundError as error:
        raise ModelError(f"{subject} has no revision {revision or 'main'} on the Hub.") from error
    except (OSError, RuntimeError, ValueError, httpx.HTTPError) as error:
        if folder := _cached(repository, files, revision):
            return folder
        if isinstance(error, RepositoryNotFoundError | HFValidationError):
            said = f" ({_answer(error)})" if isinstance(error, RepositoryNotFoundError) else ""
            raise ModelError(f"{subject} was not found on the Hub, or is private{said}.") from None
        raise ModelError(f"{subject} is not cached, and {_cause(error)}.") from None


def _download(repository: str, files: tuple[str, ...], revision: str | None) -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked once: left to itself, the client would try a Hub that stalls for six minutes a file.
    address = hf_hub_url(repository, files[0], revision=revision)
    commit = get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT).commit_hash
    paths = [Path(hf_hub_download(repository, name, revision=commit)) for name in files]
    # This makes the commit the cache's latest. Any sooner, a failure would hide the last whole one.
    hf_hub_download(repository, files[0], revision=revision)
    return paths[0].parent


def _cached(repository: str, files: tuple[str, ...], revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # A bundle's config may give any text for its backbone.
        copies = [try_to_load_from_cache(repository, name, revision=revision) for name in files]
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


def upload(
    api: "HfApi", repo_id: str, files: Mapping[str, Path | bytes], repo_type: str = "model"
) -> None:
    """Commits files under their paths in the repository, in order and in batches.

    Call it inside `reaching_hub`. If it fails, the earlier batches stay on the Hub.
    """
    from huggingface_hub import CommitOperationAdd

    paths = [PurePosixPath(name) for name in files]
    entries = {entry for path in paths for entry in (path, *path.parents[:-1])}
    for folder, count in Counter(entry.parent for entry in entries).items():
        if count > ENTRIES_PER_FOLDER:
            raise ServiceError(
                f"Nothing was uploaded to {repo_id}: the folder {folder}/ would hold {count:,} "
                f"entries, and the Hub allows {ENTRIES_PER_FOLDER:,}."
            )
    names = list(files)
    for start in range(0, len(names), FILES_PER_COMMIT):
        batch = names[start : start + FILES_PER_COMMIT]
        api.create_commit(
            repo_id,
            [CommitOperationAdd(name, files[name]) for name in batch],
            commit_message=f"Add files {start + 1} to {start + len(batch)} of {len(names)}",
            repo_type=repo_type,
        )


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
    except (OSError, RuntimeError, ValueError, httpx.HTTPError) as error:
        # The error itself may quote the token, and a traceback would show it.
        raise ServiceError(f"{failure}: {_cause(error)}.") from None


def _cause(error: BaseException) -> str:
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    match error:
        # The client wraps a large file's failure in a RuntimeError that gives only the file's name.
        case errors.LocalEntryNotFoundError() | RuntimeError() if error.__cause__:
            return _cause(error.__cause__)
        case errors.LocalTokenNotFoundError():
            return "log in with `hf auth login`, or set HF_TOKEN"
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set"
        case errors.HfHubHTTPError() if error.response.status_code in (401, 403, 404):
            advice = "it is not there, or your token (`hf auth login`) does not allow it"
            return f"{advice} ({_answer(error)})"
        case errors.HfHubHTTPError():
            return _answer(error)
        case httpx.LocalProtocolError() | UnicodeEncodeError():
            return "your token holds a character that no token has"
        case httpx.TimeoutException():
            return "the Hub did not answer in time"
    words = _one_line(str(error))
    reached = not isinstance(error, httpx.TransportError)
    return f"the transfer failed ({words})" if reached else f"the Hub cannot be reached ({words})"


def _answer(error: "HfHubHTTPError") -> str:
    """The status of a refusal and the Hub's own words for it."""
    words = _one_line(error.server_message or "")
    return f"the Hub answered {error.response.status_code}" + (f', "{words}"' if words else "")


def _one_line(text: str) -> str:
    from huggingface_hub import get_token

    return textwrap.shorten(hidden(text, get_token()), 500).rstrip(".")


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
