"""Finds and names every stroke of a long video, by the same stages as a single clip's."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cricshot.analysis import Analysis
from cricshot.errors import DataError
from cricshot.features.extractor import striker_tracks
from cricshot.innings.entries import Edits, Prediction
from cricshot.innings.shot_list import ShotList, StrokeRecord, entry_at
from cricshot.pipeline import Pipeline
from cricshot.video.excerpts import Excerpt, Span, pictures_in, read_excerpt
from cricshot.vision.detector import MARGIN_S, Segment, StrokeDetector
from cricshot.vision.pixels import crop_frame, jpeg
from cricshot.vision.stroke import SHORTEST_GAP_S, THUMBNAIL_SIZE, StrokeProposal
from cricshot.wording import clock

HEADER_SLACK_S = 5
_SNAP_S = 0.4
"""How far an added stroke may move from the time that was typed."""
REMEMBERED_S = 90
"""A replay is looked for among the strokes of so long before."""
SAME_FOOTAGE = 0.72
"""The cosine similarity of two embeddings from which they are of the same pictures."""
_SLOW_FROM_S, _SLOW_WITHIN_S = 2, 45
_SAME_SHOT = 0.3


def scan(shots: ShotList, pipeline: Pipeline) -> Generator[float]:
    """Go on from where this model left off, and yield the share done each time that it is saved.

    To cancel, close the generator. Another model starts again, and keeps the corrections.
    """
    with shots.scanning():
        if shots.state().model_id != pipeline.id:
            start = {"scanned_s": 0, "camera_since_s": 0, "finished": False}
            shots.update(model=pipeline.name, model_id=pipeline.id, **start)
        state = shots.state()
        if state.finished:
            return
        scanner = _Scanner(shots, pipeline)
        for segment in scanner.segments():
            scanner.save(segment)
            yield min(1.0, scanner.scanned_s / max(state.duration_s, 1))
        missing_s = state.duration_s + state.unread_s - scanner.scanned_s
        unread_s = missing_s if missing_s > HEADER_SLACK_S else 0
        shots.record([], finished=True, duration_s=scanner.scanned_s, unread_s=unread_s)


class _Scanner:
    """Names the strokes of each segment, and saves them in one transaction."""

    def __init__(self, shots: ShotList, pipeline: Pipeline) -> None:
        self._shots, self._pipeline = shots, pipeline
        state = shots.state()
        self.scanned_s, self._camera_since_s = state.scanned_s, state.camera_since_s
        self._recent = [
            StrokeRecord(entry.prediction, b"", shots.embedding(entry))
            for entry in shots.entries()
            if entry.prediction.model_id == pipeline.id
            and not entry.edits.added
            and state.scanned_s - REMEMBERED_S < entry.contact_s < state.scanned_s
        ]

    def segments(self) -> Iterator[Segment]:
        """Search the rest of the video."""
        bundle = self._pipeline.bundle
        detector = StrokeDetector(bundle.finder, bundle.spotter, self.scanned_s)
        for timed in pictures_in(self._shots.video(), Span(detector.first_needed_s, np.inf)):
            yield from detector.push(*timed)
        yield from detector.flush()

    def save(self, segment: Segment) -> None:
        found = [self._in_context(record, segment) for record in self._new_strokes(segment)]
        self.scanned_s = segment.span.end_s
        self._camera_since_s = self._camera_at(self.scanned_s, segment)
        self._shots.record(found, scanned_s=self.scanned_s, camera_since_s=self._camera_since_s)

    def _new_strokes(self, segment: Segment) -> Iterator[StrokeRecord]:
        for passage, proposal in segment.strokes:
            known = (seen.prediction for seen in self._recent)
            if any(proposal.overlaps(k.contact_s - passage.start_s, k.slowdown) for k in known):
                continue
            analysis = self._pipeline.confirm(passage.clip, proposal, "")
            if record := analysis and _record(self._pipeline, passage, proposal, analysis):
                yield record

    def _in_context(self, record: StrokeRecord, segment: Segment) -> StrokeRecord:
        """The record with what only the strokes and the cuts before it can tell."""

        def updated(**changes: float | None) -> StrokeRecord:
            return replace(record, prediction=record.prediction.model_copy(update=changes))

        time_s = record.prediction.contact_s
        recent = [r for r in self._recent if r.prediction.contact_s > time_s - REMEMBERED_S]
        record = updated(camera_since_s=self._camera_at(time_s, segment))
        self._recent = [*recent, updated(replay_of_s=replay_of(record, recent))]
        return self._recent[-1]

    def _camera_at(self, time_s: float, segment: Segment) -> float:
        return max([self._camera_since_s, *(cut for cut in segment.cuts_s if cut <= time_s)])


def add_stroke(shots: ShotList, pipeline: Pipeline, time_s: float, shot: str) -> int:
    """Add a missed stroke, at the likeliest contact near a player's time, and return its id."""
    record = classify_moment(shots, pipeline, time_s)
    if same := entry_at(shots.entries(), record.prediction.contact_s):
        if same.kind == "stroke":
            there = clock(shots.state().player_time(same.contact_s))
            raise DataError(f"The list has a stroke at {there} already. Click on it to correct it.")
        shots.edit([same.id], shot=shot, standing="stroke")
        return same.id
    return shots.add(record, Edits(shot=shot, standing="stroke", added=True))


