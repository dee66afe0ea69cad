"""Score a trained bundle of our architecture, from file to answer, on clips that it never saw.

On the folder that it was trained on, its five fold models answer. On any other, it answers itself.
"""

import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from tqdm import tqdm

from cricshot.analysis import Analysis
from cricshot.dataset.examples import (
    NOT_BATTING,
    Example,
    ExampleSet,
    is_data_folder,
    load_corpus,
    load_example_set,
    load_folder,
)
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError, ModelError, VideoError
from cricshot.evaluation.results import Result, weights_digest
from cricshot.evaluation.scoring import Answer, fold_name, score_folds, scorecard
from cricshot.features.cache import CachedClip
from cricshot.files import content_id
from cricshot.models.bundle import fold_folder, load_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import MEMORY, remembered_clips
from cricshot.models.recipe import Recipe, Recipes
from cricshot.models.registry import FoldModel
from cricshot.pipeline import Pipeline, load_pipeline
from cricshot.shots import find_shot, spelling_key
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.wording import counted, listed, printable

_RECORD, _RECIPES = Path("folds", "clips.json"), Path("folds", "recipes.json")
_FEW_GROUPS = 5


def evaluate_bundle(folder: Path, data: Path) -> Result:
    """Score a bundle on the data folder, or on any labelled folder."""
    notes, trained = list[str](), _recorded_folds(folder)
    if is_data_folder(data):
        examples = [e for e in load_corpus(data) if e.in_benchmark and e.label]
        if any(example.id in trained for example in examples):
            return score_fold_models(folder, load_example_set(data))
    else:
        examples = load_folder(data, notes)
    examples, own = [replace(e, content_id=_content(e)) for e in examples], None
    if trained and trained.keys() <= {example.id for example in examples}:
        # The folder may have changed since, so that it can no longer be split.
        with suppress(DataError):
            own = load_example_set(data)
    if own and trained == {example.id: example.fold for example in own.scored}:
        return score_fold_models(folder, own)
    return _score_unseen(folder, data, examples, notes)


def fold_pipelines(folder: Path) -> list[Pipeline]:
    """For each fold, the pipeline that was trained without it."""
    whole = load_bundle(folder)
    if not all(fold_folder(folder, fold).is_dir() for fold in FOLDS):
        raise ModelError(
            f"{folder} has no folds/, and a model cannot be scored on clips that it trained on."
        )
    extractor = whole.extractor().complete()
    bundles = (load_bundle(fold_folder(folder, fold), whole.finder) for fold in FOLDS)
    return [Pipeline(bundle, bundle.extractor(extractor)) for bundle in bundles]


def score_fold_models(folder: Path, clips: ExampleSet) -> Result:
    """Score each fold by the bundle's model without it. None is given a box, contact or hand."""
    pipelines = fold_pipelines(folder)
    recipes = Recipes.choose(DEFAULT_MODEL, Recipe(), folder / _RECIPES, {})
    recipes.check_fair(clips.id, "grouped")
    examples = [e for e in clips.corpus or clips.scored if e.label or e.source == NOT_BATTING]
    check_folds(folder, examples)
    analyses, answers = {}, []
    for example in tqdm(examples, "answers", mininterval=10):
        clip = CachedClip(example.path)
        analyses[example] = pipelines[example.fold].analyse(clip, example.id).bare()
        answers.append(_answer(example, clip, analyses[example]))
    whole = load_pipeline(folder)
    learnt = [e for e in examples if e.label in whole.labels and (e.has_stroke or not clips.corpus)]
    budget = "the shot heads on {} clips" + (
        " ({} model-labelled), with marked contacts; its finder and spotter are trained apart"
        if clips.corpus
        else ", with the shipped finder, spotter and gate"
    )
    models = {}
    for fold in FOLDS:
        test = {example: analyses[example] for example in clips.scored if example.fold == fold}
        taught = [example for example in learnt if example.fold != fold]
        counts = (len(taught), sum(example.model_labelled for example in taught))
        models[fold_name(fold)] = FoldModel(test, lambda: whole, budget, counts)
    stages = scorecard(answers, whole.config.support) if clips.corpus else None
    own = {"model": whole.name, "weights": weights_digest(folder), "stages": stages}
    return score_folds(recipes, clips, "grouped", models).model_copy(update=own)


def record_folds(bundle: Path, examples: Sequence[Example], recipes: Recipes[Recipe]) -> None:
    """Note in a bundle each clip's fold and the settings, so that held out stays held out."""
    (bundle / _RECORD).parent.mkdir(parents=True, exist_ok=True)
    folds = {example.id: example.fold for example in examples}
    (bundle / _RECORD).write_text(json.dumps(folds, sort_keys=True) + "\n", encoding="utf-8")
    (bundle / _RECIPES).write_text(recipes.model_dump_json(indent=2) + "\n", encoding="utf-8")


def check_folds(bundle: Path, examples: Sequence[Example]) -> None:
    """Refuse clips that have changed fold since a bundle was trained."""
    folds = _recorded_folds(bundle)
    for example in examples:
        if folds.get(example.id, example.fold) != example.fold:
            raise DataError(
                f"{example.path.name} was in fold {folds[example.id]} in training and is now in "
                f"fold {example.fold}, so it would be scored by a model that has seen it."
            )


