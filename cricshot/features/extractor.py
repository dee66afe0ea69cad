"""Runs the frozen models on a clip. Answering and training both start from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cricshot.arrays import Arrays, Flags, Floats, prefixed, under
from cricshot.errors import ModelError
from cricshot.features.appearance import Appearance, summarise
from cricshot.features.cache import CachedClip, FeatureCache
from cricshot.features.keypoints import Keypoints, SeparateKeypoints
from cricshot.features.stream import DerivedStream, Stream, StreamSetup, find_stream
from cricshot.files import digest
from cricshot.runtime.threads import parallel_map, thread_pool
from cricshot.video.clip import Clip
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.framing import Framing
from cricshot.vision.keypoints import BACKBONE, TOE, mirror_keypoints
from cricshot.vision.spotter import TrackFeatures
from cricshot.vision.stroke import OFFSETS_S, StrokeProposal, Window
from cricshot.vision.temporal import from_hips
from cricshot.vision.tracking import Track, detect_people
from cricshot.vision.verifier import verify


class Frames(NamedTuple):
    """One stream's features, with a slot for each offset from contact.

    An absent frame takes no part. Nothing stands in for it, since how much of a stroke a clip holds
    tells which source it came from.
    """

    values: Floats
    """(slots, ...) for one stroke, or (B, slots, ...) for a batch; zero where absent."""
    present: Flags
    """(slots,) or (B, slots)."""

    @property
    def found(self) -> Flags:
        """Whether the stream found anything, in any frame: one flag for each stroke."""
        return np.asarray(self.present.any(axis=-1))


@dataclass(frozen=True)
class StrokeFeatures:
    """What the streams make of a stroke's N frames, as a right-hander would play it."""

    window: Window
    frames: Mapping[str, Frames]
    """By stream, what the head is given. A stream that could not be loaded has no entry."""
    summaries: Floats
    """(N, size): what the gate is given."""
    maps: Mapping[str, Floats]
    """By stream, what it extracted, for Grad-CAM and the skeleton."""
    from_front: bool = True
    """Whether it was filmed from the bowler's end."""

    @classmethod
    def of(
        cls,
        window: Window,
        maps: Mapping[str, Floats],
        streams: Mapping[str, type[Stream]],
        slots: int,
    ) -> "StrokeFeatures":
        """Pool each stream's maps, and put each frame in its slot."""
        frames = {}
        for name, stream in streams.items():
            pooled = stream.pool(maps[name])
            found = np.isfinite(pooled).reshape(len(pooled), -1).all(axis=1)
            values = np.zeros((slots, *pooled.shape[1:]), np.float32)
            values[window.slots[found]] = pooled[found]
            frames[name] = Frames(values, np.isin(np.arange(slots), window.slots[found]))
        return cls(window, frames, summarise(maps[Appearance.name]), maps)

    def filmed_keypoints(self) -> tuple[Floats, Flags] | None:
        """The (slots, keypoints, 2) places as they were filmed, and which slots have a frame."""
        if not self.has(Keypoints.name):
            return None
        values, present = self.frames[Keypoints.name]
        points = values.reshape(len(values), -1, 2)
        return mirror_keypoints(points) if self.window.mirrored else points, present

    @property
    def swing(self) -> float:
        """How far the bat's toe travels round the hips, in sides of the crop. NaN if unknown."""
        if Keypoints.name not in self.maps:
            return np.nan
        toes = from_hips(self.maps[Keypoints.name][..., :2])[:, TOE]
        return float(np.linalg.norm(np.diff(toes, axis=0), axis=1).sum())

    def has(self, stream: str) -> bool:
        """Whether a stream found anything, in any frame."""
        return stream in self.frames and bool(self.frames[stream].found)


