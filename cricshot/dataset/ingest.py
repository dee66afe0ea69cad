"""Writes the importers' records into the store. Doing so twice adds nothing."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from tqdm import tqdm

from cricshot.dataset.duplicates import Fingerprint
from cricshot.dataset.export import SHORT_ID
from cricshot.dataset.folds import FoldAssigner
from cricshot.dataset.importers import ImportBatch, ImportRecord, match_in_name
from cricshot.dataset.importers.folders import read_tree, read_zip
from cricshot.dataset.importers.tables import VideoLocator, read_csv_list, read_lines
from cricshot.dataset.label_studio import read_export
from cricshot.dataset.labels import Annotation, Label, Vocabulary, latest_labels
from cricshot.dataset.pseudonyms import match_pseudonyms
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import DataError, VideoError
from cricshot.files import content_id
from cricshot.hub import fetch_data_set, is_hub_id
from cricshot.shots import CRICSHOT10K_SHOTS, Shot
from cricshot.video.files import SUFFIXES
from cricshot.video.reader import read_clip, read_start_s
from cricshot.wording import counted, listed, printable

_IMPORTED = "import/"
_MARK_SLACK_S = 0.1


@dataclass(frozen=True)
class ImportOptions:
    """The options of `cricshot dataset import`."""

    source: str | None = None
    group: str | None = None
    """One group for every clip that comes without its own."""
    label: str | None = None
    """One shot for every clip."""
    unlabelled: bool = False
    model_labelled: bool = False
    renames: Mapping[str, str] = field(default_factory=dict)
    clips: Path | None = None
    """Where a list's videos are, if not beside it."""


