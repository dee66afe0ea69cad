"""Reads a folder of clips, labelled by its subfolders or by Hub-style metadata files."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cricshot.dataset.export import CLIP_ID, FILE_ID, METADATA, OWN_SHOTS, OwnShot
from cricshot.dataset.importers import ImportBatch, ImportRecord, match_in_name
from cricshot.dataset.importers.tables import (
    VideoLocator,
    columns_of,
    read_csv_list,
    read_text,
    row_record,
)
from cricshot.dataset.labels import Annotation, Label, Vocabulary, find_consensus
from cricshot.errors import DataError
from cricshot.files import content_id
from cricshot.shots import Shot, spelling_key
from cricshot.video.files import videos_under
from cricshot.wording import counted, listed

_HISTORY, _SHOTS = TypeAdapter(tuple[Label, ...]), TypeAdapter(dict[str, str | OwnShot])

# These say how a data set is laid out, and neither which shot nor which match a clip is of.
_LAYOUT = (
    *("clips", "data", "dataset", "videos", "unlabeled", "unlabelled"),
    *("dev", "test", "testing", "train", "training", "val", "valid", "validation"),
)


def read_tree(root: Path, vocabulary: Vocabulary, labelled: bool) -> ImportBatch:
    """Read a folder by its metadata files, or by its subfolders' names if it has none."""
    lists = metadata_files(root)
    if not lists and any(root.glob("**/metadata.parquet")):
        raise DataError("Its labels are in metadata.parquet, and only CSV and JSON Lines are read.")
    return read_video_folder(root, lists) if lists else read_folder(root, vocabulary, labelled)


def read_folder(root: Path, vocabulary: Vocabulary, labelled: bool) -> ImportBatch:
    """Read clips by the folders above them: one names a clip's shot, and any others its group."""
    name = root.resolve().name
    batch = ImportBatch(name)
    files = videos_under(root, batch.notes.append)
    if not files:
        raise DataError(" ".join([f"There are no videos in {root}.", *batch.notes]))
    # An alias will not do here: a folder called "cut" or "late" need not hold that shot.
    is_a_shot = spelling_key(name) in (spelling_key(shot.name) for shot in vocabulary.shots)
    for file, folders in zip(files, folders_above(root, files, vocabulary.find), strict=True):
        place = file.relative_to(root)
        shots = [name] * is_a_shot + [part for part in folders if vocabulary.find(part)]
        label = next(iter(shots or folders[-1:]), None) if labelled else None
        others = [part for part in folders if part not in (*shots, label)]
        # "sweep/reverse" is more likely a shot than a match.
        shots += [s for a in shots for b in others for s in (f"{a} {b}", f"{b} {a}")]
        meanings = sorted({meaning for text in shots if (meaning := vocabulary.find(text))})
        if labelled and len(meanings) > 1:
            batch.problems.append(f"{place}: its folders say both {' and '.join(meanings)}")
        else:
            group = match_in_name(file) or "/".join(others) or None
            annotation = Annotation(shot=label)
            batch.records.append(
                ImportRecord(place.as_posix(), file, group=group, annotation=annotation)
            )
    return batch


def folders_above(
    root: Path, files: Sequence[Path], is_label: Callable[[str], object]
) -> list[list[str]]:
    """Return, for each file, the folders under the root that may name its label or its match."""
    parts = [file.relative_to(root).parts[:-1] for file in files]
    above = [[name for name in names if spelling_key(name) not in _LAYOUT] for names in parts]
    # An archive often unpacks into one more folder, which is no match of its own.
    while all(len(f) > 1 and f[0] == above[0][0] for f in above) and not is_label(above[0][0]):
        above = [folders[1:] for folders in above]
    return above


def metadata_files(root: Path) -> list[Path]:
    """Find a Hub-style folder's metadata files, at its top or in each split's folder."""
    patterns = (f"{folder}{name}" for folder in ("", "*/") for name in (METADATA, "metadata.csv"))
    return [path for pattern in patterns for path in sorted(root.glob(pattern))]


def read_video_folder(root: Path, lists: list[Path]) -> ImportBatch:
    """Read a Hub-style video folder, such as an export, by its metadata files."""
    batch = ImportBatch(root.resolve().name)
    for name, entry in _own_shots(root / OWN_SHOTS).items():
        shots = batch.removed_shots if entry.removed else batch.own_shots
        shots.append(Shot(name, "own", entry.description, aliases=entry.former_names))
    for path in lists:
        read = read_csv_list if path.suffix == ".csv" else read_lines
        part, place = read(path, VideoLocator(path.parent, anywhere=False)), path.relative_to(root)
        batch.records += [replace(r, where=f"{place}, {r.where}") for r in part.records]
        batch.problems += [f"{place}, {problem}" for problem in part.problems]
        batch.notes += part.notes
    taken = {record.file for record in batch.records}
    if rest := [f.relative_to(root) for f in videos_under(root, tell=None) if f not in taken]:
        count = counted(len(rest), "video")
        batch.notes.append(f"Passed over {count} with no good line of metadata: {listed(rest)}.")
    return batch


def read_lines(path: Path, locator: VideoLocator) -> ImportBatch:
    """Read a JSON Lines list of clips."""
    batch = ImportBatch(path.stem)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        where = f"line {number}"
        try:
            if line.strip():
                batch.records.append(_line_record(where, json.loads(line), locator))
        except ValidationError:
            batch.problems.append(f"{where}: its history is not as CricShot writes it")
        except (DataError, OSError, ValueError, RecursionError) as error:
            batch.problems.append(f"{where}: {error}")
    return batch


def _line_record(where: str, fields: Any, locator: VideoLocator) -> ImportRecord:
    if not isinstance(fields, dict):
        raise DataError("it is not a JSON object")
    values = list(fields.values())
    cells = {name: _text(values[place]) for name, place in columns_of(list(fields)).items()}
    if not fields.get("history"):
        return row_record(where, cells, locator)
    # The other columns only sum up the history, unless somebody has edited the label since.
    history = _HISTORY.validate_json(_text(fields["history"]))
    shot = cells.get("label") or None
    record = row_record(where, {name: cells.get(name, "") for name in ("file", "fold")}, locator)
    return replace(
        record,
        clip_id=_claimed_id(fields, record),
        name=_text(fields.get("name")) or None,
        source=cells.get("source") or None,
        group=cells.get("group") or None,
        history=history,
        annotation=None if shot == find_consensus(history).shot else Annotation(shot=shot),
    )


def _claimed_id(fields: dict[str, Any], record: ImportRecord) -> str | None:
    """The id of the clip that the exported file was made from."""
    if not (clip_id := _text(fields.get(CLIP_ID))):
        return None
    if not re.fullmatch("[0-9a-f]{64}", clip_id):
        raise DataError(f"its {CLIP_ID} is not a SHA-256")
    if record.file and content_id(record.file) != fields.get(FILE_ID):
        raise DataError(
            f"{record.file.name} is not the video that was exported. Put that back, or delete the "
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