@dataclass(frozen=True)
class FeatureExtractor:
    """A model's streams, ready to run."""

    streams: Mapping[str, Stream]
    """A derived one comes after any other that it derives from."""
    slots: int
    missing: Mapping[str, str]
    """The optional streams that could not be loaded, each with the reason."""

    @classmethod
    def load(
        cls, versions: Mapping[str, int], setup: StreamSetup, slots: int
    ) -> "FeatureExtractor":
        """Load the streams of these names and versions, side by side."""

        def load_one(kind: type[Stream]) -> Stream | str:
            try:
                return kind(setup)
            except ModelError as error:
                if not kind.optional:
                    raise
                return str(error)

        kinds = {name: find_stream(name, version) for name, version in versions.items()}
        if setup.backbone.hub_id == BACKBONE.hub_id:
            # The verifier and the skeleton need these, though a model may have no head for them.
            spare = Keypoints if Keypoints.suits(setup) else SeparateKeypoints
            kinds = {Keypoints.name: spare, **kinds}
        loaded = dict(zip(kinds, parallel_map(load_one, [*kinds.values()]), strict=True))
        streams = {name: s for name, s in loaded.items() if isinstance(s, Stream)}
        return cls(streams, slots, {name: s for name, s in loaded.items() if isinstance(s, str)})

    def complete(self) -> "FeatureExtractor":
        """This extractor, for training. Raises ModelError if a stream could not be loaded."""
        if self.missing:
            raise ModelError(" ".join(self.missing.values()))
        return self

    def extract(self, clip: Clip, window: Window) -> StrokeFeatures:
        """Run each stream, or for a `CachedClip` look it up."""
        run = partial(extract_stream, clip, window)
        # These start first, and the others take the cores that are left.
        beside = {n: thread_pool().submit(run, s) for n, s in self.streams.items() if s.one_core}
        derived = {n: s for n, s in self.streams.items() if isinstance(s, DerivedStream)}
        maps = {n: run(s) for n, s in self.streams.items() if n not in beside and n not in derived}
        maps |= {name: future.result() for name, future in beside.items()}
        for name, stream in derived.items():
            maps[name] = stream.derive(maps)
        kinds = {name: type(stream) for name, stream in self.streams.items()}
        return StrokeFeatures.of(window, maps, kinds, self.slots)

    def keypoints(self, clip: Clip, window: Window) -> Floats | None:
        """Only a window's (N, keypoints, 3) places, if the backbone is one that gives them."""
        if isinstance(stream := self.streams.get(Keypoints.name), Keypoints):
            return stream.finder(self.streams[Appearance.name].extract(clip, window))
        return stream.extract(clip, window) if stream else None

    def extract_stroke(
        self,
        clip: Clip,
        proposal: StrokeProposal,
        offsets_s: Sequence[float],
        least_score: float = 0,
    ) -> tuple[StrokeProposal, StrokeFeatures]:
        """A proposal as the verifier leaves it, with its features.

        Below `least_score` those are not made anew for a window that the verifier has changed.
        """
        features = self.extract(clip, first := proposal.window(clip, offsets_s))
        if tuple(offsets_s) == OFFSETS_S and (keypoints := features.filmed_keypoints()):
            proposal = verify(proposal, *keypoints)
            window = proposal.window(clip, offsets_s)
            is_moved = not np.array_equal(window.frames, first.frames)
            if (is_moved or window.mirrored != first.mirrored) and proposal.score >= least_score:
                features = self.extract(clip, window)
        return proposal, replace(features, from_front=proposal.view in ("front", None))


def extract_stream(clip: Clip, window: Window, stream: Stream) -> Floats:
    """One stream's maps of a window. A `CachedClip`'s are looked up."""
    if not isinstance(clip, CachedClip):
        return stream.extract(clip, window)
    key = window_key(clip, window)
    cache = FeatureCache(stream.name, stream.version, stream.depends_on)
    return cache.get(key, lambda: {"maps": stream.extract(clip, window)})["maps"]


def window_key(clip: CachedClip, window: Window) -> str:
    """The name in a cache of what is computed from a window's crops."""
    return digest(clip.id, *(np.asarray(part).tobytes() for part in vars(window).values()))


def striker_tracks(clip: Clip, finder: StrikerFinder) -> list[TrackFeatures]:
    """Each striker's track in a clip, as the spotter takes it. A `CachedClip`'s are looked up."""

    def find() -> list[TrackFeatures]:
        tracks = detect_people(clip, finder).striker_tracks()
        return [TrackFeatures.of(clip, track, finder) for track in tracks]

    if not isinstance(clip, CachedClip):
        return find()
    arrays = FeatureCache("tracks", finder.digest, finder.device).get(
        clip.id, lambda: _pack(find())
    )
    count = sum(name.endswith(".looks") for name in arrays)
    return [_unpack(under(str(number), arrays)) for number in range(count)]


def _pack(tracks: list[TrackFeatures]) -> Arrays:
    parts = (
        {name: np.asarray(value) for name, value in vars(found.track).items()}
        | {"looks": found.looks, **{f"moves.{s}": moves for s, moves in found.moves.items()}}
        for found in tracks
    )
    return prefixed({str(number): part for number, part in enumerate(parts)})


def _unpack(part: Arrays) -> TrackFeatures:
    turns, red, green, blue, cords, tilt = part["framing"].tolist()
    framing = Framing(int(turns), red, green, blue, int(cords), int(tilt))
    track = Track(part["times"], part["boxes"], part["scores"], framing)
    moves = {int(stride): moves for stride, moves in under("moves", part).items()}
    return TrackFeatures(track, part["looks"], moves)
