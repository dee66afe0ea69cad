"""Score a bundle's five twins, each on the fold that it never saw, through the whole pipeline."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from cricshot.analysis import Analysis
from cricshot.dataset.examples import (
    NOT_BATTING,
    Example,
    ExampleSet,
    is_data_folder,
    load_example_set,
)
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError, ModelError
from cricshot.evaluation.cross_validation import fold_name, score_folds
from cricshot.evaluation.results import Result, weights_digest
from cricshot.evaluation.scoring import Answer, scorecard
from cricshot.features.cache import CachedClip
from cricshot.models.bundle import fold_folder, load_bundle
from cricshot.models.recipe import Recipe, Recipes
from cricshot.models.registry import Architecture, FoldModel
from cricshot.pipeline import Pipeline, load_pipeline
from cricshot.training.strokes import ExampleStrokes, extract_strokes, track_examples
from cricshot.video.clip import Clip

_RECORD, _RECIPES = Path("folds", "clips.json"), Path("folds", "recipes.json")


def fold_pipelines(folder: Path) -> list[Pipeline]:
    """For each fold, the pipeline that was trained without it."""
    whole = load_bundle(folder)
    if not all(fold_folder(folder, fold).is_dir() for fold in FOLDS):
        raise ModelError(
            f"{folder} has no folds/, and a model cannot be scored on clips that it trained on."
        )
    extractor = whole.config.extractor().complete()
    return [Pipeline(load_bundle(fold_folder(folder, f), whole.finder), extractor) for f in FOLDS]


def corpus_strokes(corpus: Sequence[Example], folder: Path) -> list[ExampleStrokes]:
    """The data folder's strokes, as marked and as the bundle's twins spot them."""
    pipelines = fold_pipelines(folder)
    first = pipelines[0].bundle
    return extract_strokes(
        track_examples(corpus, first.finder),
        [pipeline.bundle.spotter for pipeline in pipelines],
        pipelines[0].extractor,
        first.config.preprocessing.offsets_s,
    )


def evaluate_bundle(architecture: Architecture[Recipe], folder: Path, data: Path) -> Result:
    """Score a bundle of our architecture on the data folder that it was trained on."""
    if not is_data_folder(data):
        raise DataError(
            f"{data} has no clips.csv with the folds that {folder.name} was trained on."
        )
    return score_fold_models(architecture, folder, load_example_set(data))


def score_fold_models(
    architecture: Architecture[Recipe], folder: Path, clips: ExampleSet
) -> Result:
    """Score each fold by the bundle's model without it. None is given a box, contact or hand."""
    pipelines = fold_pipelines(folder)
    recipes = Recipes.choose(architecture.name, architecture.recipe, folder / _RECIPES, {})
    recipes.check_fair(clips.id, "grouped")
    examples = [e for e in clips.corpus if e.label or e.source == NOT_BATTING]
    check_folds(folder, examples)
    analyses, with_pose, without_pose = {}, [], []
    for example in tqdm(examples, "answers", mininterval=10):
        pipeline, clip = pipelines[example.fold], CachedClip(example.path)
        blind = replace(pipeline, extractor=pipeline.extractor.without("pose"))
        proposal = pipeline.localise(clip)
        analyses[example] = replace(pipeline.classify(clip, proposal, example.id), explain=None)
        with_pose.append(_answer(example, clip, analyses[example]))
        without_pose.append(_answer(example, clip, blind.classify(clip, proposal, example.id)))
    whole = load_pipeline(folder)
    marked = [e for e in examples if e.has_stroke and e.label in whole.labels]
    budget = (
        f"{recipes.whole.steps} full-batch steps on {{}} clips ({{}} model-labelled), with marked "
        "contacts; its finder and spotter are trained apart"
    )
    tests, models = {}, []
    for fold in FOLDS:
        test = tests[fold_name(fold)] = [e for e in clips.scored if e.fold == fold]
        taught = [example for example in marked if example.fold != fold]
        counts = (len(taught), sum(example.model_labelled for example in taught))
        models.append(FoldModel([analyses[e] for e in test], lambda: whole, budget, counts))
    result = score_folds(architecture, recipes, clips, "grouped", tests, models)
    stages, weights = scorecard(with_pose, without_pose), weights_digest(folder)
    return result.model_copy(update={"model": whole.name, "weights": weights, "stages": stages})


def record_folds(bundle: Path, examples: Sequence[Example], recipes: Recipes[Recipe]) -> None:
    """Note in a bundle each clip's fold and the settings, so that held out stays held out."""
    (bundle / _RECORD).parent.mkdir(parents=True, exist_ok=True)
    folds = {example.id: example.fold for example in examples}
    (bundle / _RECORD).write_text(json.dumps(folds, sort_keys=True) + "\n", encoding="utf-8")
    (bundle / _RECIPES).write_text(recipes.model_dump_json(indent=2) + "\n", encoding="utf-8")


def check_folds(bundle: Path, examples: Sequence[Example]) -> None:
    """Refuse clips that have changed fold since a bundle was trained."""
    folds = json.loads((bundle / _RECORD).read_bytes())
    for example in examples:
        if folds.get(example.id, example.fold) != example.fold:
            raise DataError(
                f"{example.path.name} was in fold {folds[example.id]} in training and is now in "
                f"fold {example.fold}, so it would be scored by a model that has seen it."
            )


def _answer(example: Example, clip: Clip, analysis: Analysis) -> Answer:
    stroke, miss_s, right_hand = analysis.stroke, None, None
    if example.marks and (marked := example.marks.contacts_s(clip.times)):
        found_s = stroke.contact_s - clip.start_s if stroke else math.inf
        miss_s = min(abs(found_s - time_s) for time_s in marked)
        right_hand = analysis.hand == ("left" if example.marks.left_handed else "right")
    return Answer(
        example, analysis.status, analysis.shot, analysis.confidence or 0, miss_s, right_hand
    )
