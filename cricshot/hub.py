"""Fetches models and data sets from the Hugging Face Hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cricshot.errors import DataError, ModelError, ServiceError
from cricshot.video.files import SUFFIXES

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_hub_id(text: str) -> bool:
    """``runs/typo`` is a mistyped folder if runs/ is there, and its name stays on this machine."""
    return bool(_HUB_ID.fullmatch(text)) and not Path(text).parent.is_dir()


def cached_first(repository: str, subject: str) -> Path:
    """The folder of a repository's files. With a copy at hand, the network is not touched."""
    from huggingface_hub import try_to_load_from_cache

    copies = [try_to_load_from_cache(repository, name) for name in (CONFIG, WEIGHTS)]
    if all(isinstance(copy, str) for copy in copies):
        return Path(str(copies[0])).parent
    return fetch_model(repository, subject)


def fetch_model(repository: str, subject: str, files: tuple[str, ...] = (CONFIG, WEIGHTS)) -> Path:
    """The folder of a repository's newest files, or of the last ones fetched when offline."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        return [Path(hf_hub_download(repository, name)) for name in files][-1].parent
    except LocalEntryNotFoundError as error:
        raise ModelError(f"{subject} is not cached, and the Hub could not supply it.") from error
    except EntryNotFoundError as error:
        raise ModelError(f"{subject} lacks {' or '.join(files)} on the Hub.") from error
    except (OSError, ValueError) as error:
        raise ModelError(f"{subject} was not found on the Hub, or is private.") from error
    except httpx.HTTPError as error:
        raise ModelError(f"{subject} could not be downloaded ({error}).") from error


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
    """Turns the client's errors into one sentence."""
    from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    try:
        yield
    except LocalTokenNotFoundError as error:
        raise ServiceError(f"{failure}: log in with `hf auth login`, or set HF_TOKEN.") from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        unseen = "it is not there, or your token (`hf auth login`) does not allow it"
        cause = unseen if status in (401, 403, 404) else f"the Hub answered {status}"
        raise ServiceError(f"{failure}: {cause}.") from error
    except (OSError, ValueError, httpx.HTTPError) as error:
        raise ServiceError(f"{failure} ({str(error).splitlines()[0]}).") from error
