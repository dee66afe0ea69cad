"""A folder of labelled clips, read without a store. The labels may be any sport's."""

from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from cricshot.dataset.folds import UNGROUPED
from cricshot.dataset.importers import ImportRecord, match_in_name
from cricshot.dataset.importers.folders import (
    folders_above,
    metadata_files,
    read_folder,
    read_video_folder,
)
from cricshot.dataset.labels import Annotation, Vocabulary, find_consensus
from cricshot.errors import DataError
from cricshot.shots import CANT_TELL, NO_SHOT, SOUND
from cricshot.video.files import listed, videos_under
from cricshot.wording import counted


@dataclass(frozen=True)
class Labelled:
    path: Path
    label: str
    source: str | None
    group: str | None
    fold: int | None
    fault: str | None


def read_labelled(root: Path, notes: list[str]) -> list[Labelled]:
    """If most labels are cricket shots, they get our names. Otherwise all stay as spelt."""
    vocabulary, lists = Vocabulary(), metadata_files(root)
    found = read_video_folder(root, lists) if lists else read_folder(root, vocabulary, True)
    if not lists and not all(vocabulary.find(label) for label in _labels(found.records)):
        # The importer goes by the shots that it knows, which serves here only for ``match/shot``.
        by_top = _by_top_folder(root)
        if any(map(vocabulary.find, _labels(by_top))) or not _is_cricket(found.records, vocabulary):
            found.records = by_top
            found.problems = found.problems if _is_cricket(by_top, vocabulary) else []
    is_cricket = _is_cricket(found.records, vocabulary)
    if found.problems:
        raise DataError(f"{root}: {found.problems[0]}.")
    notes += found.notes
    # Where any clip has a fault, one without is taken to be sound.
    good = SOUND if any(_annotation(record).faults for record in found.records) else None
    clips, spellings, unlabelled = [], dict[str, str](), []
    for record in found.records:
        label = _annotation(record).shot
        name = vocabulary.find(label) if label and is_cricket else None
        if record.file and label and name not in (NO_SHOT, CANT_TELL):
            name = name or spellings.setdefault(
                " ".join(normalize("NFKC", label).casefold().replace("_", " ").split()), label
            )
            group = None if (record.group or "").startswith(UNGROUPED) else record.group
            fault = next(iter(_annotation(record).faults), good)
            clips.append(Labelled(record.file, name, record.source, group, record.fold, fault))
        else:
            unlabelled.append(record.file.relative_to(root) if record.file else record.where)
    if unlabelled:
        count = counted(len(unlabelled), "video")
        notes.append(f"Passed over {count} without a label: {listed(unlabelled)}.")
    return clips


def _is_cricket(records: list[ImportRecord], vocabulary: Vocabulary) -> bool:
    return vocabulary.knows_most(_labels(records))


def _labels(records: list[ImportRecord]) -> set[str]:
    return {label for record in records if (label := _annotation(record).shot)}


def _annotation(record: ImportRecord) -> Annotation:
    return record.annotation or find_consensus(record.history).annotation


def _by_top_folder(root: Path) -> list[ImportRecord]:
    """``label/clip.mp4`` or ``label/match/clip.mp4``."""
    files = videos_under(root, tell=None)
    above = folders_above(root, files, lambda _: False)
    return [
        ImportRecord(
            file.name,
            file,
            group=match_in_name(file) or "/".join(folders[1:]) or None,
            annotation=Annotation(shot=folders[0] if folders else None),
        )
        for file, folders in zip(files, above, strict=True)
    ]
