"""From a data folder to a bundle, and to its five twins that each leave one fold out."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from cricshot.dataset.corpus import FOLDS, Example, load_corpus, shots_to_learn
from cricshot.errors import DataError
from cricshot.files import check_unused
from cricshot.models.bundle import (
    Bundle,
    as_stored,
    find_bundle,
    fold_folder,
    load_bundle,
    save_bundle,
)
from cricshot.models.config import STREAMS, Backbone, Calibration, Config, Preprocessing, StreamName
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import save_memory
from cricshot.models.shot_model import ShotModel
from cricshot.pipeline import best_device
from cricshot.training.calibrate import calibrate
from cricshot.training.fit_finder import HELD_OUT_FOLD, fit_finder
from cricshot.training.fit_gate import find_bystanders, fit_gate
from cricshot.training.fit_shots import Recipe, fit_shots, stream_logits
from cricshot.training.fit_spotter import fit_spotter
from cricshot.training.folds import record_folds
from cricshot.training.pictures import boxed_frames
from cricshot.training.rehearse import first_memory
from cricshot.training.senses import cached_senses, view_shelf
from cricshot.training.traces import trace_all
from cricshot.training.views import Viewed, view_all
from cricshot.vision.finder import StrikerFinder

HeldOut = tuple[dict[StreamName, Tensor], Tensor]
"""The streams' logits for clips that they were not trained on, and the right answers."""


@dataclass(frozen=True)
class Fitted:
    shots: ShotModel
    calibration: Calibration


def train(data: Path, out: Path, new_finder: bool = False) -> None:
    check_unused(out)
    examples = load_corpus(data)
    labels = shots_to_learn(examples)
    if len(labels) < 2 or {e.fold for e in examples if e.marks and e.label in labels} != {*FOLDS}:
        raise DataError("Training needs two shots of ten clips, and marked clips in every fold.")
    if unmarked := sum(bool(example.label) and not example.has_stroke for example in examples):
        tqdm.write(
            f"{unmarked} labelled clips have no marked contact, so are only scored.", sys.stderr
        )
    out.mkdir(parents=True, exist_ok=True)
    backbone, preprocessing = Backbone(), Preprocessing()
    senses = cached_senses(backbone, preprocessing)
    finder = (
        _train_finder(examples) if new_finder else load_bundle(find_bundle(DEFAULT_MODEL)).finder
    )

    traced = trace_all(examples, finder.to(best_device()))
    # One model without each fold, and then one with them all.
    left_out = [*FOLDS, None]
    spotters = [
        as_stored(fit_spotter([clip for clip in traced if clip.example.fold != fold]))
        for fold in tqdm(left_out, "spotters")
    ]
    shelf = view_shelf(backbone, preprocessing)
    viewed = view_all(traced, spotters, senses, preprocessing.offsets_s, shelf)
    bystanders = find_bystanders(examples, senses)
    fitted = cross_fit(viewed, labels, Recipe())

    name = out.resolve().name
    for fold, spotter, fit in zip(left_out, spotters, fitted, strict=True):
        gate = fit_gate(
            [clip for clip in viewed if clip.example.fold != fold],
            [found for found in bystanders if found.example.fold != fold],
        )
        config = Config(
            name=name if fold is None else f"{name} without fold {fold}",
            labels=labels,
            preprocessing=preprocessing,
            backbone=backbone,
            calibration=fit.calibration,
        )
        folder = out if fold is None else fold_folder(out, fold)
        save_bundle(Bundle(config, finder, spotter, fit.shots, gate), folder, fold is None)
    record_folds(out, examples)
    save_memory(first_memory(viewed, load_bundle(out)), out)


def cross_fit(clips: Sequence[Viewed], labels: Sequence[str], recipe: Recipe) -> list[Fitted]:
    """A model without each fold, then one with all. None is calibrated on clips that it saw.

    The model without fold A is calibrated on every other fold B, as answered by a model without
    both A and B. So fold A's shots have no say in its own fusion weights, temperature or threshold.
    """
    left_out = [*combinations(FOLDS, 2), *combinations(FOLDS, 1), ()]
    models = {
        frozenset(folds): fit_shots(
            [c for c in clips if c.example.fold not in folds], labels, recipe
        )
        for folds in tqdm(left_out, "shot models")
    }
    fitted = []
    for without in [*(frozenset([fold]) for fold in FOLDS), frozenset[int]()]:
        others = [clip for clip in clips if clip.example.fold not in without]
        answered = held_out(others, labels, {fold: models[without | {fold}] for fold in FOLDS})
        fitted.append(Fitted(models[without], calibrate(*answered)))
    return fitted


def held_out(
    clips: Sequence[Viewed], labels: Sequence[str], models: Mapping[int, ShotModel]
) -> HeldOut:
    """Each fold's clips as its model sees them. Our own labels have no say in calibration."""
    usable = [c for c in clips if c.example.label in labels and not c.example.model_labelled]
    parts, targets = [], []
    for fold, model in models.items():
        pairs = [
            (c.spotted, c.example.label) for c in usable if c.spotted and c.example.fold == fold
        ]
        if pairs:
            parts.append(stream_logits(model, [view for view, _ in pairs]))
            targets += [labels.index(label) for _, label in pairs]
    return {name: torch.cat([p[name] for p in parts]) for name in STREAMS}, torch.tensor(targets)


def _train_finder(examples: Sequence[Example]) -> StrikerFinder:
    seen = [example for example in examples if example.fold != HELD_OUT_FOLD]
    return as_stored(fit_finder([frame for _, frame in boxed_frames(seen)], best_device()))
