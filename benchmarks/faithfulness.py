"""Does hiding what Grad-CAM marks hurt the answer more than hiding something else?

python benchmarks/faithfulness.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from cricshot.models.encoder_graph import PATCH
from cricshot.training.traces import trace_all
from cricshot.vision.motion import FINE_GRID, motion_grids
from scipy.stats import wilcoxon

from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.explain.gradcam import grad_cam
from cricshot.models.bundle import find_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip
from cricshot.vision.pixels import crop

CLIPS = 100
HIDDEN_SHARE = 0.1


def hiding(hidden, crops, glimpse, encoder):
    """The glimpse that crops give with some patches painted in their crop's median colour."""
    mask = hidden.repeat(PATCH, axis=1).repeat(PATCH, axis=2)[..., None]
    crops = np.where(mask, np.median(crops, axis=(1, 2), keepdims=True).astype(np.uint8), crops)
    return replace(glimpse, tokens=encoder.read(crops), motion=motion_grids(crops, FINE_GRID))


def masks(heat, rng):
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


def main(data):
    rng = np.random.default_rng(0)
    pipelines = fold_pipelines(find_bundle(DEFAULT_MODEL))
    examples = [example for example in load_corpus(data) if example.in_benchmark]
    chosen = [examples[i] for i in rng.permutation(len(examples))[:CLIPS]]
    trials, likeness = [], []
    for traced in trace_all(chosen, pipelines[0].bundle.finder):
        if not traced.traces:
            continue
        pipeline, clip = pipelines[traced.example.fold], read_clip(traced.example.path)
        bundle, senses = pipeline.bundle, pipeline.senses
        window = bundle.spotter.spot(traced.traces).window(
            clip, bundle.config.preprocessing.offsets_s
        )
        pairs = zip(window.frames, window.squares, strict=True)
        crops = np.stack([crop(clip.rgb(i), square, senses.crop_size) for i, square in pairs])
        crops = crops[:, :, ::-1] if window.mirrored else crops
        [glimpse] = senses.glimpses(clip, [window])
        fusion = pipeline.fusion_for(glimpse)
        shares, _ = bundle.head.weigh(glimpse, fusion)
        maps = grad_cam(bundle.head, glimpse, fusion)
        best, second = np.argsort(-shares)[:2]
        likeness.append(np.corrcoef(maps[best].ravel(), maps[second].ravel())[0, 1])
        trial = {"nothing": shares[best]}
        for name, hidden in masks(maps[best], rng).items():
            seen = hiding(hidden, crops, glimpse, senses.encoder)
            trial[name] = bundle.head.weigh(seen, fusion)[0][best]
        trials.append(trial)

    results = {name: np.array([trial[name] for trial in trials]) for name in trials[0]}
    rows = []
    for name, shares in results.items():
        gaps = shares - results["the hottest"]
        test = (
            f"{(gaps > 0).sum()} of {len(gaps)} (p = {wilcoxon(gaps).pvalue:.0e})"
            if gaps.any()
            else ""
        )
        rows.append((name, f"{shares.mean():.3f}", test))
    print(
        markdown_table(("hidden", "mean probability", "clips where the hottest hurts more"), rows)
    )
    print(f"\nCorrelation of the first and second shots' maps: {np.mean(likeness):.2f} on average")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
