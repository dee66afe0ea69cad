"""What each part of the shot model is worth, over the five folds.

python benchmarks/ablation.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from cricshot.models.shot_model import fuse

from cricshot.dataset.examples import DELIVERIES, load_corpus
from cricshot.dataset.folds import FOLDS
from cricshot.evaluation.bundles import fold_pipelines, viewed_corpus
from cricshot.evaluation.scoring import Answer, macro_f1, top1
from cricshot.models.bundle import find_bundle
from cricshot.models.config import STREAMS
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.recipe import Recipe
from cricshot.reports.scores import markdown_table
from cricshot.training.calibrate import fit_fusion
from cricshot.training.fit_shots import fit_shots, stream_logits
from cricshot.training.train import held_out

CHANGES = {
    "no attention: frames count alike": {"attention": False},
    "no class balancing": {"balance": 0},
    "no source offsets": {"source_offset": 0},
    "no model-labelled deliveries": {"delivery_weight": 0},
}


def scores(clips, labels, models, streams=STREAMS):
    answers = []
    for fold, model in models.items():
        others = {other: twin for other, twin in models.items() if other != fold}
        fusion = fit_fusion(*held_out(clips, labels, others), streams)
        scored = [c for c in clips if c.example.fold == fold and c.example.label and c.spotted]
        guesses = torch.argmax(fuse(stream_logits(model, [c.spotted for c in scored]), fusion), 1)
        pairs = zip(scored, guesses, strict=True)
        answers += [Answer(clip.example, "shot", labels[guess], 1) for clip, guess in pairs]
    benchmark = [answer for answer in answers if answer.example.in_benchmark]
    sources = ([a for a in answers if a.example.source == s] for s in ("commentary", DELIVERIES))
    return (
        f"{top1(benchmark):.1%}",
        f"{macro_f1(benchmark):.2f}",
        *(f"{top1(s):.1%}" for s in sources),
    )


def main(data):
    folder = find_bundle(DEFAULT_MODEL)
    bundles = [pipeline.bundle for pipeline in fold_pipelines(folder)]
    clips, labels = viewed_corpus(load_corpus(data), folder), bundles[0].config.labels
    shipped = {fold: bundles[fold].shots for fold in FOLDS}
    rows = {"the shipped recipe": scores(clips, labels, shipped)}
    for name in STREAMS:
        rows[f"{name} alone"] = scores(clips, labels, shipped, [name])
        rows[f"no {name}"] = scores(clips, labels, shipped, [s for s in STREAMS if s != name])
    marked = [replace(clip, spotted=clip.marked) if clip.marked else clip for clip in clips]
    rows["given the marked contact and hand"] = scores(marked, labels, shipped)
    for name, change in CHANGES.items():
        models = {
            fold: fit_shots([c for c in clips if c.example.fold != fold], labels, Recipe(**change))
            for fold in FOLDS
        }
        rows[name] = scores(clips, labels, models)
    header = ("variant", "top-1", "macro F1", "commentary", "deliveries")
    print(markdown_table(header, [(name, *row) for name, row in rows.items()]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
