"""`Example`, the one type of labelled clip, and an importer for each place that clips come from.

`load_corpus` reads the public data folder, `load_folder` any labelled folder, and `from_snapshot` a
store's snapshot. `load_example_set` prepares either kind of folder for training and scoring.
"""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import cast

from scipy.cluster.hierarchy import DisjointSet
from tqdm import tqdm

from cricshot.arrays import Floats
from cricshot.dataset.duplicates import DuplicateIndex, Fingerprint
from cricshot.dataset.folds import FOLDS, UNGROUPED, deal_folds
from cricshot.dataset.importers.folders import labels_in, read_with_own_labels
from cricshot.dataset.importers.tables import read_sheet
from cricshot.dataset.labels import Vocabulary
from cricshot.dataset.snapshot import Snapshot
from cricshot.errors import DataError, VideoError
from cricshot.features.cache import FeatureCache
from cricshot.files import content_id, digest, source_digest
from cricshot.models.config import FEWEST_CLIPS
from cricshot.shots import CANT_TELL, NO_SHOT, SOUND, TECHNIQUE_FAULTS, find_shot, spelling_key
from cricshot.video.reader import read_clip
from cricshot.vision.stroke import Hand, View
from cricshot.wording import counted, listed, printable

MARKS = Path(__file__).parent / "marks"
FEWEST_PER_LABEL = len(FOLDS)
"""A label with fewer clips than this is left out of an `ExampleSet`."""
NO_FOLD = -1
FAULTS = (SOUND, *TECHNIQUE_FAULTS)

DELIVERIES, NOT_BATTING, SINGLES, WILD = "deliveries", "not_batting", "singles", "wild"
_PUBLIC_SOURCES = {"battingedge", "commentary", "sensei"}
_MOST_NAMED = 5


@dataclass(frozen=True)
class MarkedStroke:
    """One stroke's marks, in seconds from the first frame. What is not known is None."""

    contact_s: float
    hand: Hand | None = None
    view: View | None = None
    slowdown: float | None = None
    backlift_s: float | None = None
    finish_s: float | None = None
    box: tuple[float, ...] | None = None
    """The striker's at contact: left, top, right and bottom, in pixels."""


@dataclass(frozen=True)
class Marks:
    """What is known of a clip's stroke beside its label.

    The public clips' marks were read from contact sheets (model-labelled), and are frame numbers
    from 0. A list of clips gives `contact_s`, a hand, or both.
    """

    contact: int | None = None
    """None where no stroke is played, or where the mark is `contact_s`."""
    first: int = 0
    last: int = -1
    """The striker is in view, in one camera shot, from `first` to `last`."""
    hand: Hand | None = None
    other_contacts: tuple[int, ...] = ()
    contact_s: float | None = None
    """Seconds from the first frame."""
    backlift: int | None = None
    finish: int | None = None
    slowdown: float | None = None
    view: View | None = None
    timed: tuple[MarkedStroke, ...] = ()
    """Every stroke, where they are marked in seconds."""

    def strokes(self, frame_times: Floats) -> list[MarkedStroke]:
        """The marked strokes, the main one first."""
        if self.contact is None:
            given = [] if self.contact_s is None else [MarkedStroke(self.contact_s, self.hand)]
            return list(self.timed) or given
        backlift_s, finish_s = (
            None if n is None else float(frame_times[n]) for n in (self.backlift, self.finish)
        )
        main, *others = (float(frame_times[n]) for n in (self.contact, *self.other_contacts))
        first = MarkedStroke(main, self.hand, self.view, self.slowdown, backlift_s, finish_s)
        return [first, *map(MarkedStroke, others)]

    def contacts_s(self, frame_times: Floats) -> list[float]:
        """The marked contacts in seconds from the first frame, the main one first."""
        return [stroke.contact_s for stroke in self.strokes(frame_times)]


@dataclass(frozen=True)
class Example:
    """A clip, and all that is known of it for training and scoring."""

    path: Path
    source: str
    fold: int
    group: str
    """Its match or session. A group lies in one fold."""
    label: str | None = None
    marks: Marks | None = None
    fault: str | None = None
    """Its source's word on the technique: one of `FAULTS`."""
    content_id: str | None = None
    """The SHA-256 of the file or of its original, where its name may be another clip's too."""
    variant: int = 0
    """0 is the clip as it is. Any other number seeds a harder copy, which is only trained on."""

    @property
    def id(self) -> str:
        return self.content_id or self.path.stem

    @property
    def has_stroke(self) -> bool:
        """Whether a contact is marked."""
        marks = self.marks or Marks()
        return marks.contact is not None or marks.contact_s is not None or bool(marks.timed)

    @property
    def model_labelled(self) -> bool:
        return self.source == DELIVERIES

    @property
    def in_benchmark(self) -> bool:
        """Whether it counts towards the headline figures: labelled by its source, not by us."""
        return self.source not in (DELIVERIES, NOT_BATTING, SINGLES)


