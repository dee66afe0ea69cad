"""Train our architecture: a bundle, and the five fold models that each leave one fold out."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from cricshot.dataset.examples import Example, ExampleSet, examples_id, load_wild, shots_to_learn
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError
from cricshot.evaluation.bundles import fold_pipelines, record_folds, score_fold_models
from cricshot.evaluation.cross_validation import Split
from cricshot.evaluation.results import own_results, record
from cricshot.evaluation.scoring import fold_name
from cricshot.features.cache import CachedClip
from cricshot.features.stream import newest_streams
from cricshot.files import digest, new_folder, source_digest
from cricshot.finetuning.replay import first_memory
from cricshot.models.bundle import (
    Bundle,
    find_bundle,
    fold_folder,
    load_bundle,
    read_config,
    save_bundle,
)
from cricshot.models.config import Config, Inputs
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import save_memory
from cricshot.models.recipe import Recipe, Recipes
from cricshot.models.registry import FoldModel
from cricshot.reports.model_card import write_model_card
from cricshot.reports.scores import result_tables
from cricshot.runtime.device import CPU
from cricshot.runtime.gpu import to_arrays
from cricshot.shots import SHOTS
from cricshot.training.cross_fit import CrossFitter, best_guesses, held_out
from cricshot.training.custom_stream import BackboneTuner, ChosenBackbone
from cricshot.training.fit_finder import HELD_OUT_FOLD, boxed_frames, fit_finder, simulated_frames
from cricshot.training.fit_gate import Bystanders, find_bystanders, fit_gate, simulated_players
from cricshot.training.fit_keypoint_head import pretrain
from cricshot.training.fit_spotter import fit_spotter
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import (
    ExampleStrokes,
    ExampleTracks,
    corpus_strokes,
    extract_strokes,
    harder_examples,
    simulated_examples,
    track_examples,
)
from cricshot.vision.finder import StrikerFinder
from cricshot.wording import UNPROVEN, counted, listed

OfExample = TypeVar("OfExample", ExampleTracks, ExampleStrokes, Bystanders)
_LEFT_OUT = (*FOLDS, None)
"""One model without each fold, and then one with them all."""


def train_and_score(clips: ExampleSet, recipes: Recipes[Recipe], out: Path, run: Run) -> str:
    """Train a bundle, score its fold models, and record that. Returns the scores as tables."""
    recipes.check_fair(clips.id, "grouped")
    train(clips, out, recipes, run)
    if not run.leads:
        return ""
    result = score_fold_models(out, clips)
    write_model_card(out, read_config(out), result)
    record(result, own_results())
    if read_config(out).calibration.fusions[0].sure_from == 1:
        tqdm.write(f"{UNPROVEN} Train it on more clips.", sys.stderr)
    return result_tables(result)


def validation_accuracy(clips: ExampleSet, split: Split, recipe: Recipe, run: Run) -> float:
    """Score a recipe on the strokes that the shipped fold models spot. Streams count alike."""
    fitter, fold = _fitter(tuple(clips.corpus), recipe, run), split.validation[0].fold
    head = fitter.head(recipe, *{*FOLDS} - {example.fold for example in split.training})
    test = held_out(fitter.clips, fitter.labels, {fold: head})
    return float(np.mean(best_guesses(test) == test.truths))


def fit_without_source(clips: ExampleSet, split: Split, recipe: Recipe, run: Run) -> FoldModel:
    """Train the shot heads without the source that a split tests, and answer its clips.

    The other stages are those of each clip's shipped fold model. They know no shot's label.
    """
    if not clips.corpus:
        raise DataError("Our model is scored on unseen sources only with the data folder.")
    copies = harder_examples(clips.corpus) if recipe.harder_copies else []
    fitter = _fitter((*clips.corpus, *copies), recipe, run)
    fit = fitter.fit(recipe, split.name)
    changes = {"labels": fitter.labels, "calibration": fit.calibration, "support": fit.support}
    pipelines = [
        replace(
            p, bundle=replace(p.bundle, config=p.config.model_copy(update=changes), head=fit.head)
        )
        for p in fold_pipelines(find_bundle(DEFAULT_MODEL))
    ]
    analyses = {e: pipelines[e.fold].analyse(CachedClip(e.path), e.id).bare() for e in split.test}
    learnt = sum(support.real for support in fit.support.values())
    budget = "the shot heads on {} clips, with the other stages of the shipped fold models"
    return FoldModel(analyses, lambda: pipelines[0], budget, [learnt])


def _fitter(examples: tuple[Example, ...], recipe: Recipe, run: Run) -> CrossFitter:
    if recipe.backbone or recipe.tune_backbone:
        raise DataError("A further backbone is trained and scored only by `cricshot train`.")
    shipped = load_bundle(find_bundle(DEFAULT_MODEL))
    labels = shots_to_learn([e for e in examples if not e.variant], shipped.simulated_shots)
    return CrossFitter(_strokes(examples), labels, shipped.config.streams, shipped.pretraining, run)


@lru_cache(maxsize=1)
def _strokes(corpus: tuple[Example, ...]) -> list[ExampleStrokes]:
    return corpus_strokes(corpus, find_bundle(DEFAULT_MODEL))


def train(clips: ExampleSet, out: Path, recipes: Recipes[Recipe], run: Run = ALONE) -> None:
    """Write a bundle with its memory and its fold models.

    Only the data folder has the marks that teach a finder, a spotter and a gate. For any other, the
    shipped ones are used, and the shots are learnt from the strokes that they find.
    """
    examples, marked = clips.corpus or clips.scored, bool(clips.corpus)
    labels = _marked_labels(examples, recipes.whole) if marked else clips.labels
    if recipes.whole.new_finder and not marked:
        raise DataError("A new finder needs the data folder, whose clips have boxes.")
    shipped, seed = load_bundle(find_bundle(DEFAULT_MODEL)), recipes.whole.seed
    # The shipped gate reads the shipped backbone's tokens.
    kept = {} if marked else shipped.config.model_dump(include={"backbone", "preprocessing"})
    own = Inputs(
        streams=newest_streams(), precision="int8" if run.accelerator == CPU else "float32", **kept
    )
    chosen = ChosenBackbone.of(recipes.whole, len(labels))
    inputs = chosen.added_to(own) if chosen else own
    frozen = chosen.exported if chosen and not chosen.tuned else {}
    extractor = (inputs if frozen else own).extractor(custom=frozen).complete()
    identity = (examples_id(examples), recipes.model_dump_json(), inputs.model_dump_json())
    with run.resumable(DEFAULT_MODEL, *identity, source_digest()) as run:
        finder = shipped.finder
        if recipes.whole.new_finder:
            finder = _train_finder(examples, recipes.whole, run.part("finder"))
        taught = spotter_examples(clips, recipes.whole) if marked else examples
        tracked = track_examples(taught, finder)
        spotters = [
            fit_spotter(
                _outside(tracked, fold),
                seed=seed,
                run=run.part("spotter" if fold is None else f"spotter without {fold}"),
            )
            if marked
            else shipped.spotter
            for fold in _LEFT_OUT
        ]
        offsets_s = inputs.preprocessing.offsets_s
        strokes = extract_strokes(tracked, spotters, extractor, offsets_s, spot_unmarked=not marked)
        strokes = strokes if marked else _usable(strokes, labels)
        alike = not marked and own.streams == shipped.config.streams
        fallback = shipped.config.calibration if alike else None
        fallback = chosen.sharing(fallback) if chosen and fallback else fallback
        pretraining = shipped.pretraining if recipes.whole.simulated_strokes else None
        if marked:
            pretraining = pretrain(labels, recipes.whole, run.part("pretraining"))
        tuner = BackboneTuner(chosen.network, strokes, labels) if chosen and chosen.tuned else None
        fitter = CrossFitter(strokes, labels, inputs.streams, pretraining, run, fallback, tuner)
        fitted = [fitter.fit(recipes.of(fold_name(fold)), fold) for fold in FOLDS]
        fitted.append(fitter.fit(recipes.whole))
        if not run.leads:
            return
        bystanders = find_bystanders(taught, extractor) if marked else []
        drawn = simulated_players(recipes.whole.simulated_clips // 2 * marked, extractor)
        gates = [
            fit_gate(_outside(strokes, fold), _outside(bystanders, fold), drawn)
            if marked
            else shipped.gate
            for fold in _LEFT_OUT
        ]
        name = out.resolve().name
        with new_folder(out) as whole:
            for fold, spotter, fit, gate in zip(_LEFT_OUT, spotters, fitted, gates, strict=True):
                config = Config(
                    name=name if fold is None else f"{name} without fold {fold}",
                    labels=labels,
                    calibration=fit.calibration,
                    support=fit.support,
                    **dict(inputs),
                )
                folder = whole if fold is None else fold_folder(whole, fold)
                bundle = Bundle(config, finder, spotter, fit.head, gate, pretraining=pretraining)
                save_bundle(replace(bundle, custom=fit.backbone or frozen), folder, fold is None)
            record_folds(whole, examples, recipes)
            originals = fitter.unseen(recipes.whole, FOLDS)
            save_memory(first_memory(originals, load_bundle(whole)), whole)


def spotter_examples(clips: ExampleSet, recipe: Recipe) -> list[Example]:
    """All that a data folder's spotter learns from. The gate and the heads learn from a part."""
    real = [*clips.corpus, *load_wild(clips.folder)]
    copies = harder_examples(real) if recipe.harder_copies else []
    return [*real, *copies, *simulated_examples(range(recipe.simulated_clips))]


