"""Train our architecture: a bundle, and the five fold models that each leave one fold out."""

import sys
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from cricshot.arrays import Ints
from cricshot.dataset.examples import Example, ExampleSet, examples_id, load_wild, shots_to_learn
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError
from cricshot.evaluation.bundles import fold_pipelines, record_folds, score_fold_models
from cricshot.evaluation.cross_validation import Split
from cricshot.evaluation.results import own_results, record
from cricshot.evaluation.scoring import fold_name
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
from cricshot.models.config import Calibration, Config, Inputs
from cricshot.models.head import Logits, ShotHead
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import save_memory
from cricshot.models.recipe import Recipe, Recipes
from cricshot.reports.model_card import write_model_card
from cricshot.reports.scores import result_tables
from cricshot.runtime.gpu import to_arrays
from cricshot.training.calibrate import calibrate
from cricshot.training.fit_finder import HELD_OUT_FOLD, boxed_frames, fit_finder, simulated_frames
from cricshot.training.fit_gate import Bystanders, find_bystanders, fit_gate, simulated_players
from cricshot.training.fit_shots import fit_shots
from cricshot.training.fit_spotter import fit_spotter
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import (
    ExampleStrokes,
    ExampleTracks,
    extract_strokes,
    harder_examples,
    simulated_examples,
    track_examples,
)
from cricshot.vision.finder import StrikerFinder
from cricshot.wording import UNPROVEN, counted, listed

HeldOut = tuple[Logits, Ints]
"""The streams' logits for clips that they were not trained on, and the right answers."""
OfExample = TypeVar("OfExample", ExampleTracks, ExampleStrokes, Bystanders)
_LEFT_OUT = (*FOLDS, None)
"""One model without each fold, and then one with them all."""
_FEWEST_ERRORS = 5
"""With fewer, a calibration drives each probability, and so the threshold, towards 1."""


@dataclass(frozen=True)
class Fitted:
    """A trained shot classifier, and its calibration on clips that it never saw."""

    head: ShotHead
    calibration: Calibration


def train_and_score(clips: ExampleSet, recipes: Recipes[Recipe], out: Path, run: Run) -> str:
    """Train a bundle, score its fold models, and record that. Returns the scores as tables."""
    recipes.check_fair(clips.id, "grouped")
    train(clips, out, recipes, run)
    if not run.leads:
        return ""
    result = score_fold_models(out, clips)
    write_model_card(out, read_config(out), result)
    record(result, own_results())
    if read_config(out).calibration.with_pose.sure_from == 1:
        tqdm.write(f"{UNPROVEN} Train it on more clips.", sys.stderr)
    return result_tables(result)


def validation_accuracy(clips: ExampleSet, split: Split, recipe: Recipe, run: Run) -> float:
    """Score a recipe on the strokes that the shipped fold models spot. Streams count alike."""
    strokes, folds = _strokes(tuple(clips.corpus)), {example.fold for example in split.training}
    labels = shots_to_learn([clip.example for clip in strokes])
    model = fit_shots(
        [clip for clip in strokes if clip.example.fold in folds],
        labels,
        read_config(find_bundle(DEFAULT_MODEL)).streams,
        recipe,
        run,
    )
    logits, truths = held_out(strokes, labels, {split.validation[0].fold: model})
    return float(np.mean(_guesses(logits) == truths))


def _guesses(logits: Logits) -> Ints:
    """The likeliest labels, with the streams counting alike."""
    return np.asarray(np.sum([*logits.values()], axis=0).argmax(axis=1))


@lru_cache(maxsize=1)
def _strokes(corpus: tuple[Example, ...]) -> list[ExampleStrokes]:
    return corpus_strokes(corpus, find_bundle(DEFAULT_MODEL))


def corpus_strokes(corpus: Sequence[Example], folder: Path) -> list[ExampleStrokes]:
    """The data folder's strokes, as marked and as the bundle's fold models spot them."""
    pipelines = fold_pipelines(folder)
    first = pipelines[0].bundle
    return extract_strokes(
        track_examples(corpus, first.finder),
        [pipeline.bundle.spotter for pipeline in pipelines],
        pipelines[0].extractor,
        first.config.preprocessing.offsets_s,
    )


