"""Fetches a model's two files from the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from cricshot.errors import ModelError

CONFIG, WEIGHTS = "config.json", "model.safetensors"


def cached_first(repository: str, subject: str) -> Path:
    """The folder of a repository's files. With a copy at hand, the network is not touched."""
    copies = [try_to_load_from_cache(repository, name) for name in (CONFIG, WEIGHTS)]
    if all(isinstance(copy, str) for copy in copies):
        return Path(str(copies[0])).parent
    return fetch_model(repository, subject)


def fetch_model(repository: str, subject: str) -> Path:
    """The folder of a repository's newest files, or of the last ones fetched when offline."""
    try:
        hf_hub_download(repository, CONFIG)
        return Path(hf_hub_download(repository, WEIGHTS)).parent
    except LocalEntryNotFoundError as error:
        raise ModelError(f"{subject} is not cached, and the Hub could not supply it.") from error
    except EntryNotFoundError as error:
        raise ModelError(f"{subject} lacks {CONFIG} or {WEIGHTS} on the Hub.") from error
    except (OSError, ValueError) as error:
        raise ModelError(f"{subject} was not found on the Hub, or is private.") from error