def _outside(clips: Sequence[OfExample], fold: int | None) -> list[OfExample]:
    return [clip for clip in clips if clip.example.fold != fold]


def _marked_labels(examples: list[Example], recipe: Recipe) -> tuple[str, ...]:
    """The shots that the data folder's marks can teach."""
    labels = shots_to_learn(examples, [shot.name for shot in SHOTS if recipe.simulated_strokes])
    if len(labels) < 2 or {e.fold for e in examples if e.marks and e.label in labels} != {*FOLDS}:
        raise DataError("Training needs two shots of ten clips, and marked clips in every fold.")
    if unmarked := sum(bool(example.label) and not example.has_stroke for example in examples):
        tqdm.write(
            f"{unmarked} labelled clips have no marked contact, so are only scored.", sys.stderr
        )
    return labels


def _usable(strokes: Sequence[ExampleStrokes], labels: Sequence[str]) -> list[ExampleStrokes]:
    """Check that a folder's clips show enough strokes, and name those that show none."""
    if missed := [clip.example.path for clip in strokes if not clip.marked]:
        clips = f"{counted(len(missed), 'clip')}, which will only be scored"
        tqdm.write(f"No batter was found in {clips}: {listed(missed)}.", sys.stderr)
    found = [clip.example for clip in strokes if clip.marked and clip.spotted]
    if lost := sorted({*labels} - {example.label for example in found}):
        raise DataError(f"No batter was found in any clip of: {listed(lost)}.")
    if len({example.fold for example in found}) < len(FOLDS):
        raise DataError("Training needs a clip with a batter in each of the five folds.")
    # Sources are named in the memory, which may be published, and a folder's name is private.
    return [
        replace(clip, example=replace(clip.example, source=digest(clip.example.source)[:8]))
        for clip in strokes
    ]


def _train_finder(examples: Sequence[Example], recipe: Recipe, run: Run) -> StrikerFinder:
    seen = [example for example in examples if example.fold != HELD_OUT_FOLD]
    real, drawn = boxed_frames(seen), simulated_frames(recipe.simulated_clips // 2)
    network = fit_finder([*(frame for _, frame in real), *drawn], run, seed=recipe.seed)
    return StrikerFinder(to_arrays(network))
