"""Writes the store as a Hub-style video folder, which imports again whole."""

import json
import shutil
from pathlib import Path
from typing import Any

from cricshot.dataset.labels import Label, verdict
from cricshot.dataset.store import Store, StoredClip
from cricshot.files import new_folder

# JSON and not CSV: a spreadsheet would run a name that starts with "=".
METADATA, OWN_SHOTS = "metadata.jsonl", "own_shots.json"
_CARD = """\
---
task_categories: [video-classification]
tags: [cricket, cricshot]
configs:
  - config_name: default
    data_files: ["metadata.jsonl", "videos/*"]
---

# Cricket shots

{count} clips, exported from a CricShot store. Import them with `cricshot dataset import`.

`label` is the settled shot, and is null where `state` is not `settled`. Keep each `group` (a match
or a net session) on one side of any split; `fold` does. `history` holds every label given, as JSON.
The footage belongs to its makers: check that you may share it.
"""


def export(store: Store, out: Path) -> int:
    """Returns the number of clips. A visitor's clip is left out until an annotator has seen it."""
    histories = store.histories()
    clips = [clip for clip in store.clips() if verdict(histories[clip.id]).state != "suggested"]
    own = {shot.name: shot.description for shot in store.vocabulary().own}
    with new_folder(out) as folder:
        (folder / "videos").mkdir()
        rows = [_row(clip, histories[clip.id]) for clip in clips]
        for clip, row in zip(clips, rows, strict=True):
            shutil.copyfile(store.path(clip), folder / row["file_name"])
        for name, text in (
            (METADATA, "".join(json.dumps(row) + "\n" for row in rows)),
            (OWN_SHOTS, json.dumps(own, indent=1) + "\n"),
            ("README.md", _CARD.format(count=len(rows))),
        ):
            (folder / name).write_text(text, encoding="utf-8")
    return len(rows)


def _row(clip: StoredClip, history: list[Label]) -> dict[str, Any]:
    settled = verdict(history)
    reading = settled.reading.model_dump(mode="json")
    return {
        "file_name": f"videos/{clip.id[:16]}{clip.suffix}",
        "label": reading.pop("shot"),
        "state": settled.state,
        "name": clip.name,
        "source": clip.source,
        "group": clip.group,
        "fold": clip.fold,
        **reading,
        "history": json.dumps([label.model_dump(mode="json") for label in history]),
    }
