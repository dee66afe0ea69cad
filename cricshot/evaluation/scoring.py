"""The one scorer: figures of held-out answers, with intervals that respect groups of clips."""

import platform
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from statistics import fmean, median
from typing import Any, Self

import numpy as np

from cricshot.analysis import Analysis
from cricshot.arrays import Floats
from cricshot.dataset.examples import (
    DELIVERIES,
    NOT_BATTING,
    SINGLES,
    Example,
    ExampleSet,
    folder_name,
)
from cricshot.dataset.folds import FOLDS
from cricshot.evaluation.results import Accuracy, Bin, Rates, Result, Scores, SideTask, Timing
from cricshot.models.config import Support
from cricshot.models.recipe import Recipes, ResultSplit
from cricshot.models.registry import Classifier, FoldModel, find_architecture
from cricshot.runtime.device import gpu_count, gpu_name
from cricshot.runtime.threads import thread_count
from cricshot.shots import NO_SHOT, find_shot, shot_named
from cricshot.video.reader import read_clip
from cricshot.wording import counted

RESAMPLES = 1000
CALIBRATION_BINS = 10
CONTACT_TOLERANCE_S = 0.12
TIMED_CLIPS = 12


@dataclass(frozen=True)
class Answer:
    """What a model said of a clip that it had not learnt from."""

    example: Example
    status: str
    guess: str | None
    confidence: float
    one_of: tuple[str, ...] = ()
    contact_miss_s: float | None = None
    hand_is_right: bool | None = None
    """These two are against our own marks, and None where no stroke is marked."""

    @classmethod
    def of(cls, example: Example, analysis: Analysis) -> Self:
        return cls(
            example, analysis.status, analysis.shot, analysis.confidence or 0, analysis.one_of
        )

    @property
    def right(self) -> bool:
        return self.guess is not None and self.guess == self.example.label

    @property
    def named(self) -> tuple[str | None, ...]:
        """The shots of which it is sure that this is one."""
        return (self.guess,) if self.status == "shot" else self.one_of

    @property
    def right_family(self) -> bool:
        families = {shot_named(name or "").family for name in (self.guess, self.example.label)}
        return self.right or (len(families) == 1 and find_shot(self.guess or "") is not None)


def score_folds(
    recipes: Recipes[Any],
    clips: ExampleSet,
    kind: ResultSplit,
    by_split: Mapping[str, FoldModel],
    hardware: str = "",
) -> Result:
    """Make one result of the answers that each split's model gave to its test clips."""
    architecture, models = find_architecture(recipes.architecture), list(by_split.values())
    answers = {name: [*starmap(Answer.of, m.analyses.items())] for name, m in by_split.items()}
    budget = models[0].budget.format(*map(_span, zip(*(m.counts for m in models), strict=True)))
    if minutes := sum(model.seconds or 0 for model in models) / 60:
        budget += f"; {f'{minutes:.0f}' if minutes >= 1 else 'under 1'} min on {hardware}"
    side_tasks = {}
    for task in models[0].side_tasks:
        if marks := [mark for model in models for mark in model.side_tasks[task]]:
            accuracy, majority = np.mean(marks, axis=0)
            side_tasks[task] = SideTask(clips=len(marks), accuracy=accuracy, majority=majority)
    return Result(
        model=architecture.name,
        architecture=architecture.name,
        data=folder_name(clips.folder),
        data_id=clips.id,
        split=kind,
        notes=clips.notes,
        scores=score(answers),
        timing=timing(models[-1].load(), clips.scored),
        budget=budget,
        departures=(*architecture.departures, *recipes.departures(architecture.recipe)),
        tuning=recipes.tuning,
        settings={name: recipes.of(name).model_dump(exclude_none=True) for name in by_split},
        side_tasks=side_tasks,
    )


def _span(values: Sequence[int]) -> str:
    return f"{min(values)}" if min(values) == max(values) else f"{min(values)} to {max(values)}"


def fold_name(fold: int) -> str:
    return f"fold {fold}"


