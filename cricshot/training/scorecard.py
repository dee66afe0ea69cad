"""Our model's figures: its row of the leaderboard, and the data of ``evaluation.json``."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cricshot.dataset.examples import DELIVERIES, NOT_BATTING, SINGLES, ExampleSet
from cricshot.dataset.folds import FOLDS
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.recipe import Recipe
from cricshot.pipeline import load_pipeline
from cricshot.reports.results import Result
from cricshot.training.evaluate import Evaluation, evaluate
from cricshot.training.folds import recorded_recipes
from cricshot.training.measure import departures, measure, span, timing
from cricshot.training.metrics import Answer, calibration_error, confusion, interval, macro_f1, top1
from cricshot.training.splits import fold_name

CONTACT_TOLERANCE_S = 0.12


def score_ours(clips: ExampleSet, data: Path, folder: Path) -> Result:
    """A bundle of our architecture, as a row of the leaderboard."""
    pipeline = load_pipeline(folder)
    recipes = recorded_recipes(folder)
    recipes.check_fair(clips.id, "grouped")
    evaluation = evaluate(data, folder)
    scored = {example.path for example in clips.scored}
    answers = [answer for answer in evaluation.with_pose if answer.example.path in scored]
    by_fold = {fold_name(f): [a for a in answers if a.example.fold == f] for f in FOLDS}
    examples = [answer.example for answer in evaluation.with_pose]
    marked = [e for e in examples if e.has_stroke and e.label in pipeline.labels]
    taught = [[e for e in marked if e.fold != fold] for fold in FOLDS]
    return Result(
        model=pipeline.name,
        architecture=DEFAULT_MODEL,
        data=clips.name,
        data_id=clips.id,
        split="grouped",
        notes=clips.notes,
        scores=measure(by_fold),
        timing=timing(pipeline, clips.scored),
        budget=(
            f"{recipes.whole.steps} full-batch steps on {span([*map(len, taught)])} clips "
            f"({span([sum(e.model_labelled for e in part) for part in taught])} model-labelled), "
            "with marked contacts; its finder and spotter are trained apart"
        ),
        departures=tuple(departures(recipes, Recipe())),
        tuning=recipes.tuning,
        settings={name: recipes.of(name).model_dump() for name in by_fold},
        stages=scorecard(evaluation),
    )


def scorecard(evaluation: Evaluation) -> dict[str, Any]:
    return {
        "with_pose": _section(evaluation.with_pose),
        "without_pose": _section(evaluation.without_pose),
    }


def _section(answers: Sequence[Answer]) -> dict[str, Any]:
    scored = [answer for answer in answers if answer.example.in_benchmark]
    sources = sorted({answer.example.source for answer in scored})
    subsets = {"all": scored} | {
        source: [answer for answer in answers if answer.example.source == source]
        for source in (*sources, SINGLES, DELIVERIES)
    }
    folds = [[answer for answer in scored if answer.example.fold == fold] for fold in FOLDS]
    return {
        "subsets": {name: _figures(subset) for name, subset in subsets.items() if subset},
        "top1_by_fold": [round(top1(fold), 4) if fold else None for fold in folds],
        "confusion": confusion(scored),
        "deliveries_confusion": confusion(subsets[DELIVERIES]),
        NOT_BATTING: dict(Counter(a.status for a in answers if a.example.source == NOT_BATTING)),
    }


def _figures(answers: Sequence[Answer]) -> dict[str, Any]:
    sure = [answer for answer in answers if answer.status == "shot"]
    guessed = [answer for answer in answers if answer.guess]
    misses = [a.contact_miss_s for a in answers if a.contact_miss_s is not None]
    confidence, right = [a.confidence for a in guessed], [a.right for a in guessed]
    figures: dict[str, Any] = {
        "top1": top1(answers),
        "top1_interval": interval(answers, top1),
        "macro_f1": macro_f1(answers),
        "macro_f1_interval": interval(answers, macro_f1),
        "coverage": len(sure) / len(answers),
        "precision": top1(sure) if sure else None,
        "calibration_error": calibration_error(np.array(confidence), np.array(right))
        if guessed
        else None,
        "contact_found": _share([miss <= CONTACT_TOLERANCE_S for miss in misses]),
        "hand_found": _share([a.hand_is_right for a in answers if a.hand_is_right is not None]),
    }
    rounded = {name: None if v is None else np.round(v, 4).tolist() for name, v in figures.items()}
    return {"clips": len(answers), "no_shot": len(answers) - len(guessed)} | rounded


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
