"""The public clips, joined with the marks that we made on them."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from cricshot.arrays import Floats
from cricshot.dataset.folds import FOLDS
from cricshot.dataset.importers.tables import read_sheet
from cricshot.errors import DataError
from cricshot.shots import SOUND, TECHNIQUE_FAULTS, find_shot, spelling_key

MARKS = Path(__file__).parent / "marks"
FEWEST_CLIPS = 10
"""A shot with fewer clips than this is left out of the model."""

DELIVERIES, NOT_BATTING, SINGLES = "deliveries", "not_batting", "singles"


@dataclass(frozen=True)
class Marks:
    """A clip's stroke as read from a contact sheet (model-labelled). Numbers are frames, from 0."""

    contact: int | None
    """None where no stroke is played."""
    first: int
    last: int
    """The striker is in view, in one camera shot, from `first` to `last`."""
    left_handed: bool
    other_contacts: tuple[int, ...]


@dataclass(frozen=True)
class Example:
    path: Path
    source: str
    fold: int
    group: str
    label: str | None = None
    marks: Marks | None = None
    fault: str | None = None
    """Its source's word on the technique: ``good``, or a fault."""

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def has_stroke(self) -> bool:
        """Whether a contact is marked, without which a clip cannot be learnt from."""
        return self.marks is not None and self.marks.contact is not None

    @property
    def model_labelled(self) -> bool:
        return self.source == DELIVERIES

    @property
    def in_benchmark(self) -> bool:
        """Whether it counts towards the headline figures: labelled by its source, not by us."""
        return self.source not in (DELIVERIES, NOT_BATTING, SINGLES)


@dataclass(frozen=True)
class Boxes:
    """The teacher's boxes in one frame, each (N, 4), in pixels of the file's own picture."""

    striker: Floats
    others: Floats


def load_corpus(folder: Path) -> list[Example]:
    """The clips of a data folder: `clips.csv`, `deliveries.csv` and `not_batting/`."""
    strokes = {row["clip"]: row for row in _rows(MARKS / "strokes.csv", "clip")}
    columns = ("file", "group", "fold")
    examples = [
        _example(folder, row, _plain(row["source"]), row["label"])
        for row in _rows(folder / "clips.csv", *columns, "source", "label")
    ] + [
        _example(folder, row, DELIVERIES, strokes.get(Path(row["file"]).stem, {}).get("shot"))
        for row in _rows(folder / "deliveries.csv", *columns)
    ]
    # These few are spread by their origin, so that each is held out together with its lookalikes.
    others = [r for r in _rows(folder / "other.csv", "file", "repo") if NOT_BATTING in r["file"]]
    origins = sorted({row["repo"] for row in others})
    for row in others:
        fold = str(origins.index(row["repo"]) % len(FOLDS))
        examples.append(_example(folder, row | {"group": row["repo"], "fold": fold}, NOT_BATTING))
    for name, count in Counter(example.id for example in examples).most_common(1):
        if count > 1:
            raise DataError(f"The clip {name} is listed twice, so it could be scored on itself.")
    return [replace(e, marks=_marks(strokes[e.id])) if e.id in strokes else e for e in examples]


def shots_to_learn(examples: list[Example]) -> tuple[str, ...]:
    counts = Counter(example.label for example in examples if example.has_stroke)
    return tuple(sorted(name for name, n in counts.items() if name and n >= FEWEST_CLIPS))


def load_boxes() -> dict[str, dict[int, Boxes]]:
    """Clip id to frame number to boxes."""
    boxes: dict[str, dict[int, Boxes]] = defaultdict(dict)
    for row in _rows(MARKS / "boxes.csv", "clip"):
        striker, others = (
            np.array(row[column].replace(";", " ").split(), float).reshape(-1, 4)
            for column in ("striker", "others")
        )
        boxes[row["clip"]][int(row["frame"])] = Boxes(striker, others)
    return dict(boxes)


def _example(folder: Path, row: dict[str, str], source: str, label: str | None = None) -> Example:
    path = folder / row["file"]
    if not path.is_file():
        raise DataError(f"{row['file']} is listed but is not in {folder}.")
    if row["fold"] not in map(str, FOLDS):
        raise DataError(f"{row['file']} has the fold {row['fold']!r}; folds run from 0 to 4.")
    shot = find_shot(label or "")
    name = shot.name if shot else _plain(label or "") or None
    return Example(path, source, int(row["fold"]), row["group"], name, fault=_fault(row))


def _plain(name: str) -> str:
    """So that one name, typed twice, is not taken for two."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _fault(row: dict[str, str]) -> str | None:
    text = row.get("fault", "")
    names = {spelling_key(name): name for name in (SOUND, *TECHNIQUE_FAULTS)}
    if text and spelling_key(text) not in names:
        known = ", ".join(names.values())
        raise DataError(f"{row['file']} has the fault {text!r}; leave it empty, or use: {known}.")
    return names.get(spelling_key(text))


def _marks(row: dict[str, str]) -> Marks:
    contact = int(row["contact"]) if row["contact"] else None
    others = tuple(map(int, row["other_contacts"].split()))
    return Marks(contact, int(row["first"]), int(row["last"]), row["hand"] == "left", others)


def _rows(path: Path, *columns: str) -> list[dict[str, str]]:
    sheet = read_sheet(path, lambda cells: len({*columns} & {*map(str.lower, cells)}))
    header = [name.lower() for name in sheet[0][1]] if sheet else []
    if missing := [column for column in columns if column not in header]:
        raise DataError(f"The header line of {path} lacks the column {missing[0]!r}.")
    return [dict(zip_longest(header, cells[: len(header)], fillvalue="")) for _, cells in sheet[1:]]
