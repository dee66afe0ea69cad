"""Takes what the importers offer into the store. Doing so twice adds nothing."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from cricshot.dataset.importers.offer import Found, Offer
from cricshot.dataset.importers.source import read_source
from cricshot.dataset.labels import Label, Reading, standing
from cricshot.dataset.placing import Placer
from cricshot.dataset.store import Store, StoredClip
from cricshot.dataset.twins import Fingerprint
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError, VideoError
from cricshot.files import content_id
from cricshot.shots import CRICSHOT10K_SHOTS
from cricshot.video.files import SUFFIXES
from cricshot.video.reader import read_clip
from cricshot.wording import counted, printable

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
    groups: set[str] = field(default_factory=set)
    """Of the new clips."""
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
    found = read_source(source, store, vocabulary, options.clips, labelled)
    found.place = str(Path(source).resolve()) if os.path.lexists(source) else source
    return Intake(store, options).take(found)


class Intake:
    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._options = store, options
        self._summary, self._placer = Summary(), Placer(store)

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
                named = self._named(offer, found, vocabulary)
                by_clip[_clip_id(offer)].append(named)
            except DataError as error:
                self._summary.unknown[str(error)] += 1
            except OSError as error:
                self._summary.problems.append(f"{offer.where}: {error.strerror}")
        if repeated := [offers for offers in by_clip.values() if len(offers) > 1]:
            first, second, *_ = repeated[0]
            self._summary.notes.append(
                f"Took {counted(len(repeated), 'clip')} once that came more than once, such as "
                f"{first.where} and {second.where}."
            )
        removed = set() if found.restores else self._store.removed()
        if gone := [by_clip.pop(clip_id) for clip_id in removed & by_clip.keys()]:
            self._summary.notes.append(
                f"Passed over {counted(len(gone), 'clip')} that you removed, such as "
                f"{gone[0][0].where}. Import a video by itself to bring it back."
            )
        for clip_id, offers in tqdm(by_clip.items(), "clips", delay=2, disable=None, leave=False):
            try:
                self._take_clip(clip_id, offers)
            except (DataError, VideoError) as error:
                self._summary.problems.append(f"{offers[0].where}: {error}")
        self._summary.notes += self._placer.notes
        return self._summary

    def _named(self, offer: Offer, found: Found, vocabulary: Vocabulary) -> Offer:
        """With the options applied, every label in its history, and every shot by its own name."""
        options = self._options
        source = printable(options.source or offer.source or found.source)
        reading, labels = offer.reading or Reading(), list(offer.history)
        if shot := options.label or reading.shot:
            annotator = printable(offer.annotator or source)
            # Two people's files may both be called labels.csv, so the place tells them apart.
            place = hashlib.sha256(os.fsencode(found.place)).hexdigest()[:8]
            voice = f"named/{annotator}" if offer.annotator else f"{_IMPORTED}{source}/{place}"
            reading = reading.model_copy(update={"shot": shot})
            labels.append(Label(voice=voice, annotator=annotator, reading=reading))
        if options.model_labelled:
            labels = [label.model_copy(update={"kind": "model"}) for label in labels]
        history = () if options.unlabelled else tuple(map(vocabulary.respelt, labels))
        group = printable(offer.group or options.group or "") or None
        return replace(offer, source=source, group=group, history=history)

    def _take_clip(self, clip_id: str, offers: Sequence[Offer]) -> None:
        labels, offer = _labels_of(offers), offers[0]
        if clip := self._store.clip(clip_id):
            _check_marks(labels, clip.duration_s)
            self._placer.regroup(clip, offer.group, offer.fold)
            if offer.file:
                self._store.keep_file(clip, offer.file)
            self._summary.known_clips += 1
        else:
            self._add(clip_id, offer, labels)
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
        shot = next((label.reading.shot for label in reversed(labels)), None)
        group, fold = self._placer.place(clip_id, fingerprint, offer.group, offer.fold, shot)
        suffix = offer.file.suffix.lower()
        clip = StoredClip(
            clip_id,
            suffix if suffix in SUFFIXES else ".mp4",
            printable(offer.name or offer.file.name),
            offer.source,
            group,
            fold,
            video.duration_s,
            offer.file.stat().st_size,
        )
        self._store.add_clip(clip, offer.file, fingerprint.to_bytes())
        self._summary.groups.add(group)


def _clip_id(offer: Offer) -> str:
    if offer.clip_id:
        return offer.clip_id
    assert offer.file
    return content_id(offer.file)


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
