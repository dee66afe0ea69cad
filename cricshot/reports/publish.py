"""Pushes a bundle and its model card to the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from cricshot.errors import ModelError
from cricshot.hub import CONFIG, WEIGHTS, hub_errors
from cricshot.models.memory import MEMORY
from cricshot.models.registry import architecture_of, read_model_config
from cricshot.reports.candidate import REPORT
from cricshot.reports.model_card import CARD, EVALUATION, NO_TERMS

BUNDLE_FILES = (CONFIG, WEIGHTS, MEMORY, CARD, EVALUATION, REPORT)
"""Whatever else lies in a bundle's folder stays on this machine."""


def publish(folder: Path, repository: str, public: bool = False) -> str:
    """Push a bundle in one commit, so that nobody fetches half, and return its address."""
    architecture_of(folder).check_bundle(folder)
    name = read_model_config(folder).name
    if not (folder / CARD).is_file():
        raise ModelError(f"{folder} has no {CARD}, and a model is not published without its terms.")
    if NO_TERMS.strip().encode() in (folder / CARD).read_bytes():
        raise ModelError(f"First write the clips' credit and terms at the end of {folder / CARD}.")
    api = HfApi()
    with hub_errors(f"{repository} could not be published"):
        created = api.create_repo(repository, private=not public, exist_ok=True)
        there = api.model_info(created.repo_id)
        if not there.private and not public:
            raise ModelError(f"{created.repo_id} is public. Add --public to publish to it anyway.")
        held = {file.rfilename for file in there.siblings or ()}
        ours = [file for file in BUNDLE_FILES if (folder / file).is_file()]
        changes = [CommitOperationAdd(file, folder / file) for file in ours]
        stale = [CommitOperationDelete(file) for file in held & {*BUNDLE_FILES} - {*ours}]
        api.create_commit(created.repo_id, [*changes, *stale], commit_message=f"Publish {name}")
        if public and there.private:
            api.update_repo_settings(created.repo_id, private=False)
    return str(created)
