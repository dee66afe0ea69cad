"""The shot list as CSV and as JSON."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cricshot.innings.entries import Entry
from cricshot.innings.summary import shot_mix
from cricshot.innings.view import View
from cricshot.wording import clock

COLUMNS = (
    *("number", "start_s", "contact_s", "end_s", "shot", "confidence", "status", "batter", "hand"),
    *("standing", "model_shot", "time", "video", "counted_as"),
)
# A spreadsheet would run a cell that starts so; some take the full-width forms too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_csv(path: Path, *views: View) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        file.write(",".join(COLUMNS) + writer.dialect.lineterminator)
        for view in views:
            for entry in view.entries:
                row = _row(view, entry) | {"video": view.state.name}
                writer.writerow(_as_text(row[column]) for column in COLUMNS)


def write_json(path: Path, view: View) -> None:
    state = view.state
    document = {
        "video": state.name,
        "sha256": view.shots.id,
        "first_frame_s": None if state.start_s is None else view.extent.start_s,
        "duration_s": round(view.extent.end_s, 3),
        "model": state.model,
        "finished": state.finished,
        "totals": {"shots": dict(shot_mix(view.named)), "unsure": len(view.unsure)},
        "strokes": _described(view, view.counted),
        "replays": _described(view, view.replays),
    }
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def _described(view: View, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [
        _row(view, entry)
        | {
            "replay_of_s": entry.find.replay_of_s if entry.standing == "replay" else None,
            "slow_motion": entry.find.seems_slow,
            "probabilities": entry.find.probabilities,
            "commentary": view.lines[entry.id],
        }
        for entry in entries
    ]


def _row(view: View, entry: Entry) -> dict[str, Any]:
    find = entry.find
    return {
        "number": view.numbers.get(entry.id),
        "start_s": find.start_s,
        "contact_s": find.contact_s,
        "end_s": find.end_s,
        "shot": entry.shot,
        "confidence": entry.confidence,
        "status": entry.status,
        "batter": entry.edits.batter,
        "hand": entry.hand,
        "standing": entry.standing,
        "model_shot": find.shot,
        "time": clock(find.contact_s),
        "counted_as": _counted_as(entry),
    }


def _counted_as(entry: Entry) -> str | None:
    """The column to sum up by, since ``shot`` holds guesses too."""
    if entry.standing != "stroke":
        return None
    return entry.category


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