def train(clips: ExampleSet, out: Path, recipes: Recipes[Recipe], run: Run = ALONE) -> None:
    """Write a bundle with its memory and its fold models.

    Only the data folder has the marks that teach a finder, a spotter and a gate. For any other, the
    shipped ones are used, and the shots are learnt from the strokes that they find.
    """
    examples, marked = clips.corpus or clips.scored, bool(clips.corpus)
    labels = _marked_labels(examples) if marked else clips.labels
    if recipes.whole.new_finder and not marked:
        raise DataError("A new finder needs the data folder, whose clips have boxes.")
    shipped, seed = load_bundle(find_bundle(DEFAULT_MODEL)), recipes.whole.seed
    # The shipped gate reads the shipped backbone's tokens.
    kept = {} if marked else shipped.config.model_dump(include={"backbone", "preprocessing"})
    inputs = Inputs(streams=newest_streams(), **kept)
    extractor = inputs.extractor().complete()
    identity = (examples_id(examples), recipes.model_dump_json(), source_digest())
    with run.resumable(DEFAULT_MODEL, *identity) as run:
        finder = shipped.finder
        if recipes.whole.new_finder:
            finder = _train_finder(examples, recipes.whole, run.part("finder"))
        taught = spotter_examples(clips, recipes.whole) if marked else examples
        tracked = track_examples(taught, finder)
        spotters = [
            fit_spotter(
                _outside(tracked, fold), seed=seed, run=run.part(f"spotter {_without({fold})}")
            )
            if marked
            else shipped.spotter
            for fold in _LEFT_OUT
        ]
        offsets_s = inputs.preprocessing.offsets_s
        strokes = extract_strokes(tracked, spotters, extractor, offsets_s, spot_unmarked=not marked)
        strokes = strokes if marked else _usable(strokes, labels)
        alike = not marked and inputs.streams == shipped.config.streams
        fallback = shipped.config.calibration if alike else None
        fitted = cross_fit(strokes, labels, inputs.streams, recipes, run, fallback)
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
                    **dict(inputs),
                )
                folder = whole if fold is None else fold_folder(whole, fold)
                save_bundle(Bundle(config, finder, spotter, fit.head, gate), folder, fold is None)
            record_folds(whole, examples, recipes)
            originals = [c for c in strokes if c.example.label and not c.example.variant]
            save_memory(first_memory(originals, load_bundle(whole)), whole)


def spotter_examples(clips: ExampleSet, recipe: Recipe) -> list[Example]:
    """All that a data folder's spotter learns from. The gate and the heads learn from a part."""
    real = [*clips.corpus, *load_wild(clips.folder)]
    copies = harder_examples(real) if recipe.harder_copies else []
    return [*real, *copies, *simulated_examples(range(recipe.simulated_clips))]


def _outside(clips: Sequence[OfExample], fold: int | None) -> list[OfExample]:
    return [clip for clip in clips if clip.example.fold != fold]


def _marked_labels(examples: list[Example]) -> tuple[str, ...]:
    """The shots that the data folder's marks can teach."""
    labels = shots_to_learn(examples)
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


def cross_fit(
    clips: Sequence[ExampleStrokes],
    labels: Sequence[str],
    streams: Mapping[str, int],
    recipes: Recipes[Recipe],
    run: Run = ALONE,
    fallback: Calibration | None = None,
) -> list[Fitted]:
    """A model without each fold, then one with all. None is calibrated on clips that it saw.

    The model without fold A is calibrated on every other fold B, as answered by a model without
    both A and B. So fold A's shots have no say in its own fusion weights, temperature or threshold.
    Where those answers hold too few errors to calibrate on, any `fallback` is used.
    """
    numbers = count(1)

    @cache
    def model(folds: frozenset[int | None], recipe: Recipe) -> ShotHead:
        taught = [clip for clip in clips if clip.example.fold not in folds]
        return fit_shots(
            taught, labels, streams, recipe, run.part(f"shots {next(numbers)} {_without(folds)}")
        )

    fitted = []
    for left_out in _LEFT_OUT:
        recipe = recipes.whole if left_out is None else recipes.of(fold_name(left_out))
        without = frozenset({left_out} - {None})
        inner = {fold: model(without | {fold}, recipe) for fold in FOLDS if fold != left_out}
        logits, truths = held_out(clips, labels, inner)
        too_few = np.sum(_guesses(logits) != truths) < _FEWEST_ERRORS
        calibration = fallback if fallback and too_few else calibrate(logits, truths)
        fitted.append(Fitted(model(without, recipe), calibration))
    return fitted


def _without(folds: Set[int | None]) -> str:
    numbers = sorted(str(fold) for fold in folds if fold is not None)
    return f"without {' and '.join(numbers)}" if numbers else "with all"


def held_out(
    clips: Sequence[ExampleStrokes], labels: Sequence[str], models: Mapping[int, ShotHead]
) -> HeldOut:
    """Each fold's clips as its model sees them. Our own labels have no say in calibration."""
    usable = [c for c in clips if c.example.label in labels and not c.example.model_labelled]
    parts, targets = [], []
    for fold, model in models.items():
        pairs = [
            (c.spotted.frames, c.example.label)
            for c in usable
            if c.spotted and c.example.fold == fold
        ]
        if pairs:
            parts.append(model.logits(model.batch([frames for frames, _ in pairs])))
            targets += [labels.index(label) for _, label in pairs]
    return {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}, np.array(targets)


def _train_finder(examples: Sequence[Example], recipe: Recipe, run: Run) -> StrikerFinder:
    seen = [example for example in examples if example.fold != HELD_OUT_FOLD]
    real, drawn = boxed_frames(seen), simulated_frames(recipe.simulated_clips // 2)
    network = fit_finder([*(frame for _, frame in real), *drawn], run, seed=recipe.seed)
    return StrikerFinder(to_arrays(network))