@dataclass(frozen=True)
class ExampleSet:
    """A folder's examples in five folds, as models are trained and compared on them."""

    folder: Path
    labels: tuple[str, ...]
    scored: list[Example]
    extra: list[Example] = field(default_factory=list)
    """Of the same labels, to learn from and never to score."""
    corpus: list[Example] = field(default_factory=list)
    """Every clip of a data folder with ``clips.csv``, whatever its label. Else empty."""
    notes: tuple[str, ...] = ()

    @cached_property
    def id(self) -> str:
        """The same for the same clips, labels, groups and folds, wherever they lie."""
        return examples_id([*self.scored, *self.extra])

    @property
    def public(self) -> bool:
        """Whether every scored clip is from the public sources, whose terms are known."""
        return {example.source for example in self.scored} <= _PUBLIC_SOURCES


def load_corpus(folder: Path) -> list[Example]:
    """The clips of a data folder: `clips.csv`, `deliveries.csv` and `not_batting/`.

    A public clip that shares a ball or a net session with another group's clip joins that group.
    """
    strokes = {row["clip"]: row for row in read_marks("strokes")}
    columns = ("file", "group", "fold")
    examples = [
        _example(folder, row, _plain(row["source"]), row["label"])
        for row in _rows(folder / "clips.csv", *columns, "source", "label")
    ] + [
        _example(folder, row, DELIVERIES, strokes.get(Path(row["file"]).stem, {}).get("shot", ""))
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
    examples = _regrouped(examples)
    return [replace(e, marks=_marks(strokes[e.id])) if e.id in strokes else e for e in examples]


def load_wild(folder: Path) -> list[Example]:
    """The marked clips of a data folder's ``wild.csv``, if it has one. None teaches a shot.

    Each repository lies in one fold. A clip with a ``twin`` in ``clips.csv`` is left out.
    """
    if not (folder / "wild.csv").is_file():
        return []
    repos = {row["file"]: row["repo"] for row in _rows(folder / "wild.csv", "file", "repo")}
    origins, marked, examples = sorted({*repos.values()}), read_marks("wild"), []
    for file, repo in repos.items():
        rows = [row for row in marked if row["clip"] == file and not row["twin"]]
        if rows:
            strokes = tuple(_timed(row) for row in rows if row["kind"] not in ("", "leave"))
            source = NOT_BATTING if rows[0]["set"] == NOT_BATTING else WILD
            place = {"file": file, "group": repo, "fold": str(origins.index(repo) % len(FOLDS))}
            examples.append(replace(_example(folder, place, source), marks=Marks(timed=strokes)))
    return examples


def from_snapshot(snapshot: Snapshot, store_folder: Path = Path()) -> list[Example]:
    """A store's settled clips. Their sources and groups are pseudonyms that no other store has."""
    examples = []
    for entry in snapshot.entries:
        # Two stores may have a name in common, and a snapshot of version 1 holds real ones.
        source, group = (digest(snapshot.store, name)[:8] for name in (entry.source, entry.group))
        said, path = entry.annotation, store_folder / entry.file
        marks = Marks(hand=said.hand, contact_s=said.contact_s)
        examples.append(
            Example(path, source, entry.fold, group, said.shot, marks, None, entry.clip)
        )
    return examples


def load_folder(root: Path, notes: list[str]) -> list[Example]:
    """The labelled videos under any folder, unopened. What was passed over is added to `notes`.

    If most labels are cricket shots, they get our names. Otherwise all stay as spelt. A clip whose
    match is not named is a group of its own, and one whose fold is not listed has `NO_FOLD`.
    """
    if not root.is_dir():
        raise DataError(f"{root} is not a folder.")
    vocabulary = Vocabulary()
    batch = read_with_own_labels(root, vocabulary)
    if batch.problems:
        raise DataError(f"{root}: {batch.problems[0]}.")
    notes += batch.notes
    is_cricket = vocabulary.knows_most(labels_in(batch.records))
    # Where any clip has a fault, one without is taken to be sound.
    good = SOUND if any(record.consensus.faults for record in batch.records) else None
    examples, spellings, unlabelled = list[Example](), dict[str, str](), []
    for record in batch.records:
        annotation = record.consensus
        label = annotation.shot
        name = vocabulary.find(label) if label and is_cricket else None
        if not (record.file and label) or name in (NO_SHOT, CANT_TELL):
            unlabelled.append(record.file.relative_to(root) if record.file else record.where)
            continue
        spelling = " ".join(unicodedata.normalize("NFKC", label).replace("_", " ").split())
        source, group = record.source or folder_name(root), record.group or UNGROUPED
        marks = Marks(hand=annotation.hand, contact_s=annotation.contact_s)
        example = Example(
            record.file,
            # In the public data folder, these names keep their clips from being scored.
            f"{source} clips" if source in (DELIVERIES, NOT_BATTING, SINGLES) else source,
            NO_FOLD if record.fold is None else record.fold,
            f"{UNGROUPED}{len(examples)}" if group.startswith(UNGROUPED) else group,
            name or spellings.setdefault(spelling.casefold(), label),
            None if marks == Marks() else marks,
            next(iter(annotation.faults), good),
            record.clip_id,
        )
        examples.append(example)
    if unlabelled:
        count = counted(len(unlabelled), "video")
        notes.append(f"Passed over {count} without a shot's label: {listed(unlabelled)}.")
    return examples


def load_example_set(folder: Path) -> ExampleSet:
    """Read a data folder or any labelled folder, and check that it can be cross-validated."""
    notes = list[str]()
    corpus = load_corpus(folder) if is_data_folder(folder) else []
    scored = [e for e in corpus or load_folder(folder, notes) if e.in_benchmark and e.label]
    labels = _common_labels(scored, notes)
    scored = [e for e in scored if e.label in labels]
    scored = scored if corpus else _with_folds(scored, notes)
    extra = [e for e in corpus if not e.in_benchmark and e.label in labels]
    folds = dict[str, int]()
    for example in (*scored, *extra):
        if folds.setdefault(example.group, example.fold) != example.fold:
            raise DataError(f"The group {example.group} lies in two folds; a group belongs in one.")
    if empty := sorted({*FOLDS} - {example.fold for example in scored}):
        raise DataError(f"Fold {empty[0]} has no clips, and all five folds need some.")
    return ExampleSet(folder, labels, scored, extra, corpus, tuple(notes))


def is_data_folder(folder: Path) -> bool:
    """Whether a folder is laid out as the public one is."""
    return (folder / "clips.csv").is_file()


def folder_name(folder: Path) -> str:
    """The name that the user knows a folder by, even if it is ``.`` or a link."""
    return Path(os.path.abspath(folder)).name  # noqa: PTH100


def examples_id(examples: Sequence[Example]) -> str:
    """A digest of all that a split depends on. The order counts, since splits are dealt from it."""
    rows = (
        (content_id(e.path), e.label, e.group, e.fold, e.in_benchmark, e.fault) for e in examples
    )
    return digest(*(ascii(row).encode() for row in rows))[:12]


def shots_to_learn(examples: list[Example], simulated: Collection[str] = ()) -> tuple[str, ...]:
    """The shots that have enough clips with a marked contact. One is enough for the `simulated`."""
    counts = Counter(example.label for example in examples if example.has_stroke)
    enough = (name for name, n in counts.items() if n >= FEWEST_CLIPS or name in simulated)
    return tuple(sorted(filter(None, enough)))


def read_marks(name: str) -> list[dict[str, str]]:
    """The rows of a table of marks: ``strokes``, ``boxes``, ``bats``, ``groups`` or ``wild``."""
    return _rows(MARKS / f"{name}.csv", "clip")


def _example(folder: Path, row: dict[str, str], source: str, label: str = "") -> Example:
    path = folder / row["file"]
    if not path.is_file():
        raise DataError(f"{row['file']} is listed but is not in {folder}.")
    if row["fold"] not in map(str, FOLDS):
        raise DataError(f"{row['file']} has the fold {row['fold']!r}; folds run from 0 to 4.")
    text, faults = row.get("fault", ""), {spelling_key(name): name for name in FAULTS}
    if text and spelling_key(text) not in faults:
        known = ", ".join(FAULTS)
        raise DataError(f"{row['file']} has the fault {text!r}; leave it empty, or use: {known}.")
    name = shot.name if (shot := find_shot(label)) else _plain(label) or None
    fault = faults.get(spelling_key(text))
    return Example(path, source, int(row["fold"]), row["group"], name, fault=fault)


def _regrouped(examples: list[Example]) -> list[Example]:
    """The examples with ``groups.csv`` applied. A group keeps the fold that its folder gives it."""
    moves = read_marks("groups")
    groups = {row["clip"]: row["group"] for row in moves}
    folds = {row["group"]: int(row["fold"]) for row in moves} | {e.group: e.fold for e in examples}
    return [
        replace(e, group=groups[e.id], fold=folds[groups[e.id]]) if e.id in groups else e
        for e in examples
    ]


def _plain(name: str) -> str:
    """So that one name, typed twice, is not taken for two."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _marks(row: dict[str, str]) -> Marks:
    contact = int(row["contact"]) if row["contact"] else None
    hand: Hand = "left" if row["hand"] == "left" else "right"
    others = tuple(map(int, row["other_contacts"].split()))
    backlift, finish = (
        int(row[name]) if row.get(name) else None for name in ("backlift", "finish")
    )
    # Only the sources that hold any slow motion have their pace marked.
    slowdown, view = float(row.get("slowdown") or 1), cast(View, row.get("view") or "front")
    span = int(row["first"]), int(row["last"])
    return Marks(contact, *span, hand, others, None, backlift, finish, slowdown, view)


def _timed(row: dict[str, str]) -> MarkedStroke:
    backlift_s, finish_s = (
        float(row[n]) if row.get(n) else None for n in ("backlift_s", "finish_s")
    )
    hand, view = cast(Hand, row["hand"]), cast(View, row["view"])
    contact_s, slowdown, *box = map(float, (row["contact_s"], row["slowdown"], *row["box"].split()))
    return MarkedStroke(contact_s, hand, view, slowdown, backlift_s, finish_s, tuple(box))


def _rows(path: Path, *columns: str) -> list[dict[str, str]]:
    sheet = read_sheet(path, lambda cells: len({*columns} & {*map(str.lower, cells)}))
    header = [name.lower() for name in sheet[0][1]] if sheet else []
    if missing := [column for column in columns if column not in header]:
        raise DataError(f"The header line of {path} lacks the column {missing[0]!r}.")
    return [dict(zip_longest(header, cells[: len(header)], fillvalue="")) for _, cells in sheet[1:]]


def _common_labels(examples: Sequence[Example], notes: list[str]) -> tuple[str, ...]:
    counts = Counter(example.label or "" for example in examples)
    kept = tuple(sorted(label for label, count in counts.items() if count >= FEWEST_PER_LABEL))
    if len(kept) < 2:
        raise DataError(f"Training needs two labels with at least {FEWEST_PER_LABEL} clips each.")
    if rare := sorted({*counts} - {*kept}):
        notes.append(f"Left out, with under {FEWEST_PER_LABEL} clips each: {', '.join(rare)}.")
    return kept


def _with_folds(examples: Sequence[Example], notes: list[str]) -> list[Example]:
    """Join near-duplicates in one group, and deal folds unless every clip has one."""
    if alone := sum(example.group.startswith(UNGROUPED) for example in examples):
        notes.append(
            f"Nothing says which match {counted(alone, 'clip')} came from, so grouped folds keep "
            "only their near-duplicates together, and still flatter."
        )
    examples = [replace(e, content_id=e.content_id or content_id(e.path)) for e in examples]
    groups, folds = _joined_groups(examples), [example.fold for example in examples]
    if NO_FOLD in folds:
        if (count := len({*groups})) < len(FOLDS):
            raise DataError(f"Five folds need five matches or sessions, and there are {count}.")
        folds = deal_folds(groups, [example.label for example in examples])
    return [replace(e, group=g, fold=f) for e, g, f in zip(examples, groups, folds, strict=True)]


def _joined_groups(examples: Sequence[Example]) -> list[str]:
    """Each clip's group, once those that share footage are one. Every clip must be readable."""
    names = [example.group for example in examples]
    joined, index, unread = DisjointSet(names), DuplicateIndex(), []
    for number, example in enumerate(tqdm(examples, "looking for copies", mininterval=10)):
        try:
            fingerprint = _fingerprint(example.path)
        except VideoError as error:
            unread.append(f"{printable(str(example.path))}: {error}")
            continue
        for duplicate in index.find(fingerprint):
            joined.merge(names[int(duplicate.clip)], names[number])
        index.add(str(number), fingerprint)
    if unread:
        first = "\n  ".join(unread[:_MOST_NAMED])
        raise DataError(f"Mend or remove {counted(len(unread), 'video')} first:\n  {first}")
    return [joined[name] for name in names]


def _fingerprint(path: Path) -> Fingerprint:
    cache = FeatureCache("fingerprints", source_digest())
    return Fingerprint(**cache.get(content_id(path), lambda: vars(Fingerprint.of(read_clip(path)))))
