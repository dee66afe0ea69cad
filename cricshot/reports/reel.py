"""Writes a highlight reel: strokes of one video or several, captioned, and small enough to send."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import NamedTuple

from cricshot.arrays import Image
from cricshot.errors import DataError
from cricshot.files import atomic_file
from cricshot.innings.entries import Entry
from cricshot.innings.following import ASPECT, Crop, follow_striker
from cricshot.innings.view import ShotListView
from cricshot.pipeline import Pipeline
from cricshot.progress import Progress, silent, track
from cricshot.reports.lettering import Caption, can_draw
from cricshot.reports.shot_lists import write_vtt
from cricshot.shots import colour_of, shot_named, title
from cricshot.video.excerpts import Footage, Part, Span, pictures_in, read_excerpt, write_parts
from cricshot.video.reader import MAX_CLIP_SHORT_SIDE
from cricshot.video.writer import CAPPED_BUFFER_S, CAPPED_SOUND_RATE
from cricshot.wording import counted, listed, printable

MEGABYTE = 10**6
_SIDES = ((1_200_000, MAX_CLIP_SHORT_SIDE), (600_000, 540), (150_000, 360))
"""The picture's shorter side, from so many bits a second. With fewer it is not worth watching."""
_SMALLEST_PORTRAIT = 540
_INDEX_BITS_PER_S, _MARGIN, _TRIES = 12_000, 0.97, 4


class Stroke(NamedTuple):
    view: ShotListView
    entry: Entry

    @property
    def cut(self) -> Span:
        return self.view.cuts[self.entry.id]


@dataclass(frozen=True)
class Reel:
    """How a reel is to be made."""

    best: int | None = None
    """How many strokes to keep."""
    most_mb: float | None = None
    follower: Pipeline | None = None
    """The model that finds the striker, for a portrait reel."""
    captioned: bool = True

    def write(
        self, path: Path, views: Sequence[ShotListView], progress: Progress = silent
    ) -> list[str]:
        """Write the reel, with its commentary beside it, and return notes for the user.

        Raises `DataError`, and leaves no file, if it cannot be made to fit.
        """
        strokes = strokes_to_cut(views, self.best)
        cutter, rate = _Cutter(self, strokes), self._bits_per_s(strokes)
        with atomic_file(path) as partial:
            for _ in range(_TRIES):
                size = cutter.size(rate)
                parts = (cutter.part(s, size) for s in track(strokes, "Cutting", progress))
                cut = write_parts(parts, partial, cutter.has_sound, rate)
                excess = partial.stat().st_size / MEGABYTE / (self.most_mb or float("inf"))
                if rate is None or excess <= 1:
                    break
                # The encoder's cap is not exact, and it assumes that all videos have one rate.
                rate = int(0.9 * rate / excess)
            else:
                raise DataError(
                    f"The reel will not fit in {self.most_mb:g} MB. Keep fewer strokes."
                )
        joins = accumulate((span.end_s - span.start_s for span in cut), initial=0.0)
        lines = (view.lines[entry.id] for view, entry in strokes)
        write_vtt(path.with_suffix(".vtt"), zip(starmap(Span, pairwise(joins)), lines, strict=True))
        absent = dict.fromkeys(view.state.name for view in views if not view.entries)
        return [f"No stroke of {name} passes the filter." for name in absent] + cutter.notes()

    def _bits_per_s(self, strokes: Sequence[Stroke]) -> int | None:
        """What the cap leaves for the pictures."""
        if self.most_mb is None:
            return None
        length_s = sum(s.cut.end_s - s.cut.start_s for s in strokes) + CAPPED_BUFFER_S
        bits, beside = 8 * MEGABYTE * self.most_mb * _MARGIN, CAPPED_SOUND_RATE + _INDEX_BITS_PER_S
        if (share := bits / length_s / (_SIDES[-1][0] + beside)) < 1:
            fewer = (
                f"keep the best {fit}, or " if (fit := int(share * len(strokes) - 0.3)) > 0 else ""
            )
            raise DataError(
                f"A reel of {counted(len(strokes), 'stroke')} cannot be watched at "
                f"{self.most_mb:g} MB, so {fewer}allow {self.most_mb / share + 0.05:.1f} MB."
            )
        return int(min(bits / length_s - beside, 50 * MEGABYTE))


