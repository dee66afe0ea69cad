"""Splices the public clips into long videos whose strokes are known, for the scan's benchmarks."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from cricshot.arrays import Image
from cricshot.dataset.examples import DELIVERIES, NOT_BATTING, Example
from cricshot.errors import VideoError
from cricshot.features.cache import CachedClip
from cricshot.video.reader import read_clip
from cricshot.video.writer import open_writer

SIZE, FPS = (1280, 720), 30
NETS = "battingedge-43"
"""The group of amateurs before one fixed camera."""
ROOM_S = 0.2
"""A clip shows a whole stroke if it goes on for this long on each side of contact."""
JOINS, JOIN_FRAMES = ("cut", "dissolve", "wipe"), 9

clip_of = lru_cache(32)(read_clip)


@dataclass(frozen=True)
class Piece:
    path: Path
    start_s: float
    end_s: float
    kind: str
    """The source of a stroke, or ``nets``, ``replay``, ``cricket`` or ``other``."""
    contacts_s: tuple[float, ...] = ()
    label: str | None = None
    group: str = ""
    slowdown: float = 1
    zoom: float = 1
    mirrored: bool = False

    @property
    def count(self) -> int:
        return int((self.end_s - self.start_s) * self.slowdown * FPS) + 1

    def frame(self, number: int) -> Image:
        """Slow motion blends neighbouring frames."""
        clip, time = clip_of(self.path), self.start_s + number / FPS / self.slowdown
        if self.slowdown == 1:
            return _placed(self, clip.index_at(time))
        low, share = divmod(np.interp(time, clip.times, np.arange(len(clip))), 1)
        one, other = (_placed(self, min(int(low) + i, len(clip) - 1)) for i in (0, 1))
        return _joined(one, other, share, "dissolve")

    def spare(self, end: int) -> int:
        """How many frames at its start (0) or end (1) a join may cover."""
        gaps = [self.end_s - time if end else time - self.start_s for time in self.contacts_s]
        room_s = min(gaps, default=np.inf) - ROOM_S
        return int(np.clip(room_s * FPS, 0, min(JOIN_FRAMES, self.count // 2)))


@lru_cache(2)
def _placed(piece: Piece, index: int) -> Image:
    """A frame of a piece's clip, enlarged and centred on black. Many are shown twice or more."""
    clip = clip_of(piece.path)
    scale = min(SIZE[0] / clip.width, SIZE[1] / clip.height) * piece.zoom
    rgb = cv2.flip(clip.rgb(index), 1) if piece.mirrored else clip.rgb(index)
    rgb = cv2.resize(rgb, None, fx=scale, fy=scale)
    across, down = np.subtract(SIZE, rgb.shape[1::-1])
    middle = rgb[max(-down // 2, 0) :, max(-across // 2, 0) :][: SIZE[1], : SIZE[0]]
    frame = np.zeros((*SIZE[::-1], 3), np.uint8)
    frame[max(down // 2, 0) :, max(across // 2, 0) :][: len(middle), : middle.shape[1]] = middle
    return frame


def strokes_of(examples: Iterable[Example]) -> list[Piece]:
    """Clips that show a whole stroke. Those of `sensei` are crops of a third of a second."""
    pieces = []
    for example in examples:
        if example.marks and example.has_stroke and example.source != "sensei":
            times = CachedClip(example.path).times
            contacts = tuple(example.marks.contacts_s(times))
            kind = "nets" if example.group == NETS else example.source
            if ROOM_S <= contacts[0] <= times[-1] - ROOM_S:
                pieces.append(
                    Piece(example.path, 0, times[-1], kind, contacts, example.label, example.group)
                )
    return pieces


def fillers_of(examples: Iterable[Example], data: Path) -> tuple[list[Piece], list[Piece]]:
    """Cricket without a stroke (run-ups, fielders, crowds), and videos of other things."""
    cricket, others = [], []
    for example in examples:
        marks = example.marks
        if example.source == NOT_BATTING:
            others.append(example.path)
        elif marks and example.source != "sensei" and not marks.other_contacts:
            times = CachedClip(example.path).times
            if example.source == DELIVERIES and marks.contact is None:
                cricket.append(Piece(example.path, 0, times[-1], "cricket"))
            elif marks.contact is not None and times[-1] - times[marks.last] > 0.6:
                cricket.append(Piece(example.path, times[marks.last + 1], times[-1], "cricket"))
    pieces = []
    for path in [*others, *sorted((data / "formats").glob("[hnp]*"))]:
        try:
            if (end_s := min(CachedClip(path).times[-1], 8)) > 1:
                pieces.append(Piece(path, 0, end_s, "other"))
        except VideoError:
            continue
    return cricket, pieces


def running_order(
    strokes: Sequence[Piece],
    fillers: Sequence[list[Piece]],
    length_s: float,
    rng: Generator,
    replay_share: float = 0.0,
    cricket_share: float = 0.7,
) -> list[Piece]:
    """Match by match, as in an innings; the nets clips end to end; and filler up to the length."""
    nets = [piece for piece in strokes if piece.kind == "nets"]
    turns = [[piece] for piece in strokes if piece.kind != "nets"] + [nets] * bool(nets)
    places = {group: rng.random() for group in sorted({piece.group for piece in strokes})}
    turns.sort(key=lambda turn: (places[turn[0].group], rng.random()))
    order: list[Piece] = []

    def fill(until_s: float) -> None:
        # A join overlaps its two pieces.
        while sum(piece.count - JOIN_FRAMES for piece in order) < until_s * FPS:
            pool = fillers[int(rng.random() >= cricket_share)]
            piece = pool[rng.integers(len(pool))]
            order.append(replace(piece, zoom=rng.uniform(1, 1.3), mirrored=rng.random() < 0.5))

    for number, turn in enumerate(turns):
        order += turn
        if order[-1].kind != "nets" and len(order[-1].contacts_s) == 1:
            original = order[-1]
            if rng.random() < replay_share:
                order.append(fillers[0][rng.integers(len(fillers[0]))])
                pace = int(rng.choice([1, 2, 3]))
                order.append(replace(original, kind="replay", slowdown=pace, zoom=1.15))
        fill(length_s * (number + 1) / len(turns))
    return order


def splice(order: Sequence[Piece], path: Path, rng: Generator) -> list[dict[str, Any]]:
    """Writes the reel, and beside it a JSON list of its strokes, which it returns."""
    truth, written, tail, join = [], 0, list[Image](), "cut"
    with open_writer(path, SIZE, 1 / FPS) as writer:
        for piece, following in zip(order, [*order[1:], None], strict=True):
            for i, contact_s in enumerate(piece.contacts_s):
                time = written / FPS + (contact_s - piece.start_s) * piece.slowdown
                facts = asdict(piece) | {"path": str(piece.path), "time_s": time, "again": i > 0}
                truth.append(facts | {"join": join if tail else "cut"})
            next_join = str(rng.choice(JOINS))
            overlap = 0
            if following and next_join != "cut" and not piece.kind == following.kind == "nets":
                overlap = min(piece.spare(1), following.spare(0))
            for number in range(piece.count - overlap):
                frame = piece.frame(number)
                if number < len(tail):
                    frame = _joined(tail[number], frame, (number + 1) / (len(tail) + 1), join)
                writer.write_frame(frame, written / FPS)
                written += 1
            tail = [piece.frame(n) for n in range(piece.count - overlap, piece.count)]
            join = next_join
    path.with_suffix(".json").write_text(json.dumps(truth))
    return truth


def _joined(old: Image, new: Image, share: float, join: str) -> Image:
    if join == "dissolve":
        return np.asarray(cv2.addWeighted(old, 1 - share, new, share, 0), np.uint8)
    edge = round(share * SIZE[0])
    return np.hstack([new[:, :edge], old[:, edge:]])
