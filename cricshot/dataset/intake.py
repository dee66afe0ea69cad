"""Takes what the importers offer into the store. Doing so twice adds nothing."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from cricshot.dataset.corpus import FOLDS
from cricshot.dataset.importers.offer import Found, Offer
from cricshot.dataset.importers.source import read_source
from cricshot.dataset.labels import Label, Reading, standing
from cricshot.dataset.store import Store, StoredClip
from cricshot.dataset.twins import Fingerprint, TwinFinder
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError, VideoError
from cricshot.shots import CRICSHOT10K_SHOTS
from cricshot.video.files import SUFFIXES
from cricshot.video.reader import read_clip

_IMPORTED = "import/"
_MARK_SLACK_S = 0.1


@dataclass(frozen=True)
class Options:
    source: str | None = None
    group: str | None = None
    """One group for every clip that comes without its own."""
    label: str | None = None
    """One shot for every clip."""
    unlabelled: bool = False
    model_labelled: bool = False
    renames: Mapping[str, str] = field(default_factory=dict)
    clips: Path | None = None


@dataclass
class Summary:
    new_clips: int = 0
    known_clips: int = 0
    new_labels: Counter[str] = field(default_factory=Counter)
    unknown: Counter[str] = field(default_factory=Counter)
    """The message for each unknown label, and how many clips were left out for it."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_source(store: Store, source: str, options: Options) -> Summary:
    """What is wrong with one clip or row is reported, and does not stop the rest."""
    vocabulary = store.vocabulary().with_renames(options.renames)
    if options.label:
        vocabulary.name(options.label)
    labelled = not (options.unlabelled or options.label)
    return Intake(store, options).take(
        read_source(source, store, vocabulary, options.clips, labelled)
    )