def classify_moment(shots: ShotList, pipeline: Pipeline, player_s: float) -> StrokeRecord:
    """What a model makes of one moment. Without a batter there, it has only its times."""
    state = shots.state()
    time_s = state.stored_time(player_s)
    passage = read_excerpt(shots.video(), Span(max(0, time_s - MARGIN_S), time_s + MARGIN_S))
    clip, moment_s = passage.clip, time_s - passage.start_s
    tracks = striker_tracks(clip, pipeline.bundle.finder)
    proposal = pipeline.bundle.spotter.localise_near(tracks, moment_s, _SNAP_S)
    analysis = pipeline.classify(clip, proposal, "")
    if record := proposal and _record(pipeline, passage, proposal, analysis):
        return record
    start_s, end_s = max(0, time_s - SHORTEST_GAP_S), min(state.duration_s, time_s + SHORTEST_GAP_S)
    prediction = Prediction(model_id=pipeline.id, start_s=start_s, contact_s=time_s, end_s=end_s)
    middle = (np.array([clip.width, clip.height] * 2) + np.repeat([-1, 1], 2) * clip.height) / 2
    picture = crop_frame(clip[clip.index_at(moment_s)], middle, THUMBNAIL_SIZE)
    return StrokeRecord(prediction, jpeg(picture), np.zeros(0))


def _record(
    pipeline: Pipeline, passage: Excerpt, proposal: StrokeProposal, analysis: Analysis
) -> StrokeRecord | None:
    if analysis.embedding is None or analysis.stroke is None:
        return None
    stroke = analysis.stroke.shifted(passage.start_s)
    prediction = Prediction(
        model_id=pipeline.id,
        probabilities={shot: round(p, 5) for shot, p in analysis.probabilities.items()},
        sure=analysis.status == "shot",
        hand=analysis.hand,
        slowdown=proposal.slowdown,
        seems_slow=proposal.slowdown > 1,
        start_s=round(stroke.start_s, 3),
        contact_s=round(stroke.contact_s, 3),
        end_s=round(stroke.end_s, 3),
    )
    return StrokeRecord(prediction, proposal.thumbnail(passage.clip), analysis.embedding)


def replay_of(new: StrokeRecord, earlier: Sequence[StrokeRecord]) -> float | None:
    """The contact of the stroke that a new one shows again, if it is a replay.

    A replay is the same pictures again, or the last stroke in slow motion. Either way it follows a
    change of camera, so a batter who drills one shot in the nets is never taken for one.
    """
    if not earlier or new.prediction.camera_since_s <= earlier[-1].prediction.contact_s:
        return None
    for other in earlier:
        if float(new.embedding @ other.embedding) >= SAME_FOOTAGE:
            first_s = other.prediction.replay_of_s
            return other.prediction.contact_s if first_s is None else first_s
    live = [other.prediction for other in earlier if other.prediction.replay_of_s is None]
    return live[-1].contact_s if live and _slowed_from(new.prediction, live[-1]) else None


def _slowed_from(new: Prediction, last: Prediction) -> bool:
    overlap = sum(min(p, last.probabilities.get(shot, 0)) for shot, p in new.probabilities.items())
    return (
        new.seems_slow
        and not last.seems_slow
        and _SLOW_FROM_S <= new.contact_s - last.contact_s <= _SLOW_WITHIN_S
        and new.hand == last.hand
        and overlap >= _SAME_SHOT
    )
