"""One pass over a clip: who is where, and the tracks worth searching for a stroke."""

from dataclasses import dataclass

import numpy as np

from cricshot.arrays import Flags, Floats, Image
from cricshot.runtime.workers import spread
from cricshot.video.clip import Clip
from cricshot.vision import spotter
from cricshot.vision.finder import Sightings, StrikerFinder, shrink_frame
from cricshot.vision.pixels import crop_frame
from cricshot.vision.stroke import STEP_S
from cricshot.vision.tracking import Track, find_cuts, follow, link

SHORTEST_TRACK = 3
_FAINTEST_PERSON = 0.12


@dataclass(frozen=True)
class Pointer:
    """A user's "this is the striker": a time, and a place in pixels of the clip."""

    time_s: float
    x: float
    y: float


@dataclass(frozen=True)
class Survey:
    """What the finder saw at each of T steps."""

    times: Floats
    strikers: Sightings
    people: Sightings
    cuts: Flags

    def striker_tracks(self) -> list[Track]:
        tracks = link(self.times, self.strikers, self.cuts)
        return [track for track in tracks if len(track.times) >= SHORTEST_TRACK]

    def track_at(self, pointer: Pointer) -> Track | None:
        """The track of whoever stands at a pixel, if anybody does."""
        step = int(np.abs(self.times - pointer.time_s).argmin())
        seen = Sightings(
            np.concatenate([self.strikers.boxes, self.people.boxes], axis=1),
            np.concatenate([self.strikers.scores, self.people.scores], axis=1),
        )
        boxes, scores = seen.boxes[step], seen.scores[step]
        centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
        distances = (np.abs(centres - (pointer.x, pointer.y)) / halves).max(axis=1)
        under = (distances < 1.3) & (scores > _FAINTEST_PERSON)
        if not under.any():
            return None
        choice = int(np.where(under, distances - scores, np.inf).argmin())
        return follow(self.times, seen, self.cuts, step, choice)


def survey(clip: Clip, finder: StrikerFinder) -> Survey:
    last_s = clip.times[-1]
    times = np.arange(0, last_s + STEP_S * 0.6, STEP_S).clip(max=last_s)
    frames = spread(shrink_frame, (clip[clip.index_at(time)] for time in times))
    return Survey(times, *finder.look(frames, (clip.width, clip.height)), find_cuts(frames))


def crop_person(clip: Clip, track: Track, frame: int, size: int) -> Image:
    return crop_frame(clip[frame], track.square_at(clip.times[frame]), size)


def trace_track(clip: Clip, track: Track, finder: StrikerFinder) -> spotter.Trace:
    frames = [clip.index_at(time) for time in track.times]
    crops = spread(lambda i: crop_person(clip, track, i, spotter.CROP_SIZE), frames)
    return spotter.trace(track, np.stack(crops), finder)