def _recorded_folds(bundle: Path) -> dict[str, int]:
    """The fold of each training clip by its id, or nothing if the bundle has no fold models."""
    try:
        return dict(json.loads((bundle / _RECORD).read_bytes()))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError) as error:
        raise ModelError(f"{bundle / _RECORD} is damaged.") from error


def _score_unseen(folder: Path, data: Path, examples: list[Example], notes: list[str]) -> Result:
    """Score a bundle on another folder than its own, and note each clip that is not scored."""
    whole = load_pipeline(folder)
    analyses = _answer_unseen(whole, folder, data, examples, notes)
    own, scored = {spelling_key(label): label for label in whole.labels}, {}
    unknown: dict[str, Counter[str | None]] = defaultdict(Counter)
    for example, analysis in analyses.items():
        label = example.label or ""
        shot = find_shot(label)
        if known := own.get(spelling_key(label)) or (shot and own.get(spelling_key(shot.name))):
            scored[replace(example, label=known)] = analysis
        else:
            unknown[label][analysis.shot if analysis.status == "shot" else analysis.status] += 1
    if unknown:
        notes.append(
            f"Not in the accuracy, as the model does not know them: {listed(sorted(unknown))}."
        )
    if not scored:
        knows = f"{whole.name} knows: {', '.join(whole.labels)}."
        lines = (f"No clip in {data} can be scored.", *notes, knows)
        raise DataError("\n  ".join(map(printable, lines)))
    outcomes = {analysis.shot == example.label for example, analysis in scored.items()}
    if len({example.group for example in scored}) < _FEW_GROUPS or len(outcomes) < 2:
        notes.append("The interval is unreliable, as these clips are too few or too much alike.")
    if whole.why_no_pose:
        notes.append(f"It answered without pose. {whole.why_no_pose}")
    clips = ExampleSet(data, whole.labels, list(scored), notes=tuple(notes))
    models = {"unseen": FoldModel(scored, lambda: whole, "on other clips", ())}
    recipes = Recipes(architecture=DEFAULT_MODEL, whole=Recipe())
    result = score_folds(recipes, clips, "unseen", models)
    untaught = {label: dict(unknown[label]) for label in sorted(unknown)}
    given = {"model": whole.name, "weights": weights_digest(folder), "unknown_labels": untaught}
    return result.model_copy(update=given | {"settings": {}})


def _answer_unseen(
    whole: Pipeline, folder: Path, data: Path, examples: Sequence[Example], notes: list[str]
) -> dict[Example, Analysis]:
    """Answer each readable clip by a model that saw neither it nor its match, if there is one."""

    @cache
    def without(fold: int) -> Pipeline:
        bundle = load_bundle(fold_folder(folder, fold), whole.bundle.finder)
        return Pipeline(bundle, bundle.extractor(whole.extractor))

    seen_in = _folds_seen_in(folder, examples) if (folder / MEMORY).is_file() else {}
    if not (folder / MEMORY).is_file():
        notes.append(f"{whole.name} has no {MEMORY}, so nothing shows which clips it learnt from.")
    analyses, left_out = {}, []
    for example in tqdm(examples, "answers", mininterval=10):
        folds, name = seen_in.get(example, []), os.path.relpath(example.path, data)
        if folds and not (len(folds) == 1 and fold_folder(folder, folds[0]).is_dir()):
            left_out.append(name)
            continue
        try:
            analysis = (without(*folds) if folds else whole).analyse(read_clip(example.path), name)
        except VideoError as error:
            notes.append(f"Could not read {printable(name)}: {error}")
        else:
            analyses[example] = replace(analysis, explain=None)
    learnt = "that it learnt from, or from the same match"
    if count := sum(bool(seen_in.get(example)) for example in analyses):
        notes.append(f"Fold models that never saw them answered {counted(count, 'clip')} {learnt}.")
    if left_out:
        notes.append(f"Left out {counted(len(left_out), 'clip')} {learnt}: {listed(left_out)}.")
    return analyses


def _folds_seen_in(folder: Path, examples: Sequence[Example]) -> dict[Example, list[int]]:
    """The fold in which a model learnt from each clip, or else those in which it saw its match."""
    remembered = {clip.id: clip.fold for clip in remembered_clips(folder)}
    by_group = defaultdict(set)
    for example in examples:
        if example.id in remembered:
            by_group[example.group].add(remembered[example.id])
    return {
        e: [remembered[e.id]] if e.id in remembered else sorted(by_group[e.group]) for e in examples
    }


def _content(example: Example) -> str | None:
    """A clip's SHA-256, or None if it cannot be opened, which reading it will then report."""
    with suppress(OSError):
        return example.content_id or content_id(example.path)
    return None


def _answer(example: Example, clip: Clip, analysis: Analysis) -> Answer:
    """An answer, with how its stroke compares with any marks."""
    answer = Answer.of(example, analysis)
    if not (example.marks and (marked := example.marks.contacts_s(clip.times))):
        return answer
    found_s = analysis.stroke.contact_s - clip.start_s if analysis.stroke else math.inf
    miss_s = min(abs(found_s - time_s) for time_s in marked)
    return replace(answer, contact_miss_s=miss_s, hand_is_right=analysis.hand == example.marks.hand)
