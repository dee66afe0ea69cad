"""The labelled clips that models are compared on: the public data folder, or any sport's."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

from cricshot.dataset.corpus import DELIVERIES, NOT_BATTING, SINGLES, Example, load_corpus
from cricshot.dataset.duplicates import DuplicateIndex, Fingerprint
from cricshot.dataset.folds import FOLDS
from cricshot.dataset.importers.labelled import Labelled, read_labelled
from cricshot.errors import DataError, VideoError
from cricshot.files import content_id
from cricshot.training.cache import Shelf, code_digest, digest
from cricshot.video.reader import read_clip
from cricshot.wording import counted, printable

FEWEST_PER_LABEL = len(FOLDS)
"""A label with fewer is left out."""
_MOST_NAMED = 5
_PUBLIC_SOURCES = {"battingedge", "commentary", "sensei"}


@dataclass(frozen=True)
class Clips:
    name: str
    id: str
    """The same for the same clips, labels, groups and folds, wherever they lie."""
    labels: tuple[str, ...]
    scored: list[Example]
    extra: list[Example] = field(default_factory=list)
    """Of the same labels, to learn from and never to score."""
    listed: bool = False
    """Whether they come from a data folder with ``clips.csv``."""
    notes: tuple[str, ...] = ()

    @property
    def public(self) -> bool:
        return {example.source for example in self.scored} <= _PUBLIC_SOURCES


def read_clips(folder: Path) -> Clips:
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    name, notes = Path(os.path.abspath(folder)).name, list[str]()  # noqa: PTH100
    if listed := (folder / "clips.csv").is_file():
        examples = load_corpus(folder)
        scored = [e for e in examples if e.in_benchmark and e.label]
        labels = _common([e.label or "" for e in scored], notes)
        scored = [e for e in scored if e.label in labels]
        extra = [e for e in examples if not e.in_benchmark and e.label in labels]
    else:
        found = read_labelled(folder, notes)
        labels = _common([clip.label for clip in found], notes)
        scored, extra = _placed([clip for clip in found if clip.label in labels], name, notes), []
    folds: dict[str, int] = {}
    for example in (*scored, *extra):
        if folds.setdefault(example.group, example.fold) != example.fold:
            raise DataError(f"The group {example.group} lies in two folds; a group belongs in one.")
    if empty := sorted({*FOLDS} - {example.fold for example in scored}):
        raise DataError(f"Fold {empty[0]} has no clips, and all five folds need some.")
    return Clips(name, examples_id([*scored, *extra]), labels, scored, extra, listed, tuple(notes))


def examples_id(examples: Sequence[Example]) -> str:
    """The order counts, since the splits are dealt from it."""
    rows = (
        (content_id(e.path), e.label, e.group, e.fold, e.in_benchmark, e.fault) for e in examples
    )
    return digest(*(ascii(row).encode() for row in rows))[:12]


def _own_source(name: str) -> str:
    """In the public data folder, some sources' names keep their clips from being scored."""
    return f"{name} clips" if name in (DELIVERIES, NOT_BATTING, SINGLES) else name


def _common(labels: Sequence[str], notes: list[str]) -> tuple[str, ...]:
    counts = Counter(labels)
    kept = tuple(sorted(label for label, count in counts.items() if count >= FEWEST_PER_LABEL))
    if len(kept) < 2:
        raise DataError(f"Training needs two labels with at least {FEWEST_PER_LABEL} clips each.")
    if rare := sorted({*counts} - {*kept}):
        notes.append(f"Left out, with under {FEWEST_PER_LABEL} clips each: {', '.join(rare)}.")
    return kept


def _placed(found: Sequence[Labelled], source: str, notes: list[str]) -> list[Example]:
    """Copies of one piece of footage join one group. Folds are dealt unless every clip has one."""
    groups = _groups(found)
    if alone := sum(clip.group is None for clip in found):
        notes.append(
            f"Nothing says which match {counted(alone, 'clip')} came from, so grouped folds keep "
            "only their near-duplicates together, and still flatter."
        )
    examples = [
        Example(
            clip.path,
            _own_source(clip.source or source),
            clip.fold or 0,
            group,
            clip.label,
            fault=clip.fault,
        )
        for clip, group in zip(found, groups, strict=True)
    ]
    if all(clip.fold is not None for clip in found):
        return examples
    if len({*groups}) < len(FOLDS):
        raise DataError(
            f"Five folds need five matches or sessions, and there are {len({*groups})}."
        )
    dealer = StratifiedGroupKFold(len(FOLDS), shuffle=True, random_state=0)
    for fold, (_, rows) in enumerate(dealer.split(groups, [c.label for c in found], groups)):
        for row in rows:
            examples[row] = replace(examples[row], fold=fold)
    return examples


def _groups(found: Sequence[Labelled]) -> list[str]:
    names = [clip.group or f"alone-{number}" for number, clip in enumerate(found)]
    joined, finder, unread = DisjointSet(names), DuplicateIndex(), []
    shelf = Shelf("fingerprints", code_digest("video/*", "dataset/duplicates"))
    for number, clip in enumerate(tqdm(found, "looking for copies", mininterval=10)):
        try:
            fingerprint = _fingerprint(clip.path, shelf)
        except VideoError as error:
            unread.append(f"{printable(str(clip.path))}: {error}")
            continue
        for duplicate in finder.find(fingerprint):
            joined.merge(names[int(duplicate.clip)], names[number])
        finder.add(str(number), fingerprint)
    if unread:
        first = "\n  ".join(unread[:_MOST_NAMED])
        raise DataError(f"Mend or remove {counted(len(unread), 'video')} first:\n  {first}")
    return [joined[name] for name in names]


def _fingerprint(path: Path, shelf: Shelf) -> Fingerprint:
    [arrays] = shelf.fill([content_id(path)], lambda _: [vars(Fingerprint.of(read_clip(path)))])
    return Fingerprint(**arrays)
