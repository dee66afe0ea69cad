"""What each part of the shot model is worth, over the five folds.

python benchmarks/ablation.py DATA
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from cricshot.dataset.examples import DELIVERIES, load_corpus
from cricshot.dataset.folds import FOLDS
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.evaluation.scoring import Answer, macro_f1, top1
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.head import ShotHead
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.recipe import Recipe
from cricshot.reports.scores import markdown_table
from cricshot.training.calibrate import fit_fusion
from cricshot.training.cross_fit import CrossFitter, Part, held_out
from cricshot.training.strokes import ExampleStrokes, corpus_strokes, harder_examples

CHANGES: dict[str, dict[str, Any]] = {
    "no attention: frames count alike": {"attention": False},
    "no simulated strokes": {"simulated_strokes": 0},
    "no centring": {"centring": 0},
    "no balance within families": {"family_balance": 0},
    "no harder copies": {"harder_copies": False},
}


def scores(
    clips: Sequence[ExampleStrokes],
    labels: Sequence[str],
    models: Mapping[Part, ShotHead],
    streams: Sequence[str],
) -> tuple[str, ...]:
    answers = []
    for fold, model in models.items():
        others = {other: head for other, head in models.items() if other != fold}
        fusion = fit_fusion([held_out(clips, labels, others)], labels, streams)
        scored = [c for c in clips if c.example.fold == fold and c.example.label and c.spotted]
        logits = model.logits(model.viewed([c.spotted for c in scored if c.spotted]))
        guesses = np.sum([logits[s] * fusion.weights[s] for s in streams], axis=0).argmax(axis=1)
        pairs = zip(scored, guesses, strict=True)
        answers += [Answer(clip.example, "shot", labels[guess], 1) for clip, guess in pairs]
    benchmark = [answer for answer in answers if answer.example.in_benchmark]
    sources = ([a for a in answers if a.example.source == s] for s in ("commentary", DELIVERIES))
    recalls = [top1([a for a in answers if a.example.label == label]) for label in labels]
    return (
        f"{top1(benchmark):.1%}",
        f"{macro_f1(benchmark):.2f}",
        *(f"{top1(s):.1%}" for s in sources),
        f"{fmean(recalls):.1%}",
    )


def main(data: Path) -> None:
    folder = find_bundle(DEFAULT_MODEL)
    bundles = [pipeline.bundle for pipeline in fold_pipelines(folder)]
    corpus, labels = load_corpus(data), bundles[0].config.labels
    clips = corpus_strokes([*corpus, *harder_examples(corpus)], folder)
    shipped: dict[Part, ShotHead] = {fold: bundles[fold].head for fold in FOLDS}
    versions, pretraining = bundles[0].config.streams, load_bundle(folder).pretraining
    streams = list(versions)
    rows = {"the shipped recipe": scores(clips, labels, shipped, streams)}
    for name in streams:
        rows[f"{name} alone"] = scores(clips, labels, shipped, [name])
        rows[f"no {name}"] = scores(clips, labels, shipped, [s for s in streams if s != name])
    marked = [replace(c, spotted=c.marked or c.spotted) for c in clips if not c.example.variant]
    rows["given the marked contact and hand"] = scores(marked, labels, shipped, streams)
    for name, change in CHANGES.items():
        recipe = Recipe(**change)
        fitter = CrossFitter(
            clips, labels, versions, pretraining if recipe.simulated_strokes else None
        )
        rows[name] = scores(clips, labels, {f: fitter.head(recipe, f) for f in FOLDS}, streams)
    header = ("variant", "top-1", "macro F1", "commentary", "deliveries", "mean recall")
    print(markdown_table(header, [(name, *row) for name, row in rows.items()]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
