"""Finds and names every stroke of a long video, by the same stages as a single clip's."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from cricshot.errors import DataError
from cricshot.innings.entries import Edits, Prediction
from cricshot.innings.replays import REMEMBERED_S, replay_of
from cricshot.innings.scout import MARGIN_S, Scout, Stretch
from cricshot.innings.shot_list import ShotList, StrokeRecord, entry_at
from cricshot.pipeline import BATTER_FROM, Pipeline
from cricshot.video.clip import Clip
from cricshot.video.excerpts import Excerpt, Span, pictures_in, read_excerpt
from cricshot.vision.pixels import crop_frame, jpeg
from cricshot.vision.spotter import SHORTEST_GAP_S, Spot
from cricshot.wording import clock

PICTURE_SIZE = 160
_OVERLAP_S = 0.3
"""Two stretches may each put a contact on the other's side of the line between them."""
HEADER_SLACK_S = 5
_SNAP_S = 0.4
"""How far an added stroke may move from the time that was typed."""
_BATTER_FROM = 0.3
"""Stricter than for one clip, whose sender says that it holds a stroke."""


def scan(shots: ShotList, pipeline: Pipeline) -> Generator[float]:
    """Go on from where this model left off, and yield the share done each time that it is saved.

    To cancel, close the generator. Another model starts again, and keeps the corrections.
    """
    with shots.scanning():
        yield from _scan(shots, pipeline)


def _scan(shots: ShotList, pipeline: Pipeline) -> Iterator[float]:
    if shots.state().model_id != pipeline.id:
        start = {"scanned_s": 0, "camera_since_s": 0, "finished": False}
        shots.update(model=pipeline.name, model_id=pipeline.id, **start)
    state = shots.state()
    if state.finished:
        return
    scanner = _Scanner(shots, pipeline)
    scout, scanned_s = Scout(pipeline.bundle.finder, state.scanned_s), state.scanned_s
    pictures = pictures_in(shots.video(), Span(scout.first_needed_s, np.inf))
    for stretch in scout.stretches(pictures):
        scanner.take(stretch)
        scanned_s = stretch.span.end_s
        del stretch  # Or its pictures would be held beside the next one's.
        yield min(1.0, scanned_s / max(state.duration_s, 1))
    missing_s = state.duration_s + state.unread_s - scanned_s
    unread_s = missing_s if missing_s > HEADER_SLACK_S else 0
    shots.record([], finished=True, duration_s=scanned_s, unread_s=unread_s)


class _Scanner:
    def __init__(self, shots: ShotList, pipeline: Pipeline) -> None:
        self._shots, self._pipeline = shots, pipeline
        state = shots.state()
        self._camera_since_s = state.camera_since_s
        self._recent = [
            StrokeRecord(entry.prediction, b"", shots.signature(entry))
            for entry in shots.entries()
            if entry.prediction.model_id == pipeline.id
            and not entry.edits.added
            and state.scanned_s - REMEMBERED_S < entry.contact_s < state.scanned_s
        ]

    def take(self, stretch: Stretch) -> None:
        found = []
        for passage, spot in self._spots(stretch):
            if record := _sight(self._pipeline, passage, spot, _BATTER_FROM):
                found.append(self._placed(record, stretch))
        end_s = stretch.span.end_s
        self._camera_since_s = self._camera_at(end_s, stretch)
        self._shots.record(found, scanned_s=end_s, camera_since_s=self._camera_since_s)

    def _spots(self, stretch: Stretch) -> Iterator[tuple[Excerpt, Spot]]:
        pipeline, span = self._pipeline, stretch.span
        for passage in stretch.passages:
            clip, start_s = passage
            traces = pipeline.traces(clip, pipeline.survey(clip))
            for spot in pipeline.bundle.spotter.every_spot(traces):
                known = (seen.prediction for seen in self._recent)
                if (
                    span.start_s - _OVERLAP_S <= start_s + spot.stroke.contact_s < span.end_s
                    and not any(spot.overlaps(f.contact_s - start_s, f.slowdown) for f in known)
                    and pipeline.batting_at(clip, spot) >= BATTER_FROM
                ):
                    yield passage, spot

    def _placed(self, record: StrokeRecord, stretch: Stretch) -> StrokeRecord:
        """With what only the strokes and the cuts before it can tell."""
        time = record.prediction.contact_s
        self._recent = [
            seen for seen in self._recent if seen.prediction.contact_s > time - REMEMBERED_S
        ]
        prediction = record.prediction.model_copy(
            update={"camera_since_s": self._camera_at(time, stretch)}
        )
        original_s = replay_of(replace(record, prediction=prediction), self._recent)
        placed = replace(
            record, prediction=prediction.model_copy(update={"replay_of_s": original_s})
        )
        self._recent.append(placed)
        return placed

    def _camera_at(self, time_s: float, stretch: Stretch) -> float:
        return max([self._camera_since_s, *(cut for cut in stretch.cuts_s if cut <= time_s)])