@dataclass
class ImportSummary:
    """What one import added, and what it left out."""

    new_clips: int = 0
    known_clips: int = 0
    groups: set[str] = field(default_factory=set)
    """The groups of the new clips."""
    new_labels: Counter[str] = field(default_factory=Counter)
    unknown: dict[str, list[str]] = field(default_factory=dict)
    """The message for each unknown label, and the clips that were left out for it."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_source(store: Store, source: str, options: ImportOptions) -> ImportSummary:
    """Import a path or a Hub id. A bad clip or row is reported, and does not stop the rest."""
    with TemporaryDirectory(prefix="cricshot-") as scratch:
        batch = _read_source(store, source, options, Path(scratch))
        batch.place = str(Path(source).resolve()) if os.path.lexists(source) else source
        return Ingester(store, options).ingest(batch)


def _read_source(store: Store, source: str, options: ImportOptions, scratch: Path) -> ImportBatch:
    """Read a folder, a file or a Hub data set, without writing to the store."""
    vocabulary = store.vocabulary().with_renames(options.renames)
    if options.label:
        vocabulary.name(options.label)  # Refuses an unknown one before any work is done.
    path, labelled = Path(source).expanduser(), not (options.unlabelled or options.label)
    if not os.path.exists(path):  # noqa: PTH110
        if not is_hub_id(source):
            raise DataError(f"{source} is not a file, a folder or a Hub data set.")
        return replace(read_tree(fetch_data_set(source), vocabulary, labelled), source=source)
    if path.is_dir():
        return read_tree(path, vocabulary, labelled)
    folder = options.clips or path.parent
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_csv_list(path, VideoLocator(folder, anywhere=True))
        case ".jsonl":
            return read_lines(path, VideoLocator(folder, anywhere=False))
        case ".json":
            return read_export(path, VideoLocator(folder, anywhere=False), store.clip_ids())
        case ".zip":
            return read_zip(path, scratch, vocabulary, labelled)
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            advice = 'Save the sheet as "CSV UTF-8", and import that.'
            raise DataError(f"{path} is a workbook. {advice}")
    record = ImportRecord(path.name, path, group=match_in_name(path))
    return ImportBatch(path.resolve().parent.name, [record], restores=True)


@dataclass(frozen=True)
class _Video:
    """A file to import, which is hashed or decoded only when that is needed, and only once."""

    path: Path

    @cached_property
    def content_id(self) -> str:
        return content_id(self.path)

    @cached_property
    def decoded(self) -> tuple[Fingerprint, float]:
        """Its fingerprint, and its duration in seconds."""
        clip = read_clip(self.path)
        return Fingerprint.of(clip), clip.duration_s

    def shows(self, fingerprint: Fingerprint) -> bool:
        return self.decoded[0].is_same_video(fingerprint)


class Ingester:
    """Writes batches to a store. Several may run at once: they take a lock for each clip."""

    def __init__(self, store: Store, options: ImportOptions) -> None:
        self._store, self._options = store, options
        self._summary, self._folds = ImportSummary(), FoldAssigner(store)
        self._lock = FileLock(store.folder / "intake.lock")
        self._video = cache(_Video)

    def ingest(self, batch: ImportBatch) -> ImportSummary:
        self._video.cache_clear()
        self._summary = ImportSummary(problems=[*batch.problems], notes=[*batch.notes])
        retired = [s for s in batch.removed_shots if self._store.vocabulary().is_new(s.name)]
        renames = self._add_new_shots([*batch.own_shots, *retired]) | dict(self._options.renames)
        by_clip = self._by_clip(batch, self._store.vocabulary().with_renames(renames))
        # Known clips come first, as they tell which group a pseudonym stands for.
        stored = self._store.clip_ids()
        ordered = sorted(by_clip.items(), key=lambda item: item[0] not in stored)
        for clip_id, records in tqdm(ordered, "clips", delay=2, disable=None, leave=False):
            try:
                self._ingest_clip(clip_id, records)
            except (DataError, VideoError) as error:
                self._summary.problems.append(f"{_location(records[0])}: {error}")
        for shot in retired:
            with suppress(DataError):  # Here it may be a clip's label after all.
                self._store.remove_shot(shot.name)
        self._summary.notes += self._folds.notes
        return self._summary

    def _add_new_shots(self, shots: Iterable[Shot]) -> dict[str, str]:
        """Add the shots that are new. Returns our name for each that we have under a former one."""
        renames = {}
        for shot in shots:
            is_new = self._store.vocabulary().is_new
            if not is_new(shot.name):
                continue
            if ours := next((name for name in shot.aliases if not is_new(name)), None):
                renames[shot.name] = ours
                self._summary.notes.append(f"Read {shot.name} as {ours}, its former name.")
            else:
                self._store.add_shot(shot.name, shot.description, shot.aliases)
        return renames

    def _by_clip(self, batch: ImportBatch, vocabulary: Vocabulary) -> dict[str, list[ImportRecord]]:
        """Group the records by clip id, without those that are invalid or were removed."""
        by_clip: dict[str, list[ImportRecord]] = defaultdict(list)
        short_ids = {clip_id[:SHORT_ID]: clip_id for clip_id in self._store.clip_ids()}
        for record in batch.records:
            try:
                timed, clip_id = _from_first_frame(record), self._clip_id(record, short_ids)
            except (DataError, OSError, VideoError) as error:
                cause = getattr(error, "strerror", error)
                self._summary.problems.append(f"{_location(record)}: {cause}")
                continue
            try:
                named = self._normalised(timed, batch, vocabulary)
                by_clip[clip_id].append(named)
            except DataError as error:
                self._summary.unknown.setdefault(str(error), []).append(_location(record))
        if repeated := [" = ".join(o.where for o in same) for same in by_clip.values() if same[1:]]:
            count = counted(len(repeated), "clip")
            self._summary.notes.append(
                f"Took {count} once that came more than once: {listed(repeated)}."
            )
        removed = set() if batch.restores else self._store.removed()
        if gone := [_location(by_clip.pop(key)[0]) for key in list(by_clip) if key in removed]:
            self._summary.notes.append(
                f"Passed over {counted(len(gone), 'clip')} that you removed: {listed(gone)}. "
                "Import a video by itself to bring it back."
            )
        return by_clip

    def _clip_id(self, record: ImportRecord, short_ids: Mapping[str, str]) -> str:
        """Identify a record. An export is known by its name too, so a list of them adds no clip."""
        if record.clip_id:
            return record.clip_id
        assert record.file
        video, namesake = self._video(record.file), short_ids.get(record.file.stem)
        if namesake and namesake != video.content_id and video.shows(self._fingerprint(namesake)):
            return namesake
        return video.content_id

    def _normalised(
        self, record: ImportRecord, batch: ImportBatch, vocabulary: Vocabulary
    ) -> ImportRecord:
        """Apply the options, put every label in the history, and give each shot our name."""
        options = self._options
        source = printable(options.source or record.source or batch.source)
        annotation, labels = record.annotation or Annotation(), list(record.history)
        if shot := options.label or annotation.shot:
            annotator = printable(record.annotator or source)
            # Two people's files may both be called labels.csv, so the place tells them apart.
            place = hashlib.sha256(os.fsencode(batch.place)).hexdigest()[:8]
            voter = f"named/{annotator}" if record.annotator else f"{_IMPORTED}{source}/{place}"
            annotation = annotation.replace(shot=shot)
            labels.append(Label(voter=voter, annotator=annotator, annotation=annotation))
        if options.model_labelled:
            labels = [label.replace(kind="model") for label in labels]
        history = () if options.unlabelled else tuple(map(vocabulary.normalise_label, labels))
        group = printable(record.group or options.group or "") or None
        return replace(record, source=source, group=group, history=history)

    def _ingest_clip(self, clip_id: str, records: Sequence[ImportRecord]) -> None:
        labels, record = _labels_of(records), records[0]
        videos = [self._video(each.file) for each in records if each.file]
        videos.sort(key=lambda video: video.content_id != clip_id)
        # Decoding is slow, so it is done before the other writers are kept waiting.
        is_new = not self._store.clip(clip_id)
        seen = [video.decoded[0] for video in videos if is_new or video.content_id != clip_id]
        if not all(seen[0].is_same_video(other) for other in seen[1:]):
            raise DataError(f"different videos claim to be the clip {clip_id[:10]}")
        with self._lock:
            if clip := self._store.clip(clip_id):
                _check_marks(labels, clip.duration_s)
                if videos:
                    self._keep_best_file(clip, videos, record.name)
                self._folds.regroup(clip, record.group, record.fold)
                self._summary.known_clips += 1
            elif videos:
                self._add(clip_id, record, videos[0], labels)
                self._summary.new_clips += 1
            else:
                raise DataError("its clip has been removed from the store")
            used = {label.shot for label in labels}
            self._add_new_shots(shot for shot in CRICSHOT10K_SHOTS if shot.name in used)
            history = self._store.history(clip_id)
            added = self._store.add_labels(clip_id, _new_labels(labels, history))
        self._summary.new_labels.update(a.shot for a in added if a.shot)

    def _keep_best_file(self, clip: StoredClip, videos: list[_Video], name: str | None) -> None:
        """An original takes its stripped copy's place, and any file that of a lost one.

        Raises DataError if they show something else: a list may claim any id for any video.
        """
        file, best = self._store.path(clip), videos[0]
        held = content_id(file) if file.is_file() else None
        if best.content_id != (held or clip.id) and not best.shows(self._fingerprint(clip.id)):
            raise DataError(
                f"it has the id of {clip}, which is another video. If the stored one is wrong, "
                "remove it and import this one by itself"
            )
        if not held or held != best.content_id == clip.id:
            is_nameless = clip.name.startswith(clip.id[:SHORT_ID])
            name = printable(name or best.path.name) if is_nameless else clip.name
            self._store.replace_file(clip, best.path, name)

    def _fingerprint(self, clip_id: str) -> Fingerprint:
        for content in self._store.fingerprints([clip_id]).values():
            return Fingerprint.from_bytes(content)
        raise DataError("its clip has been removed from the store")

    def _add(
        self, clip_id: str, record: ImportRecord, video: _Video, labels: Sequence[Label]
    ) -> None:
        assert record.source
        fingerprint, duration_s = video.decoded
        _check_marks(labels, duration_s)
        shot = next((label.shot for label in reversed(labels)), None)
        group, fold = self._folds.assign(clip_id, fingerprint, record, shot)
        path, name = video.path, printable(record.name or video.path.name)
        suffix = path.suffix.lower() if path.suffix.lower() in SUFFIXES else ".mp4"
        size = path.stat().st_size
        clip = StoredClip(clip_id, suffix, name, record.source, group, fold, duration_s, size)
        self._store.add_clip(clip, path, fingerprint.to_bytes())
        self._summary.groups.add(group)


def _location(record: ImportRecord) -> str:
    """Say where a record is, with its video's name if a line's or a task's number hides that."""
    name = record.name or (record.file.name if record.file else "")
    is_numbered = re.search(r"(line|task) \S+$", record.where) and not record.where.endswith(name)
    return f"{record.where}: {name}" if is_numbered else record.where