def strokes_to_cut(views: Sequence[ShotListView], best: int | None = None) -> list[Stroke]:
    """The strokes that pass the filters, or the best of them, in order. Raises if there is none."""
    once = {view.shots.id: view for view in views}.values()
    strokes = [Stroke(view, entry) for view in once for entry in view.entries]
    if not strokes:
        raise DataError("No stroke passes the filter, so there is nothing to cut. Widen it.")
    ranked = sorted(range(len(strokes)), key=lambda i: _merit(strokes[i].entry), reverse=True)
    return [strokes[i] for i in sorted(ranked[:best])]


def _merit(entry: Entry) -> tuple[bool, bool, float, bool, bool, float]:
    """Most runs come first, and then attacking shots by how surely they were named."""
    ball, is_named = entry.ball, entry.status != "uncertain"
    is_live = entry.kind == "stroke" and entry.maybe_replay_of_s is None
    # A stroke whose runs are not known ranks between a single and a dot ball.
    runs, attacks = ball.runs if ball else 0.5, bool(shot_named(entry.shot).zones)
    return is_live, not (ball and ball.striker_out), runs, is_named, attacks, entry.confidence


def caption_lines(entry: Entry) -> list[str]:
    """The batter, and then the shot and the runs. A guess is not put on the picture."""
    shot = "" if entry.status == "uncertain" else printable(title(entry.shot))
    facts = ["Replay" * (entry.kind == "replay"), shot, entry.ball.result if entry.ball else ""]
    line = " \N{MIDDLE DOT} ".join(filter(None, facts))
    return [*filter(None, [entry.batter, line[:1].upper() + line[1:]])]


class _Cutter:
    """Makes each stroke's frames, and remembers what another try would need again."""

    def __init__(self, reel: Reel, strokes: Sequence[Stroke]) -> None:
        self._reel, self._crops, self._undrawn = (
            reel,
            dict[tuple[str, int], Crop](),
            dict[str, None](),
        )
        firsts = {stroke.view.shots.id: stroke for stroke in reversed(strokes)}
        self._footage = {key: Footage.of(s.view.shots.video()) for key, s in firsts.items()}
        self.has_sound = any(footage.has_sound for footage in self._footage.values())
        pictures = (
            next(pictures_in(self._footage[k].path, s.cut), None) for k, s in firsts.items()
        )
        self._largest = max((t[1].size for t in pictures if t), key=min, default=(2, 2))

    def size(self, bits_per_s: int | None) -> tuple[int, int]:
        """The reel's width and height: the largest video's, unless the cap calls for less."""
        sides = (side for least, side in _SIDES if bits_per_s is None or bits_per_s >= least)
        side, (width, height) = next(sides, _SIDES[-1][1]), self._largest
        if self._reel.follower:
            side = min(side, max(min(width, height), _SMALLEST_PORTRAIT))
            return side // 2 * 2, round(side / ASPECT / 2) * 2
        scale = min(1, side / min(width, height))
        return round(width * scale), round(height * scale)

    def part(self, stroke: Stroke, size: tuple[int, int]) -> Part:
        footage = self._footage[stroke.view.shots.id]
        lines = caption_lines(stroke.entry) if self._reel.captioned else []
        self._undrawn |= dict.fromkeys(line for line in lines if not can_draw(line))
        frames = self._frames(footage, stroke, size)
        if lines := [line for line in lines if line not in self._undrawn]:
            caption = Caption(lines, size, colour_of(stroke.entry.category))
            return Part(footage, ((time, caption.over(rgb)) for time, rgb in frames))
        return Part(footage, frames)

    def _frames(
        self, footage: Footage, stroke: Stroke, size: tuple[int, int]
    ) -> Iterator[tuple[float, Image]]:
        if self._reel.follower is None:
            for time, picture in pictures_in(footage.path, stroke.cut):
                yield time, picture.fitted(*size).rgb()
            return
        (clip, start_s), (view, entry) = read_excerpt(footage.path, stroke.cut), stroke
        if (key := (view.shots.id, entry.id)) not in self._crops:
            contact_s = entry.contact_s - view.extent.start_s - start_s
            self._crops[key] = follow_striker(clip, contact_s, self._reel.follower)
        for number, time in enumerate(clip.times):
            yield start_s + float(time), self._crops[key].of(clip.rgb(number), number, size)

    def notes(self) -> list[str]:
        notes = []
        if lost := sum(not crop.follows for crop in self._crops.values()):
            notes.append(
                f"No batter was found in {counted(lost, 'stroke')}, so the middle is shown."
            )
        if self._undrawn:
            notes.append(
                f"This machine cannot draw {listed(self._undrawn)}, which is in the captions' file "
                "only. Install a font for it and FriBiDi: on Debian, fonts-noto and libfribidi0."
            )
        return notes
