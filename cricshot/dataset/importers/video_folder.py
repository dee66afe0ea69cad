"""A Hub-style video folder: clips, and a ``metadata.jsonl`` or ``metadata.csv`` that lists them."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cricshot.dataset.export import CLIP_ID, FILE_ID, METADATA, OWN_SHOTS, OwnShot
from cricshot.dataset.importers.csv_list import read_table
from cricshot.dataset.importers.locate import Locator
from cricshot.dataset.importers.offer import Found, Offer
from cricshot.dataset.importers.rows import columns_of, offer_of
from cricshot.dataset.importers.table import read_text
from cricshot.dataset.labels import Label, Reading, verdict
from cricshot.errors import DataError
from cricshot.files import content_id
from cricshot.shots import Shot
from cricshot.video.files import listed, videos_under
from cricshot.wording import counted

_HISTORY, _SHOTS = TypeAdapter(tuple[Label, ...]), TypeAdapter(dict[str, str | OwnShot])


def metadata_files(root: Path) -> list[Path]:
    """At the top, or one in each split's folder."""
    patterns = (f"{folder}{name}" for folder in ("", "*/") for name in (METADATA, "metadata.csv"))
    return [path for pattern in patterns for path in sorted(root.glob(pattern))]


def read_video_folder(root: Path, lists: list[Path]) -> Found:
    found = Found(root.resolve().name)
    for name, entry in _own_shots(root / OWN_SHOTS).items():
        shots = found.removed_shots if entry.removed else found.own_shots
        shots.append(Shot(name, "own", entry.description, aliases=entry.former_names))
    for path in lists:
        read = read_table if path.suffix == ".csv" else read_lines
        part, place = read(path, Locator(path.parent, anywhere=False)), path.relative_to(root)
        found.offers += [replace(offer, where=f"{place}, {offer.where}") for offer in part.offers]
        found.problems += [f"{place}, {problem}" for problem in part.problems]
        found.notes += part.notes
    taken = {offer.file for offer in found.offers}
    if rest := [f.relative_to(root) for f in videos_under(root, tell=None) if f not in taken]:
        count = counted(len(rest), "video")
        found.notes.append(f"Passed over {count} with no good line of metadata: {listed(rest)}.")
    return found


def read_lines(path: Path, locator: Locator) -> Found:
    found = Found(path.stem)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        where = f"line {number}"
        try:
            if line.strip():
                found.offers.append(_offer(where, json.loads(line), locator))
        except ValidationError:
            found.problems.append(f"{where}: its history is not as CricShot writes it")
        except (DataError, OSError, ValueError, RecursionError) as error:
            found.problems.append(f"{where}: {error}")
    return found


def _offer(where: str, fields: Any, locator: Locator) -> Offer:
    if not isinstance(fields, dict):
        raise DataError("it is not a JSON object")
    values = list(fields.values())
    cells = {name: _text(values[place]) for name, place in columns_of(list(fields)).items()}
    if not fields.get("history"):
        return offer_of(where, cells, locator)
    # The other columns only sum up the history, unless somebody has edited the label since.
    history = _HISTORY.validate_json(_text(fields["history"]))
    shot = cells.get("label") or None
    offer = offer_of(where, {name: cells.get(name, "") for name in ("file", "fold")}, locator)
    return replace(
        offer,
        clip_id=_claimed_id(fields, offer),
        name=_text(fields.get("name")) or None,
        source=cells.get("source") or None,
        group=cells.get("group") or None,
        history=history,
        reading=None if shot == verdict(history).reading.shot else Reading(shot=shot),
    )


def _claimed_id(fields: dict[str, Any], offer: Offer) -> str | None:
    """The id of the clip that the exported file was made from."""
    if not (clip_id := _text(fields.get(CLIP_ID))):
        return None
    if not re.fullmatch("[0-9a-f]{64}", clip_id):
        raise DataError(f"its {CLIP_ID} is not a SHA-256")
    if offer.file and content_id(offer.file) != fields.get(FILE_ID):
        raise DataError(
            f"{offer.file.name} is not the video that was exported. Put that back, or delete the "
            f"line's {CLIP_ID} to import this one as a new clip"
        )
    return clip_id


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def _own_shots(path: Path) -> dict[str, OwnShot]:
    try:
        shots = _SHOTS.validate_json(read_text(path)) if path.is_file() else {}
    except ValidationError as error:
        raise DataError(f"{path} should map each shot's name to its description.") from error
    return {n: OwnShot(description=s) if isinstance(s, str) else s for n, s in shots.items()}