class Intake:
    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._options = store, options
        self._summary = Summary()

    def take(self, found: Found) -> Summary:
        self._summary.problems += found.problems
        self._summary.notes += found.notes
        for shot in found.own_shots:
            if not self._store.vocabulary().has(shot.name):
                self._store.add_shot(shot.name, shot.description)
        vocabulary = self._store.vocabulary().with_renames(self._options.renames)
        by_clip: dict[str, list[Offer]] = defaultdict(list)
        for offer in found.offers:
            try:
                named = self._named(offer, found.source, vocabulary)
                by_clip[offer.clip_id or content_id(offer.file)].append(named)
            except DataError as error:
                self._summary.unknown[str(error)] += 1
            except OSError as error:
                self._summary.problems.append(f"{offer.where}: {error.strerror}")
        for clip_id, offers in tqdm(by_clip.items(), "clips", delay=2, disable=None, leave=False):
            try:
                self._take_clip(clip_id, offers)
            except (DataError, VideoError) as error:
                self._summary.problems.append(f"{offers[0].where}: {error}")
        return self._summary

    def _named(self, offer: Offer, source: str, vocabulary: Vocabulary) -> Offer:
        """With the options applied, every label in its history, and every shot by its own name."""
        options = self._options
        source = _printable(options.source or offer.source or source)
        reading = Reading(shot=options.label) if options.label else offer.reading
        labels = list(offer.history)
        if reading:
            annotator = _printable(offer.annotator or source)
            label = Label(voice=f"{_IMPORTED}{annotator}", annotator=annotator, reading=reading)
            labels.append(label)
        if options.model_labelled:
            labels = [label.model_copy(update={"kind": "model"}) for label in labels]
        history = () if options.unlabelled else tuple(map(vocabulary.respelt, labels))
        return replace(offer, source=source, group=offer.group or options.group, history=history)

    def _take_clip(self, clip_id: str, offers: Sequence[Offer]) -> None:
        labels = _labels_of(offers)
        if clip := self._store.clip(clip_id):
            _check_marks(labels, clip.duration_s)
            self._summary.known_clips += 1
        else:
            self._add(clip_id, offers[0], labels)
            self._summary.new_clips += 1
        for shot in CRICSHOT10K_SHOTS:
            used = any(label.reading.shot == shot.name for label in labels)
            if used and not self._store.vocabulary().has(shot.name):
                self._store.add_shot(shot.name, shot.description)
        added = self._store.add_labels(clip_id, _new(labels, self._store.history(clip_id)))
        self._summary.new_labels.update(a.reading.shot for a in added if a.reading.shot)

    def _add(self, clip_id: str, offer: Offer, labels: Sequence[Label]) -> None:
        assert offer.file and offer.source
        video = read_clip(offer.file)
        _check_marks(labels, video.duration_s)
        fingerprint = Fingerprint.of(video)
        group = _printable(offer.group or self._group_of_twin(fingerprint) or clip_id[:12])
        shot = next((label.reading.shot for label in reversed(labels)), None)
        suffix = offer.file.suffix.lower()
        clip = StoredClip(
            clip_id,
            suffix if suffix in SUFFIXES else ".mp4",
            _printable(offer.name or offer.file.name),
            offer.source,
            group,
            self._fold(group, offer, shot),
            video.duration_s,
            offer.file.stat().st_size,
        )
        self._counts[clip.fold, shot] += 1
        self._twins.add(clip_id, fingerprint)
        self._store.add_clip(clip, offer.file, fingerprint.to_bytes())

    def _group_of_twin(self, fingerprint: Fingerprint) -> str | None:
        """So that one stroke is never both taught and scored."""
        twins = (self._store.clip(twin.clip) for twin in self._twins.twins_of(fingerprint))
        return next((twin.group for twin in twins if twin), None)

    def _fold(self, group: str, offer: Offer, shot: str | None) -> int:
        """A new group goes where its shot is scarcest, and stays there."""
        fixed = self._store.folds().get(group, offer.fold)
        if offer.fold not in (None, fixed):
            note = f"The group {group} stays in fold {fixed}, though it is listed in {offer.fold}."
            self._summary.notes += [] if note in self._summary.notes else [note]
        sizes = Counter(fold for fold, _ in self._counts.elements())
        scarcest = min(FOLDS, key=lambda fold: (self._counts[fold, shot], sizes[fold]))
        return scarcest if fixed is None else fixed

    @cached_property
    def _counts(self) -> Counter[tuple[int, str | None]]:
        return Counter((c.fold, v.reading.shot) for c, v in self._store.verdicts().items())

    @cached_property
    def _twins(self) -> TwinFinder:
        finder = TwinFinder()
        for clip_id, content in self._store.fingerprints().items():
            finder.add(clip_id, Fingerprint.from_bytes(content))
        return finder


def content_id(file: Path | None) -> str:
    assert file
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _labels_of(offers: Sequence[Offer]) -> list[Label]:
    """Raises DataError where one voice says two things of one clip in one import."""
    said: dict[str, tuple[Label, Offer]] = {}
    for offer in offers:
        for label in standing(offer.history):
            earlier, other = said.setdefault(label.voice, (label, offer))
            if not earlier.says_the_same(label):
                raise DataError(
                    f"{offer.where} is the same clip, labelled otherwise than {other.where}"
                )
    return [label for offer in offers for label in offer.history]


def _new(labels: Sequence[Label], history: Sequence[Label]) -> list[Label]:
    """A list that only repeats what another list said is not a second opinion."""
    voices = {label.voice for label in history}
    imported = [label for label in standing(history) if label.voice.startswith(_IMPORTED)]
    return [
        label
        for label in labels
        if label not in history
        and (
            label.voice in voices
            or not label.voice.startswith(_IMPORTED)
            or not any(map(label.says_the_same, imported))
        )
    ]


def _check_marks(labels: Sequence[Label], duration_s: float) -> None:
    for label in standing(labels):
        reading = label.reading
        latest = max(reading.start_s or 0, reading.contact_s or 0)
        if latest > duration_s + _MARK_SLACK_S:
            raise DataError(f"a mark at {latest:g} s lies beyond the clip's {duration_s:.2f} s")


def _printable(text: str) -> str:
    """A file's name may hold a terminal's escape code, or bytes that are not text."""
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)