def score(by_split: Mapping[str, Sequence[Answer]]) -> Scores:
    """Score the answers of all splits together."""
    answers = [answer for part in by_split.values() for answer in part]
    rates = _rates(answers)
    table = np.array(list(rates.values()))
    bins = _by(
        [answer for answer in answers if answer.guess],
        lambda answer: min(int(answer.confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1),
    )
    gaps = sum(abs(sum(a.confidence - a.right for a in part)) for part in bins.values())

    def of(row: Floats | Sequence[float], clips: float = len(answers)) -> Rates:
        return Rates(clips=int(clips), precision=row[1], recall=row[2], f1=row[3])

    return Scores(
        overall=_accuracy(answers),
        macro=of(table.mean(axis=0)),
        weighted=of(np.average(table, axis=0, weights=table[:, 0])),
        by_label={label: of(row, row[0]) for label, row in rates.items()},
        by_source={s: _accuracy(p) for s, p in _by(answers, lambda a: a.example.source).items()},
        by_split={name: top1(part) for name, part in by_split.items()},
        by_group=[(sum(a.right for a in group), len(group)) for group in _groups(answers)],
        confusion=confusion(answers),
        coverage=_share([answer.status == "shot" for answer in answers]),
        sure_accuracy=_share([answer.right for answer in answers if answer.status == "shot"]),
        named_coverage=_share([bool(answer.named) for answer in answers]),
        named_accuracy=_share([a.example.label in a.named for a in answers if a.named]),
        calibration_error=gaps / sum(map(len, bins.values())) if bins else None,
        reliability=[
            Bin(clips=len(part), confidence=fmean(a.confidence for a in part), accuracy=top1(part))
            for part in bins.values()
        ],
    )


def top1(answers: Sequence[Answer]) -> float:
    """The share that is right. ``uncertain`` counts by its best guess, and ``no_shot`` is wrong."""
    return fmean(answer.right for answer in answers)


def macro_f1(answers: Sequence[Answer]) -> float:
    """The mean F1 of the labels that these clips show."""
    return fmean(f1 for *_, f1 in _rates(answers).values())


def interval(
    answers: Sequence[Answer], metric: Callable[[Sequence[Answer]], float]
) -> tuple[float, float]:
    """A 95% bootstrap interval. It resamples whole groups, as clips of one match are alike."""
    groups = _groups(answers)
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    values = [metric([answer for i in draw for answer in groups[i]]) for draw in draws]
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def confusion(answers: Sequence[Answer]) -> dict[str, dict[str, int]]:
    """Count the answers, by true label and then by guess."""
    table: dict[str, dict[str, int]] = {}
    counts = Counter((answer.example.label or "", answer.guess or "") for answer in answers)
    for (label, guess), count in sorted(counts.items()):
        table.setdefault(label, {})[guess or NO_SHOT] = count
    return table


def timing(classifier: Classifier, examples: Sequence[Example]) -> Timing:
    """Time a warm model with no cache, from file to evidence, on clips from all over the list."""
    paths = sorted(example.path for example in examples)
    chosen = paths[:: -(-len(paths) // TIMED_CLIPS)]
    seconds = []
    for path in (chosen[0], *chosen):
        started = time.perf_counter()
        _ = classifier.analyse(read_clip(path), path.name).evidence
        seconds.append(time.perf_counter() - started)
    threads = f"{counted(thread_count(), 'thread')}, {platform.machine()}"
    hardware = gpu_name() if gpu_count() else threads
    return Timing(seconds=median(seconds[1:]), clips=len(chosen), hardware=hardware)


def _by(answers: Sequence[Answer], key: Callable[[Answer], Any]) -> dict[Any, list[Answer]]:
    """Sort answers into lists, in the order of their keys."""
    parts = defaultdict(list)
    for answer in answers:
        parts[key(answer)].append(answer)
    return {name: parts[name] for name in sorted(parts)}


def _groups(answers: Sequence[Answer]) -> list[list[Answer]]:
    return list(_by(answers, lambda answer: answer.example.group).values())


def _rates(answers: Sequence[Answer]) -> dict[str, tuple[int, float, float, float]]:
    """Each true label's clips, precision, recall and F1. Guessing any other label costs recall."""
    # Counted here, since the bootstrap calls this thousands of times and sklearn's checks are slow.
    truths = Counter(answer.example.label or "" for answer in answers)
    guesses = Counter(answer.guess for answer in answers)
    hits = Counter(answer.guess for answer in answers if answer.right)
    rates = {}
    for name, clips in sorted(truths.items()):
        hit, guessed = hits[name], guesses[name]
        rates[name] = (clips, hit / (guessed or 1), hit / clips, 2 * hit / (clips + guessed))
    return rates


def _accuracy(answers: Sequence[Answer]) -> Accuracy:
    return Accuracy(clips=len(answers), accuracy=top1(answers), interval=interval(answers, top1))


def scorecard(answers: Sequence[Answer], support: Mapping[str, Support]) -> dict[str, Any]:
    """Our model's further figures, for each source and shot, as ``evaluation.json`` holds them."""
    by_label = _by([a for a in answers if a.example.label], lambda answer: answer.example.label)
    shots = {
        name: (support[name].model_dump() if name in support else {"real": 0, "simulated": 0})
        | {"scored": len(own), "right": sum(answer.right for answer in own)}
        | {"right_family": sum(answer.right_family for answer in own)}
        for name, own in by_label.items()
    }
    scored = [answer for answer in answers if answer.example.in_benchmark]
    by_source = _by(answers, lambda answer: answer.example.source)
    sources = (*sorted({answer.example.source for answer in scored}), SINGLES, DELIVERIES)
    subsets = {"all": scored} | {name: by_source[name] for name in sources if name in by_source}
    return {
        "subsets": {name: _figures(subset) for name, subset in subsets.items()},
        "shots": shots,
        "top1_by_fold": [_share([a.right for a in scored if a.example.fold == f]) for f in FOLDS],
        "confusion": confusion(scored),
        "deliveries_confusion": confusion(by_source.get(DELIVERIES, [])),
        NOT_BATTING: dict(Counter(answer.status for answer in by_source.get(NOT_BATTING, []))),
    }


def _figures(answers: Sequence[Answer]) -> dict[str, Any]:
    scores = score({"": answers})
    misses = [a.contact_miss_s for a in answers if a.contact_miss_s is not None]
    return {
        "clips": len(answers),
        "no_shot": sum(not answer.guess for answer in answers),
        "top1": scores.overall.accuracy,
        "top1_interval": list(scores.overall.interval),
        "macro_f1": scores.macro.f1,
        "macro_f1_interval": [round(end, 4) for end in interval(answers, macro_f1)],
        "coverage": scores.coverage,
        "precision": scores.sure_accuracy,
        "family": _share([answer.right_family for answer in answers]),
        "named_coverage": scores.named_coverage,
        "named_precision": scores.named_accuracy,
        "calibration_error": scores.calibration_error,
        "contact_found": _share([miss <= CONTACT_TOLERANCE_S for miss in misses]),
        "hand_found": _share([a.hand_is_right for a in answers if a.hand_is_right is not None]),
    }


def _share(flags: Sequence[bool]) -> float | None:
    return round(fmean(flags), 4) if flags else None
