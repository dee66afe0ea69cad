"""Writes the store as a Hub-style video folder, which imports again with ids, folds and history."""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from tqdm import tqdm

from cricshot.dataset.labels import Label, find_consensus
from cricshot.dataset.pseudonyms import Pseudonyms
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError, VideoError
from cricshot.files import content_id, new_folder
from cricshot.video.reader import read_start_s
from cricshot.video.stripping import write_stripped
from cricshot.wording import counted, listed

# JSON and not CSV: a spreadsheet would run a name that starts with "=".
METADATA, OWN_SHOTS = "metadata.jsonl", "own_shots.json"
FILE_ID, CLIP_ID = "sha256", "original_sha256"
"""The columns that hold the hash of the exported file, and the id of its clip."""
SHORT_ID = 16
"""An exported file is named by this many characters of its clip's id."""
_CARD = """\
---
task_categories: [video-classification]
tags: [cricket, cricshot]
configs:
  - config_name: default
    data_files: ["metadata.jsonl", "videos/*/*"]
---

# Cricket shots

{count} clips, exported from a CricShot store. Import them with `cricshot dataset import`.
{privacy}

`label` is the settled shot, and is null where `state` is not `settled`. Keep each `group` (a match
or a net session) on one side of any split; `fold` does. `start_s`, `contact_s` and `end_s` are as a
player shows the file. `history` holds every label given, as JSON, with times from the first frame.
The footage belongs to its makers: check that you may share it.
"""
_STRIPPED = "The videos have no sound or tags, and every name is a pseudonym."
_ORIGINALS = "This is a backup: the videos have their sound and tags, and the names are real."


class OwnShot(BaseModel):
    """An entry of ``own_shots.json`` that needs more than its description."""

    description: str
    former_names: tuple[str, ...] = ()
    removed: bool = False


def export(
    store: Store, out: Path, originals: bool = False, tell: Callable[[str], object] | None = None
) -> int:
    """Write the clips, and return their number. `tell` is given a sentence on any left out.

    Unless the `originals` are asked for, videos are stripped, names become pseudonyms, and a
    visitor's clip is left out until an annotator has seen it.
    """
    clips, histories = store.clips(), store.histories()
    if not originals:
        waiting = [c for c in clips if find_consensus(histories[c.id]).state == "suggested"]
        clips = [clip for clip in clips if clip not in waiting]
        if waiting and tell:
            count = counted(len(waiting), "clip")
            tell(f"Left out {count} that only a visitor has labelled: {listed(waiting)}.")
    if lost := [clip for clip in clips if not store.path(clip).is_file()]:
        raise DataError(
            f"The store has lost the file of {listed(lost)}. Import each again, or remove it."
        )
    names, rows = None if originals else Pseudonyms(store), []
    with new_folder(out) as folder:
        for clip in tqdm(clips, "clips", delay=2, disable=None, leave=False):
            # The Hub allows 10,000 files in a folder.
            file = folder / "videos" / clip.id[:2] / f"{clip.id[:SHORT_ID]}{clip.suffix}"
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                rows.append(_write_clip(store, clip, histories[clip.id], file, names))
            except VideoError as error:
                raise DataError(f"{clip}: {error} Import it again, or remove it.") from error
        card = _CARD.format(count=len(rows), privacy=_ORIGINALS if originals else _STRIPPED)
        for name, text in (
            (METADATA, "".join(json.dumps(row) + "\n" for row in rows)),
            (OWN_SHOTS, json.dumps(_own_shots(store), indent=1) + "\n"),
            ("README.md", card),
        ):
            (folder / name).write_text(text, encoding="utf-8")
    return len(rows)


def _write_clip(
    store: Store, clip: StoredClip, history: list[Label], file: Path, names: Pseudonyms | None
) -> dict[str, Any]:
    """Write the clip's video, and return its line of metadata."""
    settled = find_consensus(history)
    if names:
        file, history = write_stripped(store.path(clip), file), list(map(names.label, history))
        source, group = names.of(clip.source), names.of(clip.group)
        clip = replace(clip, name=file.name, source=source, group=group)
    else:
        shutil.copyfile(store.path(clip), file)
    annotation = settled.annotation.shifted(read_start_s(file)).model_dump(mode="json")
    return {
        "file_name": file.relative_to(file.parents[2]).as_posix(),
        "label": annotation.pop("shot"),
        "state": settled.state,
        "name": clip.name,
        "source": clip.source,
        "group": clip.group,
        "fold": clip.fold,
        **annotation,
        FILE_ID: content_id(file),
        CLIP_ID: clip.id,
        "history": json.dumps([label.model_dump(mode="json") for label in history]),
    }


def _own_shots(store: Store) -> dict[str, Any]:
    vocabulary, entries = store.vocabulary(), dict[str, Any]()
    for shot in (*vocabulary.own, *vocabulary.removed):
        removed = shot in vocabulary.removed
        entry = OwnShot(description=shot.description, former_names=shot.aliases, removed=removed)
        entries[shot.name] = entry.model_dump() if shot.aliases or removed else shot.description
    return entries
