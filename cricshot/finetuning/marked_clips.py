"""A store's clips as the spotter and the gate are tuned on them."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from cricshot.arrays import Flags, Floats
from cricshot.dataset.labels import Taught
from cricshot.dataset.snapshot import Snapshot, SnapshotEntry
from cricshot.features.cache import CachedClip
from cricshot.features.extractor import striker_tracks
from cricshot.features.sport import sport_shares
from cricshot.files import digest
from cricshot.finetuning.class_selection import predict_stored
from cricshot.finetuning.sessions import cluster_sessions, footage_looks
from cricshot.models.head import join
from cricshot.models.memory import Memory, MemoryClip
from cricshot.pipeline import ModelOutput, Pipeline
from cricshot.progress import Progress, track
from cricshot.shots import NO_SHOT
from cricshot.vision.spotter import StrokeSpotter, TrackFeatures
from cricshot.vision.stroke import CLEAR_STROKE, Hand, Overrides, StrokeProposal, Window
from cricshot.vision.verifier import verify

CONTACT_S = 0.15
"""How near to a marked contact a find must be, at any pace: a wrong mark often reads as slow."""
_MAY_BE_BATTING = 0.02
"""From this probability of SigLIP's, a clip with no shot may show a batter who plays none."""


@dataclass(frozen=True)
class MarkedClip:
    """A clip in which the finder has a track, with what people say of it."""

    tracks: list[TrackFeatures]
    no_shot: bool = False
    contact_s: float | None = None
    """Of one of its strokes. It may hold others."""
    hand: Hand | None = None
    slowdown: float = 1
    """Of the marked stroke, as the parent reads it."""
    prefilled: tuple[Taught, ...] = ()
    lesson: str = ""
    """A digest of the clip and its marks, which changes when somebody corrects them."""
    group: str = ""
    session: int = 0
    keypoints: tuple[Floats, Flags] | None = None
    """As `StrokeFeatures.filmed_keypoints`."""
    summary: Floats | None = None
    """The mean of what the gate is given."""
    is_batter: bool | None = None
    """Whether the gate should let it through. None where that is not known."""

    def found_by(self, spotter: StrokeSpotter) -> StrokeProposal | None:
        """The proposal at the marked contact, however faint, if the spotter makes one."""
        if self.contact_s is None:
            return None
        proposals = spotter.propose(self.tracks)
        return next(
            (p for p in proposals if abs(p.stroke.contact_s - self.contact_s) <= CONTACT_S), None
        )

    def hand_by(self, spotter: StrokeSpotter) -> Hand | None:
        """The hand that a pipeline with this spotter answers, once it has been verified."""
        proposal = spotter.localise(self.tracks, Overrides(self.contact_s))
        if proposal and self.keypoints:
            proposal = verify(proposal, *self.keypoints)
        return proposal.hand if proposal else None


def lesson_of(entry: SnapshotEntry) -> str:
    """A digest of all that an entry tells the spotter and the gate. Which shot it is does not."""
    said = entry.annotation
    marks = NO_SHOT if said.shot == NO_SHOT else (said.contact_s, said.hand)
    return digest(entry.clip, str(marks))[:16]


def read_marked_clips(
    pipeline: Pipeline, remembered: Memory, snapshot: Snapshot, media: Path, progress: Progress
) -> list[MarkedClip]:
    """Read a snapshot through the feature cache, and sort its clips into sessions."""
    clips, rows, batches = [], [], []
    for entry in track(snapshot.everything, "Reading the marks", progress):
        said, path = entry.annotation, media / entry.file
        # A pre-annotation's marks are often left on a clip that is labelled "No shot".
        marks = (None, None) if said.shot == NO_SHOT else (said.contact_s, said.hand)
        if output := predict_stored(pipeline, entry.clip, path, marks):
            clips.append(_marked_clip(pipeline, entry, CachedClip(path), marks, output))
            rows.append(MemoryClip(id=entry.clip, label="", source="", fold=0, group=entry.group))
            batches.append(output.batch)
    if not clips:
        return []
    looks = footage_looks(remembered + Memory(tuple(rows), join(batches)))[len(remembered) :]
    sessions = cluster_sessions(looks, [clip.group for clip in clips]).tolist()
    return [replace(clip, session=n) for clip, n in zip(clips, sessions, strict=True)]


def _marked_clip(
    pipeline: Pipeline,
    entry: SnapshotEntry,
    video: CachedClip,
    marks: tuple[float | None, Hand | None],
    output: ModelOutput,
) -> MarkedClip:
    features, window = output.features, output.features.window
    clip = MarkedClip(
        striker_tracks(video, pipeline.bundle.finder),
        entry.annotation.shot == NO_SHOT,
        *marks,
        slowdown=output.proposal.slowdown,
        prefilled=entry.prefilled,
        lesson=lesson_of(entry),
        group=entry.group,
        keypoints=features.filmed_keypoints(),
        summary=features.summaries.mean(axis=0),
    )
    if clip.no_shot:
        return replace(clip, is_batter=False) if _shows_no_batter(video, window) else clip
    # Where the track shows no stroke, the finder may have followed the bowler.
    is_clear = clip.contact_s is None and output.proposal.score >= CLEAR_STROKE
    return (
        replace(clip, is_batter=True)
        if is_clear or clip.found_by(pipeline.bundle.spotter)
        else clip
    )


def _shows_no_batter(video: CachedClip, window: Window) -> bool:
    """Whether SigLIP all but rules out batting. The label "No shot" cannot say that."""
    if isinstance(shares := sport_shares(video, window), str):
        logging.getLogger(__name__).warning("The gate learns nothing from a clip. %s", shares)
        return False
    return bool(shares[0] < _MAY_BE_BATTING)
