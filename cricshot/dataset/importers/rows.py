"""A row of named cells, from a spreadsheet or a Hub data set's metadata."""

import re
from collections.abc import Mapping, Sequence

from cricshot.dataset.corpus import FOLDS
from cricshot.dataset.importers.locate import Locator
from cricshot.dataset.importers.offer import Offer, match_in_name
from cricshot.dataset.labels import Reading
from cricshot.errors import DataError
from cricshot.shots import TECHNIQUE_FAULTS, spelling_key

# Where a list has several of a field's names, the first here is the one read.
_COLUMNS = {
    "file": ("file", "file_name", "video", "video_file", "video_name", "clip", "clip_name", "path",
             "file_path", "video_path"),
    "label": ("label", "shot", "shot_type", "shot_name", "class", "stroke", "category"),
    "source": ("source",),
    "group": ("group", "match", "match_id", "session"),
    "fold": ("fold",),
    "hand": ("hand", "batter_hand", "handedness"),
    "start_s": ("start_s", "start"),
    "contact_s": ("contact_s", "contact"),
    "end_s": ("end_s", "end"),
    "faults": ("faults", "fault"),
    "annotator": ("annotator", "labelled_by", "labeled_by"),
}  # fmt: skip
_BLANKS = frozenset({"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "nan", "null"})
_HANDS = {"r": "right", "rh": "right", "rhb": "right", "l": "left", "lh": "left", "lhb": "left"}
_NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_TIME = re.compile(rf"(?:00?:(?=\d+:))?(?:(\d+):)?({_NUMBER})\s*s?")
_LONGEST_TIME = 40
"""In characters. Many more would overflow a float."""


def columns_of(header: Sequence[str]) -> dict[str, int]:
    """The place of each field that the header has."""
    keys = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
    places = {}
    for name, spellings in _COLUMNS.items():
        if key := next((k for s in spellings if (k := s.replace("_", "")) in keys), None):
            if keys.count(key) > 1:
                raise DataError(f"Two columns are called {header[keys.index(key)].strip()!r}.")
            places[name] = keys.index(key)
    return places


def offer_of(where: str, cells: Mapping[str, str], locator: Locator) -> Offer:
    tidied = {name: " ".join(text.split()) for name, text in cells.items()}
    row = {name: text for name, text in tidied.items() if text.casefold() not in _BLANKS}
    if "file" not in row:
        raise DataError("it names no file")
    file = locator.find(cells["file"].strip())
    return Offer(
        where,
        file,
        source=row.get("source"),
        group=row.get("group") or match_in_name(file),
        fold=_fold(row["fold"]) if "fold" in row else None,
        reading=_reading(row),
        annotator=row.get("annotator"),
    )


def _reading(row: Mapping[str, str]) -> Reading:
    times = {name: _seconds(name, row[name]) for name in row if name.endswith("_s")}
    hand = _hand(row["hand"]) if "hand" in row else None
    faults = _faults(row.get("faults", ""))
    return Reading.model_validate(
        {"shot": row.get("label"), "hand": hand, "faults": faults, **times}
    )


def _fold(text: str) -> int:
    number = re.sub(r"[.,]0+$", "", text)
    if number not in map(str, FOLDS):
        raise DataError(f"the fold is {text!r}, and folds run from 0 to 4")
    return int(number)


def _seconds(name: str, text: str) -> float:
    """No clip lasts 1,000 seconds, so a comma can only be a decimal one."""
    if len(text) > _LONGEST_TIME or not (found := _TIME.fullmatch(text)):
        raise DataError(f"{name} is {text!r}, and should be seconds, such as 1.24")
    return 60 * int(found[1] or 0) + float(found[2].replace(",", "."))


def _hand(text: str) -> str:
    key = re.sub(r"hand(ed|er)?$", "", spelling_key(text))
    if (hand := _HANDS.get(key, key)) not in ("right", "left"):
        raise DataError(f"the hand is {text!r}, and should be right or left")
    return hand


def _faults(text: str) -> list[str]:
    known = {spelling_key(fault): fault for fault in TECHNIQUE_FAULTS}
    keys = {spelling_key(part) for part in re.split(r"[,;|]", text)} - {"", "good", "none"}
    if not keys <= known.keys():
        raise DataError(f"the faults are {text!r}, and should be of {', '.join(TECHNIQUE_FAULTS)}")
    return sorted(known[key] for key in keys)