def _from_first_frame(record: ImportRecord) -> ImportRecord:
    """Return the record with every mark that was read off a player counted from the first frame."""
    played = [label.annotation for label in record.history if record.player_clock]
    played += [record.annotation] if record.annotation else []
    if not record.file or not any(annotation.marks for annotation in played):
        return record
    start_s = read_start_s(record.file)
    for time_s in (time_s for a in played for time_s in (a.contact_s, a.end_s)):
        if time_s is not None and time_s < start_s - _MARK_SLACK_S:
            raise DataError(
                f"a mark at {time_s:g} s lies before the picture starts, at {start_s:.2f} s; "
                "give times as a player shows them"
            )
    by_s = -start_s * record.player_clock
    history = (x.replace(annotation=x.annotation.shifted(by_s)) for x in record.history)
    annotation = record.annotation and record.annotation.shifted(-start_s)
    return replace(record, annotation=annotation, history=tuple(history))


def _labels_of(records: Sequence[ImportRecord]) -> list[Label]:
    """Return all the records' labels, or raise DataError if one voter gives two answers."""
    said: dict[str, tuple[Label, ImportRecord]] = {}
    for record in records:
        for label in latest_labels(record.history):
            earlier, other = said.setdefault(label.voter, (label, record))
            if not earlier.same_answer_as(label):
                raise DataError(
                    f"{record.where} is the same clip, labelled otherwise than {other.where}"
                )
    return [label for record in records for label in record.history]


def _new_labels(labels: Sequence[Label], history: Sequence[Label]) -> list[Label]:
    """Drop the labels that are stored, and those of a list that only repeats another list."""
    voters = {label.voter for label in history}
    imported = [label for label in latest_labels(history) if label.voter.startswith(_IMPORTED)]

    def is_repeat(label: Label) -> bool:
        is_new_list = label.voter.startswith(_IMPORTED) and label.voter not in voters
        return label in history or (is_new_list and any(map(label.same_answer_as, imported)))

    return [label for label in match_pseudonyms(labels, history) if not is_repeat(label)]


def _check_marks(labels: Sequence[Label], duration_s: float) -> None:
    for label in latest_labels(labels):
        latest = max(label.annotation.start_s or 0, label.annotation.contact_s or 0)
        if latest > duration_s + _MARK_SLACK_S:
            raise DataError(f"a mark lies {latest - duration_s:.2f} s beyond the clip's end")
