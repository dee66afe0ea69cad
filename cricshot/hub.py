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
from typing import TYPE_CHECKING

from cricshot.errors import DataError, DiskFullError, ModelError, ServiceError
from cricshot.files import disk_full_errors

if TYPE_CHECKING:
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
FILES_PER_COMMIT, ENTRIES_PER_FOLDER = 100, 10_000
"""The Hub's limits. A larger commit may time out, and a larger folder is refused."""
PINNED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "timm/efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""Each pretrained model's commit. A bundle that names none was trained on this, so it stays."""
TIMEOUT_S = 90.0
"""How long to wait for each answer of the Hub's. A large commit may take it a minute."""
_HUB_ID = re.compile(r"(?P<owner>\w[\w.-]*)/(?P<name>\w[\w.-]*)(@(?P<revision>\w[\w./-]*))?")
_COMMIT = re.compile("[0-9a-f]{40}")
_TELEMETRY_OFF = "HF_HUB_DISABLE_TELEMETRY"


def turn_off_telemetry() -> None:
    """Turn the Hub client's telemetry off, unless the user has set it.

    timm, transformers and Xet go by the same setting.
    """
    if _TELEMETRY_OFF not in os.environ:
        os.environ[_TELEMETRY_OFF] = "1"
        # The client reads the variable once, and may have been imported before us.
        if constants := sys.modules.get("huggingface_hub.constants"):
            setattr(constants, _TELEMETRY_OFF, True)


def is_hub_id(text: str) -> bool:
    """Whether the text is ``owner/name`` or ``owner/name@revision``, and not `is_shadowed`."""
    return bool(_HUB_ID.fullmatch(text)) and not is_shadowed(text)


def is_shadowed(text: str) -> bool:
    """Whether what could be a Hub id starts with the name of a folder here.

    ``runs/typo`` is a mistyped folder if runs/ is there, and its name stays on this machine.
    """
    found = _HUB_ID.fullmatch(text)
    return found is not None and Path(found["owner"]).is_dir()


def fetch_pretrained(repository: str, subject: str, revision: str | None = None) -> Path:
    """Return a pretrained model's folder. If it is cached, the network is not touched."""
    files, revision = (CONFIG, WEIGHTS), revision or PINNED_REVISIONS.get(repository)
    source = f"{repository}@{revision}" if revision else repository
    folder = _cached_commit(source, files) or _cached(repository, files, revision)
    return folder or fetch_model(source, subject, files)


def fetch_model(source: str, subject: str, files: tuple[str, ...] = (CONFIG, WEIGHTS)) -> Path:
    """Return the folder with the `files` of ``id`` or ``id@revision``. `subject` opens any error.

    A branch, by default main, gives its newest commit, or the last one fetched when offline.
    """
    if folder := _cached_commit(source, files):
        return folder
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    repository, revision = _split(source)
    try:
        with disk_full_errors(_cache_folder()):
            return _download(repository, files, revision)
    except DiskFullError:
        raise
    except errors.RemoteEntryNotFoundError as error:
        raise ModelError(f"{subject} lacks {' or '.join(files)} on the Hub.") from error
    except errors.RevisionNotFoundError as error:
        raise ModelError(f"{subject} has no revision {revision or 'main'} on the Hub.") from error
    except (OSError, RuntimeError, ValueError, httpx.HTTPError) as error:
        if folder := _cached(repository, files, revision):
            return folder
        if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            said = f" ({_answer(error)})" if isinstance(error, errors.HfHubHTTPError) else ""
            raise ModelError(f"{subject} was not found on the Hub, or is private{said}.") from None
        raise ModelError(f"{subject} is not cached, and {_cause(error)}.") from None


def _split(source: str) -> tuple[str, str | None]:
    repository, _, revision = source.partition("@")
    return repository, revision or None


def _download(repository: str, files: tuple[str, ...], revision: str | None) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked once: left to itself, the client would try a Hub that stalls for six minutes a file.
    commit = get_hf_file_metadata(hf_hub_url(repository, files[0], revision=revision)).commit_hash
    paths = [Path(hf_hub_download(repository, name, revision=commit)) for name in files]
    # This makes the commit the cache's latest. Any sooner, a failure would hide the last whole one.
    hf_hub_download(repository, files[0], revision=revision)
    return paths[0].parent