def add_stroke(shots: ShotList, pipeline: Pipeline, time_s: float, shot: str) -> int:
    """A stroke that the scan missed, at the likeliest contact near that time. Returns its id.

    The time is the player's.
    """
    record = look_at(shots, pipeline, time_s)
    if same := entry_at(shots.entries(), record.prediction.contact_s):
        if same.kind == "stroke":
            there = clock(shots.state().player_time(same.contact_s))
            raise DataError(f"The list has a stroke at {there} already. Click on it to correct it.")
        shots.edit([same.id], shot=shot, standing="stroke")
        return same.id
    return shots.add(record, Edits(shot=shot, standing="stroke", added=True))


def look_at(shots: ShotList, pipeline: Pipeline, player_s: float) -> StrokeRecord:
    """What a model makes of one moment. Without a batter there, it has only its times."""
    state = shots.state()
    time_s = state.stored_time(player_s)
    passage = read_excerpt(shots.video(), Span(max(0, time_s - MARGIN_S), time_s + MARGIN_S))
    clip, moment_s = passage.clip, time_s - passage.start_s
    traces = pipeline.traces(clip, pipeline.survey(clip))
    spot = pipeline.bundle.spotter.spot_near(traces, moment_s, _SNAP_S)
    if record := spot and _sight(pipeline, passage, spot, BATTER_FROM):
        return record
    start_s, end_s = max(0, time_s - SHORTEST_GAP_S), min(state.duration_s, time_s + SHORTEST_GAP_S)
    prediction = Prediction(model_id=pipeline.id, start_s=start_s, contact_s=time_s, end_s=end_s)
    middle = (np.array([clip.width, clip.height] * 2) + np.repeat([-1, 1], 2) * clip.height) / 2
    picture = crop_frame(clip[clip.index_at(moment_s)], middle, PICTURE_SIZE)
    return StrokeRecord(prediction, jpeg(picture), np.zeros(0))


def _sight(
    pipeline: Pipeline, passage: Excerpt, spot: Spot, batter_from: float
) -> StrokeRecord | None:
    clip, start_s = passage
    analysis = pipeline.judge(clip, spot, "", batter_from)
    if analysis.evidence is None or analysis.evidence.signature is None:
        return None
    times = {name: round(start_s + time, 3) for name, time in vars(spot.stroke).items()}
    prediction = Prediction(
        model_id=pipeline.id,
        probabilities={shot: round(p, 5) for shot, p in analysis.probabilities.items()},
        sure=analysis.status == "shot",
        hand=analysis.hand,
        slowdown=spot.slowdown,
        seems_slow=spot.seems_slow,
        **times,
    )
    return StrokeRecord(prediction, portrait(clip, spot), analysis.evidence.signature)


def portrait(clip: Clip, spot: Spot) -> bytes:
    """A JPEG of the batter at contact."""
    return jpeg(spot.at_contact(clip, PICTURE_SIZE))
