"""Train the gate that tells a striker from everybody and everything else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torchvision.ops import box_iou
from tqdm import tqdm

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import NOT_BATTING, WILD, Example
from cricshot.features.appearance import Appearance, summarise
from cricshot.features.cache import FeatureCache
from cricshot.features.extractor import FeatureExtractor
from cricshot.models.head import Gate
from cricshot.simulation import SOURCE as SIMULATION
from cricshot.training.fit_finder import BoxedFrame, boxed_frames
from cricshot.training.simulated import SimulatedClip
from cricshot.training.strokes import ExampleStrokes
from cricshot.video.reader import read_clip
from cricshot.vision.pixels import CropModel, crop
from cricshot.vision.tracking import CROP_MARGIN

_CRICKET_CLIPS = 300
_CROPS_PER_CLIP, _CROPS_PER_OTHER_VIDEO = 2, 12
_SHORTEST_PERSON = 40
_STRENGTH = 0.025


@dataclass(frozen=True)
class Bystanders:
    """Crops of one clip that show no striker: bowlers, umpires, crowds, other sports."""

    example: Example
    summaries: Floats


def find_bystanders(examples: Sequence[Example], extractor: FeatureExtractor) -> list[Bystanders]:
    """Collect the gate's negative examples from the frames that the teacher boxed."""
    (encoder, size), rng = _encoder(extractor), np.random.default_rng(0)
    examples = [e for e in examples if not e.variant and e.source not in (SIMULATION, WILD)]
    # The untrimmed clips come first: they hold the fielders, crowds and graphics.
    cricket = [e for e in examples if e.source not in (NOT_BATTING, "sensei")]
    cricket.sort(key=lambda e: (e.source not in ("commentary", "singles"), e.id))
    crops: dict[Example, list[Image]] = {}
    for example, frame in boxed_frames(cricket[:_CRICKET_CLIPS]):
        for square in _squares_without_striker(frame, rng):
            crops.setdefault(example, []).append(crop(frame.image, square, size))
    crops = {
        example: [found[i] for i in rng.permutation(len(found))[:_CROPS_PER_CLIP]]
        for example, found in crops.items()
    }
    for example in (e for e in examples if e.source == NOT_BATTING):
        clip = read_clip(example.path)
        frames = map(clip.rgb, rng.integers(len(clip), size=_CROPS_PER_OTHER_VIDEO))
        crops[example] = [crop(f, _any_square(f, rng), size) for f in frames]
    return [Bystanders(e, summarise(encoder(np.stack(c)))) for e, c in crops.items()]


def simulated_players(count: int, extractor: FeatureExtractor) -> tuple[list[Floats], list[Floats]]:
    """One crop's summaries from each of so many takes: of the batters, and of everybody else."""
    (encoder, size), found = _encoder(extractor), (list[Floats](), list[Floats]())
    for seed in tqdm(range(count), "simulated players", mininterval=10, disable=not count):
        simulated = SimulatedClip.of(seed)
        found[not simulated.is_batter].append(summarise(encoder(simulated.crop(size)[None])))
    return found


def _encoder(extractor: FeatureExtractor) -> tuple[CropModel, int]:
    appearance = cast(Appearance, extractor.streams[Appearance.name])
    cache = FeatureCache("tokens", appearance.depends_on)
    return cache.per_crop(appearance.encoder), appearance.setup.crop_size


def fit_gate(
    clips: Sequence[ExampleStrokes],
    bystanders: Sequence[Bystanders],
    simulated: tuple[list[Floats], list[Floats]],
) -> Gate:
    """Fit a logistic regression of the marked strokes' crops against the bystanders'."""
    batters = np.concatenate([c.marked.summaries[::2] for c in clips if c.marked] + simulated[0])
    mistaken = [c.spotted.summaries for c in clips if c.spotted and c.example.source == NOT_BATTING]
    others = np.concatenate([*(found.summaries for found in bystanders), *mistaken, *simulated[1]])
    fit = LogisticRegression(C=_STRENGTH, class_weight="balanced", max_iter=500).fit(
        np.concatenate([batters, others]), [1] * len(batters) + [0] * len(others)
    )
    return Gate(fit.coef_.astype(np.float32), fit.intercept_.astype(np.float32))


def _squares_without_striker(frame: BoxedFrame, rng: np.random.Generator) -> Iterator[Floats]:
    if not len(frame.striker):
        yield _any_square(frame.image, rng)
        return
    for box in frame.others[frame.others[:, 3] - frame.others[:, 1] > _SHORTEST_PERSON]:
        square = _square((box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max())
        # A keeper standing up shares his crop with the striker.
        if box_iou(torch.from_numpy(square[None]), torch.from_numpy(frame.striker)).item() < 0.02:
            yield square


def _any_square(image: Image, rng: np.random.Generator) -> Floats:
    size = np.array(image.shape[1::-1])
    return _square(size * rng.uniform(0.3, 0.7, 2), size.min() * rng.uniform(0.2, 0.8))


def _square(centre: Floats, height: float) -> Floats:
    half = height * CROP_MARGIN / 2
    return np.concatenate([centre - half, centre + half])