def _cached_commit(source: str, files: tuple[str, ...]) -> Path | None:
    """Find ``id@commit`` by the cache's documented layout, as the client is slow to import."""
    if not (found := _HUB_ID.fullmatch(source)) or not _COMMIT.fullmatch(found["revision"] or ""):
        return None
    repository = _cache_folder() / f"models--{found['owner']}--{found['name']}"
    folder = repository / "snapshots" / found["revision"]
    return folder if all(os.path.isfile(folder / name) for name in files) else None  # noqa: PTH113


def _cache_folder() -> Path:
    """The Hub client's cache, by its documented environment variables."""
    home = os.environ.get("HF_HOME", f"{os.environ.get('XDG_CACHE_HOME', '~/.cache')}/huggingface")
    folder = os.environ.get("HF_HUB_CACHE", f"{home}/hub")
    # Path.expanduser raises for a container's user who has no home.
    return Path(os.path.expandvars(os.path.expanduser(folder)))  # noqa: PTH111


def _cached(repository: str, files: tuple[str, ...], revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # A bundle's config may give any text for its backbone.
        copies = [try_to_load_from_cache(repository, name, revision=revision) for name in files]
        if all(isinstance(copy, str) for copy in copies):
            return Path(str(copies[0])).parent
    return None


def fetch_data_set(source: str) -> Path:
    """Return the folder with the videos and lists of the data set ``id`` or ``id@revision``."""
    from huggingface_hub import snapshot_download

    from cricshot.video.files import SUFFIXES

    videos = [f"*{spelling}" for suffix in SUFFIXES for spelling in (suffix, suffix.upper())]
    wanted, (repository, revision) = [*videos, "*metadata.*", "own_shots.json"], _split(source)
    with hub_errors(f"The data set {source} could not be fetched"):
        folder = snapshot_download(
            repository, repo_type="dataset", revision=revision, allow_patterns=wanted
        )
    if not any(Path(folder).rglob("*")):
        raise DataError(f"{source} holds no video files. Archives and Parquet are not read.")
    return Path(folder)


def upload(
    api: "HfApi", repo_id: str, files: Mapping[str, Path | bytes], repo_type: str = "model"
) -> None:
    """Commits files under their paths in the repository, in order and in batches.

    Call it inside `hub_errors`. If it fails, the earlier batches stay on the Hub.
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
def hub_errors(failure: str) -> Iterator[None]:
    """Turns the client's errors into one sentence, and lets no request wait for ever."""
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    _set_timeouts()
    try:
        with disk_full_errors():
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
    words = re.sub(r"\[Errno -?\d+\] ", "", _one_line(str(error)))
    reached = not isinstance(error, httpx.TransportError)
    return f"the transfer failed ({words})" if reached else f"the Hub cannot be reached ({words})"


def _answer(error: "HfHubHTTPError") -> str:
    """The status of a refusal and the Hub's own words for it."""
    words = _one_line(error.server_message or "")
    return f"the Hub answered {error.response.status_code}" + (f', "{words}"' if words else "")


def _one_line(text: str) -> str:
    from huggingface_hub import get_token

    return textwrap.shorten(redact_token(text, get_token()), 500).rstrip(".")


def redact_token(text: str, token: str | None) -> str:
    """Replace the token in a server's or a library's words, so that they may be logged."""
    return text.replace(token, "[token]") if token else text


@cache
def _set_timeouts() -> None:
    """Limit each request's time. The client limits only downloads, and some calls ask for none."""
    from huggingface_hub import get_session, set_client_factory
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    def limit(request: httpx.Request) -> None:
        limits = request.extensions["timeout"]
        request.extensions["timeout"] = {step: s or TIMEOUT_S for step, s in limits.items()}

    # The client makes a new session after a failed connection, so a hook on this one would be lost.
    hooks = {"request": [*get_session().event_hooks["request"], limit]}
    set_client_factory(lambda: httpx.Client(event_hooks=hooks, follow_redirects=True, timeout=None))
