"""The one cross-validation: split the clips, train without each part, and score the answers."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, train_test_split

from cricshot.dataset.examples import Example, ExampleSet
from cricshot.dataset.folds import FOLDS
from cricshot.errors import DataError
from cricshot.evaluation.results import Result
from cricshot.evaluation.scoring import fold_name, score_folds
from cricshot.models.recipe import Recipes, SplitName
from cricshot.models.registry import find_architecture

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
    recipes: Recipes[Any], clips: ExampleSet, kind: SplitName, run: "Run"
) -> Result | None:
    """Train a model for each split, and score them. A process that does not lead gets None."""
    recipes.check_fair(clips.id, kind)
    architecture = find_architecture(recipes.architecture)
    parts = {split.name: split for split in splits(clips, kind)}
    identity = (recipes.model_dump_json(), str(architecture.version))
    with run.resumable(architecture.name, clips.id, kind, *identity) as run:
        models = {
            name: architecture.fit_split(clips, split, recipes.of(name), run.part(name))
            for name, split in parts.items()
        }
    return score_folds(recipes, clips, kind, models, run.hardware()) if run.leads else None


def splits(clips: ExampleSet, kind: SplitName) -> list[Split]:
    """Splits that score each clip once, by fold or by source, or the baseline study's one."""
    if kind == "source":
        return _by_source(clips)
    if kind == "baseline-study":
        return [_as_in_the_study(clips.scored)]
    scored = clips.scored if kind == "grouped" else _in_random_folds(clips.scored)
    return [_without(fold, scored, clips.extra, grouped=kind == "grouped") for fold in FOLDS]


def whole(clips: ExampleSet) -> Split:
    """A split with no test clips, for a model that is to be used and not scored."""
    return _without(None, clips.scored, clips.extra, grouped=True)


def inner_splits(outer: Split, kind: SplitName) -> Iterator[Split]:
    """Each of the outer split's training folds is the validation in turn. None has a test."""
    if kind in ("baseline-study", "source"):
        yield replace(outer, test=[])
        return
    pool, left_out = [*outer.training, *outer.validation], outer.test[0].fold
    for step in range(1, len(FOLDS)):
        fold = (left_out + step) % len(FOLDS)
        held = [example for example in pool if example.fold == fold and example.in_benchmark]
        yield Split(fold_name(fold), [e for e in pool if e.fold != fold], held, [])


def _by_source(clips: ExampleSet) -> list[Split]:
    """Leave-one-source-out: what a user meets whose footage is unlike all that the model knows."""
    sources = sorted({example.source for example in clips.scored})
    if len(sources) < 2:
        raise DataError("The clips have only one source, so none can be left out.")
    parts = []
    for source in sources:
        test = [example for example in clips.scored if example.source == source]
        # Two sources may hold the same ball, and then it lies in one group.
        shared = {example.group for example in test}
        rest = [e for e in clips.scored if e.group not in shared]
        parts.append(
            replace(_without(None, rest, clips.extra, grouped=True), name=source, test=test)
        )
    return parts


def _in_random_folds(examples: list[Example]) -> list[Example]:
    dealer = StratifiedKFold(len(FOLDS), shuffle=True, random_state=0)
    parts = enumerate(dealer.split(examples, _labels(examples)))
    return [replace(examples[row], fold=fold) for fold, (_, rows) in parts for row in rows]


def _without(fold: int | None, scored: list[Example], extra: list[Example], grouped: bool) -> Split:
    """The split that is tested on one fold, or on none. Part of the rest is the validation."""
    pool = [example for example in scored if example.fold != fold]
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
    apart = {groups[row] for row in held}
    training = [pool[row] for row in kept] + [
        example for example in extra if example.fold != fold and example.group not in apart
    ]
    name = "all clips" if fold is None else fold_name(fold)
    return Split(name, training, [pool[row] for row in held], [e for e in scored if e.fold == fold])


def _as_in_the_study(examples: list[Example]) -> Split:
    """Test first and then validation, which gives the study's 1,320, 284 and 284 clips."""
    cut = partial(train_test_split, random_state=STUDY_SEED)
    try:
        rest, test = cut(examples, test_size=STUDY_SHARE, stratify=_labels(examples))
        share = STUDY_SHARE / (1 - STUDY_SHARE)
        training, validation = cut(rest, test_size=share, stratify=_labels(rest))
    except ValueError as error:
        raise DataError("There are too few clips for 15% of them to hold every label.") from error
    return Split("test", training, validation, test)


def _labels(examples: Sequence[Example]) -> list[str]:
    return [example.label or "" for example in examples]
