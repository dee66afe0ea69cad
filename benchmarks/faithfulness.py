"""Does hiding what Grad-CAM or attention marks hurt the answer more than hiding something else?

python benchmarks/faithfulness.py DATA
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import wilcoxon

from cricshot.arrays import Flags, Floats, Image, Ints
from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.features.extractor import Frames, StrokeFeatures
from cricshot.models.bundle import find_bundle
from cricshot.models.head import fuse, probabilities
from cricshot.models.history import DEFAULT_MODEL
from cricshot.pipeline import Pipeline
from cricshot.reports.scores import markdown_table
from cricshot.training.strokes import track_examples
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.vision.backbone import PATCH
from cricshot.vision.stroke import Window

CLIPS = 100
HIDDEN_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class MaskedWindow(Window):
    """A window whose crops have some patches painted in their crop's median colour."""

    hidden: Flags

    def crops(self, clip: Clip, size: int) -> Image:
        crops = super().crops(clip, size)
        mask = self.hidden.repeat(PATCH, axis=1).repeat(PATCH, axis=2)[..., None]
        return np.where(mask, np.median(crops, axis=(1, 2), keepdims=True).astype(np.uint8), crops)


def hiding(hidden: Flags, clip: Clip, features: StrokeFeatures, pipeline: Pipeline) -> Floats:
    """The probabilities when the streams do not see these patches."""
    masked = pipeline.extractor.extract(clip, MaskedWindow(**vars(features.window), hidden=hidden))
    return _answer(replace(masked, from_front=features.from_front), pipeline)


def without_frames(slots: Ints, features: StrokeFeatures, pipeline: Pipeline) -> Floats:
    """The probabilities when the heads are not given these frames."""
    kept = ~np.isin(np.arange(pipeline.extractor.slots), slots)
    frames = {name: Frames(f.values, f.present & kept) for name, f in features.frames.items()}
    return _answer(replace(features, frames=frames), pipeline)


def _answer(features: StrokeFeatures, pipeline: Pipeline) -> Floats:
    batch = pipeline.bundle.head.viewed([features])
    logits = pipeline.bundle.head.logits(batch)
    return probabilities(logits, batch, pipeline.config.calibration).ravel()


def table(trials: list[dict[str, float]], chosen: str) -> str:
    """Each way's mean probability, and how often the `chosen` way hurts more."""
    results = {name: np.array([trial[name] for trial in trials]) for name in trials[0]}
    rows = []
    for name, shares in results.items():
        gaps = shares - results[chosen]
        test = (
            f"{(gaps > 0).sum()} of {len(gaps)} (p = {wilcoxon(gaps).pvalue:.0e})"
            if gaps.any()
            else ""
        )
        rows.append((name, f"{shares.mean():.3f}", test))
    return markdown_table(("hidden", "mean probability", f"clips where {chosen} hurt more"), rows)


def masks(heat: Floats, rng: np.random.Generator) -> dict[str, Flags]:
    """The hottest patches; the same shapes moved at random; as many at random on the batter."""
    count, side = round(heat.size * HIDDEN_SHARE), heat.shape[1]
    middle = np.zeros(heat.shape)
    middle[:, side // 6 : -side // 6, side // 4 : -side // 4] = 1
    hottest, on_batter = (
        scores >= np.sort(scores, axis=None)[-count]
        for scores in (heat + 1e-9 * rng.random(heat.shape), middle * rng.random(heat.shape))
    )
    moved = np.roll(hottest, rng.integers(side, size=2), axis=(1, 2))
    return {"the hottest": hottest, "random regions": moved, "random, on the batter": on_batter}


def main(data: Path) -> None:
    rng = np.random.default_rng(0)
    pipelines = fold_pipelines(find_bundle(DEFAULT_MODEL))
    examples = [example for example in load_corpus(data) if example.in_benchmark]
    chosen = [examples[i] for i in rng.permutation(len(examples))[:CLIPS]]
    trials, frame_trials, likeness = [], [], []
    for tracked in track_examples(chosen, pipelines[0].bundle.finder):
        pipeline, clip = pipelines[tracked.example.fold], read_clip(tracked.example.path)
        if not (proposal := pipeline.bundle.spotter.localise(tracked.tracks)):
            continue
        output = pipeline.predict(clip, proposal)
        features, shares = output.features, output.probabilities
        maps = stroke_heatmaps(pipeline.bundle.head.attributions(features, pipeline.config))
        best, second = np.argsort(-shares)[:2]
        likeness.append(np.corrcoef(maps[best].ravel(), maps[second].ravel())[0, 1])
        trial = {"nothing": shares[best]}
        for name, hidden in masks(maps[best], rng).items():
            trial[name] = hiding(hidden, clip, features, pipeline)[best]
        trials.append(trial)
        head, batch, slots = pipeline.bundle.head, output.viewed, features.window.slots
        attention = fuse(head.attention(batch), batch, pipeline.config.calibration)[0, slots]
        order, count = slots[np.argsort(-attention)], max(1, len(slots) // 4)
        ways = {
            "the most attended": order,
            "random frames": rng.permutation(order),
            "the least attended": order[::-1],
        }
        frame_trials.append(
            {
                name: without_frames(way[:count], features, pipeline)[best]
                for name, way in ways.items()
            }
        )
    print(table(trials, "the hottest"), table(frame_trials, "the most attended"), sep="\n\n")
    print(f"\nCorrelation of the first and second shots' maps: {np.mean(likeness):.2f} on average")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
