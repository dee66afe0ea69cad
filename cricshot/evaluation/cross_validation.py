"""The one cross-validation: split the clips, train without each part, and score the answers."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, train_test_split

from cricshot.dataset.examples import Example, ExampleSet
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError
from cricshot.evaluation.results import Result
from cricshot.evaluation.scoring import fold_name, score_folds
from cricshot.models.recipe import AnyRecipe, Recipes, SplitName
from cricshot.models.registry import Architecture

if TYPE_CHECKING:
    from cricshot.training.run import Run

STUDY_SEED, STUDY_SHARE = 27, 0.15
_VALIDATION_PARTS = 7
"""One of these stops the training."""


@dataclass(frozen=True)
class Split:
    """Which clips a model learns from, which stop its training, and which it is scored on."""

    name: str
    training: list[Example]
    validation: list[Example]
    test: list[Example]


def cross_validate(
    architecture: Architecture[AnyRecipe],
    recipes: Recipes[AnyRecipe],
    clips: ExampleSet,
    kind: SplitName,
    run: "Run",
) -> Result | None:
    """Train a model for each split, and score them. A process that does not lead gets None."""
    recipes.check_fair(clips.id, kind)
    parts, identity = splits(clips, kind), (recipes.model_dump_json(), str(architecture.version))
    with run.resumable(architecture.name, clips.id, kind, *identity) as run:
        models = [
            architecture.fit_split(clips, split, recipes.of(split.name), run.part(split.name))
            for split in parts
        ]
    if not run.leads:
        return None
    hardware = run.hardware() + f", {run.precision}" * (run.precision != "32-true")
    tests = {split.name: split.test for split in parts}
    return score_folds(architecture, recipes, clips, kind, tests, models, hardware)


def splits(clips: ExampleSet, kind: SplitName) -> list[Split]:
    """Five splits that score each clip once, or the baseline study's one."""
    if kind == "baseline-study":
        return [_as_in_the_study(clips.scored)]
    scored = _folded(clips.scored, kind)
    return [
        _validated(
            fold_name(fold),
            [example for example in scored if example.fold != fold],
            [example for example in clips.extra if example.fold != fold],
            [example for example in scored if example.fold == fold],
            grouped=kind == "grouped",
        )
        for fold in FOLDS
    ]


def whole(clips: ExampleSet) -> Split:
    """A split with no test clips, for a model that is to be used and not scored."""
    return _validated("all clips", clips.scored, clips.extra, [], grouped=True)


def inner_splits(outer: Split, kind: SplitName) -> Iterator[Split]:
    """Each of the outer split's training folds is the validation in turn. None has a test."""
    if kind == "baseline-study":
        yield replace(outer, test=[])
        return
    pool, left_out = [*outer.training, *outer.validation], outer.test[0].fold
    for step in range(1, len(FOLDS)):
        fold = (left_out + step) % len(FOLDS)
        held = [example for example in pool if example.fold == fold and example.in_benchmark]
        yield Split(fold_name(fold), [e for e in pool if e.fold != fold], held, [])


def _folded(examples: list[Example], kind: SplitName) -> list[Example]:
    if kind == "grouped":
        return examples
    dealer = StratifiedKFold(len(FOLDS), shuffle=True, random_state=0)
    parts = enumerate(dealer.split(examples, _labels(examples)))
    return [replace(examples[row], fold=fold) for fold, (_, rows) in parts for row in rows]


def _validated(
    name: str, pool: list[Example], extra: list[Example], test: list[Example], grouped: bool
) -> Split:
    groups = [e.group if grouped else str(number) for number, e in enumerate(pool)]
    labels = _labels(pool)
    parts = min(_VALIDATION_PARTS, len({*groups}), max(map(labels.count, {*labels})))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        dealer = StratifiedGroupKFold(max(parts, 2), shuffle=True, random_state=0)
        # One large group can make a part far too large.
        kept, held = min(
            (pair for pair in dealer.split(pool, labels, groups) if len(pair[1])),
            key=lambda pair: abs(len(pair[1]) - len(pool) / _VALIDATION_PARTS),
        )
    return Split(name, [*(pool[row] for row in kept), *extra], [pool[row] for row in held], test)


def _as_in_the_study(examples: list[Example]) -> Split:
    """Test first and then validation, which gives the study's 1,320, 284 and 284 clips."""

    def cut(pool: list[Example], share: float) -> list[list[Example]]:
        parts = train_test_split(
            pool, test_size=share, stratify=_labels(pool), random_state=STUDY_SEED
        )
        return list(parts)

    try:
        rest, test = cut(examples, STUDY_SHARE)
        training, validation = cut(rest, STUDY_SHARE / (1 - STUDY_SHARE))
    except ValueError as error:
        raise DataError("There are too few clips for 15% of them to hold every label.") from error
    return Split("test", training, validation, test)


def _labels(examples: Sequence[Example]) -> list[str]:
    return [example.label or "" for example in examples]
