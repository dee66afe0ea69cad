"""The crops that the keypoint finder learns from: drawn, marked by a model, and pseudo-labelled."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import Example, load_corpus, read_marks
from cricshot.features.appearance import Appearance
from cricshot.features.cache import FeatureCache
from cricshot.features.extractor import extract_stream
from cricshot.models.bundle import Bundle
from cricshot.technique.poses import isolated
from cricshot.training.fit_finder import HELD_OUT_FOLD
from cricshot.training.simulated_windows import SimulatedWindow
from cricshot.training.strokes import open_example, track_examples
from cricshot.video.reader import read_clip
from cricshot.vision import pose
from cricshot.vision.keypoints import CROP_SIZE, GRIP, HEAD, TOE, KeypointFinder, mirror_keypoints
from cricshot.vision.pixels import CropModel, crop
from cricshot.vision.stroke import OFFSETS_S

_MARKED_COPIES, _PSEUDO_COPIES = 6, 2
_SAME_JOINT, _SAME_PERSON, _SAME_HEAD, _FARTHEST = 0.04, 0.05, 0.08, 0.12
"""How far apart two readings may lie, in shares of the crop."""
_SURE = 0.7
"""The confidence from which the teacher's own reading stands where MediaPipe has none."""


class Marked(NamedTuple):
    """N crops with their keypoints."""

    tokens: Floats
    """(N, rows, columns, width)."""
    places: Floats
    """(N, keypoints, 2) as shares of the crop, and NaN where they are not marked."""

    @classmethod
    def of(cls, pairs: Sequence[tuple[Image, Floats]], encoder: CropModel) -> Self:
        crops, places = zip(*pairs, strict=True)
        return cls(encoder(np.stack(crops)), np.stack(places, dtype=np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def drawn_crops(count: int, stream: Appearance) -> Marked:
    """Every frame of so many simulated windows."""
    windows = [SimulatedWindow.anywhere(seed, OFFSETS_S) for seed in range(count)]
    tokens = [extract_stream(w.clip(), w.window, stream) for w in tqdm(windows, mininterval=10)]
    places = np.concatenate([window.keypoints for window in windows])
    has_bat = [window.take.motion.implement == "bat" for window in windows]
    places[~np.repeat(has_bat, len(OFFSETS_S)), GRIP:] = np.nan
    return Marked(np.concatenate(tokens), places)


def marked_frames(data: Path) -> Iterator[tuple[Example, Image, Floats, Floats]]:
    """Each marked frame with its crop's square, and its grip, toe and helmet as shares of that."""
    examples = {example.id: example for example in load_corpus(data)}
    for row in (row for row in read_marks("bats") if row["clip"] in examples):
        example, square = examples[row["clip"]], np.array(row["square"].split(), float)
        marked = np.array(f"{row['bat'] or 'nan ' * 4} {row['head']}".split(), float).reshape(3, 2)
        places = (marked - square[:2]) / (square[2] - square[0])
        yield example, read_clip(example.path).rgb(int(row["frame"])), square, places


def marked_crops(data: Path, encoder: CropModel) -> tuple[Marked, Marked]:
    """The frames with a marked bat and helmet: varied, to learn from, and as filmed, to score."""
    rng, learnt, scored = np.random.default_rng(0), [], []
    for example, image, square, marks in marked_frames(data):
        pixels, places = crop(image, square, CROP_SIZE), np.full((TOE + 1, 2), np.nan)
        places[[GRIP, TOE, HEAD]] = marks
        if example.fold == HELD_OUT_FOLD:
            scored.append((pixels, places))
        else:
            learnt += [
                (pixels, places),
                *(varied(pixels, places, rng) for _ in range(_MARKED_COPIES)),
            ]
    return Marked.of(learnt, encoder), Marked.of(scored, encoder)


def pseudo_labelled_crops(
    data: Path, bundle: Bundle, teacher: KeypointFinder, encoder: CropModel
) -> Marked:
    """Varied frames of the marked strokes, each labelled by two readings of it as it was filmed."""
    examples = [e for e in load_corpus(data) if e.has_stroke and e.fold != HELD_OUT_FOLD]
    estimator, rng, parts = pose.load_pose_estimator(), np.random.default_rng(1), []
    read = FeatureCache("poses", estimator.digest).per_crop(estimator)
    for tracked in tqdm(track_examples(examples, bundle.finder), "real joints", mininterval=10):
        if not (stroke := tracked.marked_stroke(bundle.spotter)):
            continue
        clip, _ = open_example(tracked.example)
        window = stroke.overruled("right", None).window(clip, OFFSETS_S)
        crops, boxes = (
            window.crops(clip, CROP_SIZE),
            map(stroke.track.box_at, clip.times[window.frames]),
        )
        found = teacher(encoder(crops))
        large, points = window.crops(clip, pose.CROP_SIZE), pose.in_frame(found, window.squares)
        alone = np.stack([*map(isolated, large, window.squares, boxes, points)])
        places = agreed(found, read(alone), pose.mirror_poses(read(alone[:, :, ::-1])))
        pairs = [*zip(crops, places, strict=True)] * _PSEUDO_COPIES
        parts.append(Marked.of([varied(*pair, rng) for pair in pairs], encoder))
    return Marked.joined(parts)


def agreed(found: Floats, poses: Floats, mirrored: Floats) -> Floats:
    """(N, keypoints, 2) labels, from the teacher's keypoints and MediaPipe's two readings.

    MediaPipe knows real limbs better, but often reads the keeper, and knows nothing of a bat.
    """
    joints = (poses[..., :2] + mirrored[..., :2]) / 2
    gaps = np.linalg.norm(joints - found[:, :HEAD, :2], axis=-1)
    is_striker = (np.median(gaps, axis=1) < _SAME_PERSON) & (gaps[:, :3].max(axis=1) < _SAME_HEAD)
    is_steady = np.linalg.norm(poses[..., :2] - mirrored[..., :2], axis=-1) < _SAME_JOINT
    kept = is_striker[:, None] & is_steady & (gaps < _FARTHEST)
    places = np.where(found[..., 2:] >= _SURE, found[..., :2], np.nan)
    places[:, :HEAD][kept] = joints[kept]
    return places


def varied(pixels: Image, places: Floats, rng: Generator) -> tuple[Image, Floats]:
    """A crop and its places, turned, zoomed, moved, and perhaps recoloured, blurred or mirrored."""
    size, middle = pixels.shape[:2], (len(pixels) - 1) / 2
    turn, zoom = rng.normal(0, 7), rng.lognormal(0, 0.1)
    move = np.asarray(cv2.getRotationMatrix2D((middle, middle), turn, zoom), float)
    move[:, 2] += rng.normal(0, 6, 2)
    moved = cv2.warpAffine(pixels, move, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    places = ((places * len(pixels) - 0.5) @ move[:, :2].T + move[:, 2] + 0.5) / len(pixels)
    if rng.random() < 0.3:
        moved = cv2.GaussianBlur(moved, (0, 0), rng.uniform(0.6, 1.8))
    colours = rng.permutation(3) if rng.random() < 0.5 else np.arange(3)
    pixels = (255 * (moved[..., colours] / 255) ** rng.lognormal(0, 0.25)).astype(np.uint8)
    return (pixels[:, ::-1], mirror_keypoints(places)) if rng.random() < 0.5 else (pixels, places)
