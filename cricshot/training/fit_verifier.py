"""Train the verifier, and write it into the package.

    python -m cricshot.training.fit_verifier DATA

It learns from the simulator and from the deliveries. No clip that its source labelled has a part.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.arrays import Arrays, serialise
from cricshot.dataset.examples import load_corpus
from cricshot.features.extractor import StrokeFeatures
from cricshot.features.keypoints import Keypoints
from cricshot.models.bundle import find_bundle
from cricshot.models.head import as_points
from cricshot.models.history import DEFAULT_MODEL
from cricshot.training.simulated_windows import any_keypoints
from cricshot.training.strokes import corpus_strokes, harder_examples
from cricshot.training.temporal import TemporalModule, fit_temporal
from cricshot.vision import verifier
from cricshot.vision.keypoints import mirror_keypoints
from cricshot.vision.stroke import OFFSETS_S
from cricshot.vision.temporal import TemporalNetwork
from cricshot.vision.tracking import STEP_S
from cricshot.vision.verifier import EARLY, STROKE

WINDOWS, STEPS, WIDTH = 20_000, 6000, 96
_REAL_SHARE = 0.17
_COLUMNS = ("keypoints", "present", "view", "left", "early_s")


def shifted_strokes(strokes: Sequence[StrokeFeatures]) -> Iterator[Arrays]:
    """Strokes from the bowler's end, for either hand, in windows that are early and late."""
    values, present = map(np.stack, zip(*(s.frames[Keypoints.name] for s in strokes), strict=True))
    slots = np.arange(present.shape[1])
    for shift in (-2, -1, 0, 0, 0, 1, 2):
        points = np.roll(as_points(values), shift, axis=1).astype(np.float32)
        kept = np.roll(present, shift, axis=1) & np.isin(slots - shift, slots)
        for left, seen in enumerate((points, mirror_keypoints(points))):
            answers = (np.full(len(seen), value) for value in (0, left, shift * STEP_S))
            yield dict(zip(_COLUMNS, (seen, kept, *answers), strict=True))


def fit_verifier(simulated: Arrays, real: Sequence[Arrays], steps: int = STEPS) -> TemporalNetwork:
    """Train on `any_keypoints` and `shifted_strokes`."""
    torch.manual_seed(0)
    parts = [{**simulated, "present": np.ones(simulated["keypoints"].shape[:2], bool)}, *real]
    points, present, view, left, early_s = (
        torch.from_numpy(np.concatenate([part[name] for part in parts])) for name in _COLUMNS
    )
    drawn = torch.arange(len(points)) < len(simulated["keypoints"])
    weights = torch.where(drawn, (1 - _REAL_SHARE) / drawn.sum(), _REAL_SHARE / (~drawn).sum())

    def loss(outputs: Tensor, viewpoint: Tensor, early: Tensor) -> Tensor:
        is_stroke = early.isfinite()
        sides = F.cross_entropy(
            outputs[:, :STROKE], viewpoint, reduction="none", label_smoothing=0.02
        )
        timing = F.smooth_l1_loss(outputs[:, EARLY], early.nan_to_num(), reduction="none", beta=0.5)
        found = F.binary_cross_entropy_with_logits(outputs[:, STROKE], 0.01 + 0.98 * is_stroke)
        return found + ((sides + timing) * is_stroke).mean()

    untrained = TemporalNetwork.random(len(OFFSETS_S), EARLY + 1, WIDTH, np.random.default_rng(0))
    rows = (points, present, drawn, 2 * view + left, early_s.float() / verifier.EARLY_UNIT_S)
    return fit_temporal(TemporalModule(untrained), rows, weights, loss, steps)


def main(data: Path) -> None:
    deliveries = [e for e in load_corpus(data) if e.model_labelled and e.label]
    strokes = corpus_strokes(deliveries + harder_examples(deliveries), find_bundle(DEFAULT_MODEL))
    real = [*shifted_strokes([clip.marked for clip in strokes if clip.marked])]
    network = fit_verifier(any_keypoints(WINDOWS, OFFSETS_S), real)
    verifier.WEIGHTS.write_bytes(serialise({n: a.astype("f2") for n, a in vars(network).items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
