"""Checks a candidate on strokes from grounds that no memory holds: the data folder's wild clips.

The package keeps their features and families, and no pictures. This writes them again:

    python -m cricshot.finetuning.unseen DATA
"""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import cast

import numpy as np
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, Flags, prefixed, serialise, under
from cricshot.dataset.examples import load_wild, read_marks
from cricshot.features.appearance import Appearance
from cricshot.features.extractor import Frames
from cricshot.files import content_id
from cricshot.finetuning.promotion import chance_lead
from cricshot.models.bundle import Bundle
from cricshot.models.head import as_viewed, probabilities
from cricshot.models.history import DEFAULT_MODEL
from cricshot.pipeline import load_pipeline
from cricshot.reports.candidate import ShotScore
from cricshot.shots import shot_named
from cricshot.vision.keypoints import BACKBONE
from cricshot.vision.stroke import Hand

STROKES = Path(__file__).with_name("unseen.safetensors")
MOST_FALL, FEWEST_STROKES = 0.05, 20
_RANK = 112
"""The appearance tokens are kept on so many principal components, which hold any model's own."""
LOST_ELSEWHERE = (
    "It names the right family less often than its parent does in footage that neither has seen, "
    "so it may have learnt your ground and not your shots. Label other shots there, or these shots "
    "elsewhere, or approve it for use in that footage."
)


def score_unseen(parent: Bundle, candidate: Bundle, learnt: Collection[str]) -> ShotScore | None:
    """Both models' share of right families, among those that both know. None with too few.

    `learnt` are the ids of the candidate's clips, as a user may have imported these very files.
    """
    if parent.config.backbone != BACKBONE:
        return None
    stored = load_file(STROKES)
    ids, families = (stored[name].tobytes().decode().split() for name in ("ids", "families"))
    known = [{shot_named(s).family for s in b.config.labels} for b in (parent, candidate)]
    rows = np.isin(families, [*known[0] & known[1]]) & ~np.isin(ids, [*learnt])
    if rows.sum() < FEWEST_STROKES:
        return None
    before, after = (_right(bundle, stored, families)[rows] for bundle in (parent, candidate))
    return ShotScore(
        shot="families in unseen footage",
        clips=len(after),
        candidate=float(after.mean()),
        parent=float(before.mean()),
        noise=max(MOST_FALL, chance_lead(after, before)),
    )


def _right(bundle: Bundle, stored: Arrays, families: list[str]) -> Flags:
    values = {name: a.astype(np.float32) for name, a in under("values", stored).items()}
    values[Appearance.name] = values[Appearance.name] @ stored["basis"] + stored["mean"]
    strokes = [
        {name: Frames(values[name][row], stored[f"present.{name}"][row]) for name in values}
        for row in range(len(families))
    ]
    batch = as_viewed(bundle.head.batch(strokes), stored["from_front"].tolist())
    guesses = probabilities(bundle.head.logits(batch), batch, bundle.config.calibration).argmax(1)
    pairs = zip(guesses, families, strict=True)
    return np.array([shot_named(bundle.config.labels[i]).family == family for i, family in pairs])


def main(data: Path) -> None:
    pipeline, paths = load_pipeline(DEFAULT_MODEL), {example.path for example in load_wild(data)}
    found = [
        (output.features, row["family"], content_id(path))
        for row in read_marks("wild")
        if row["family"] and (path := data / row["clip"]) in paths
        if (output := pipeline.predict_file(path, float(row["contact_s"]), cast(Hand, row["hand"])))
    ]
    strokes, families, ids = zip(*found, strict=True)
    values, present = (
        {
            name: np.stack([s.frames[name][part] for s in strokes])
            for name in pipeline.config.streams
        }
        for part in (0, 1)
    )
    tokens = values[Appearance.name][present[Appearance.name]].reshape(-1, BACKBONE.width)
    mean = tokens.mean(axis=0)
    basis = np.linalg.svd(tokens - mean, full_matrices=False)[2][:_RANK]
    codes = (values[Appearance.name] - mean) @ basis.T
    steps = np.abs(codes).max(axis=(0, 1, 2)) / 127
    small = {name: a.astype(np.float16) for name, a in values.items()}
    small[Appearance.name] = np.rint(codes / steps).astype(np.int8)
    words = {"ids": ids, "families": families}
    arrays = prefixed({"values": small, "present": present})
    arrays |= {
        name: np.frombuffer(" ".join(text).encode(), np.uint8) for name, text in words.items()
    }
    arrays |= {"mean": mean, "basis": (basis * steps[:, None]).astype(np.float16)}
    STROKES.write_bytes(
        serialise(arrays | {"from_front": np.array([s.from_front for s in strokes])})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
