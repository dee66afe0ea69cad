"""The figures that every model is compared by."""

import platform
import time
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
import torch
from pydantic import BaseModel
from sklearn.metrics import precision_recall_fscore_support

from cricshot.classifier import Classifier
from cricshot.dataset.examples import Example
from cricshot.reports.results import Accuracy, Bin, Rates, Scores, Timing
from cricshot.runtime.device import gpu_count, gpu_name
from cricshot.shots import NO_SHOT
from cricshot.training.metrics import Answer, bins_of, calibration_error, confusion, interval, top1
from cricshot.training.recipes import AnyRecipe, Recipes
from cricshot.video.reader import read_clip
from cricshot.wording import counted

TIMED_CLIPS = 12


def measure(by_split: Mapping[str, Sequence[Answer]]) -> Scores:
    answers = [answer for part in by_split.values() for answer in part]
    truths = [answer.example.label for answer in answers]
    guesses = [answer.guess or NO_SHOT for answer in answers]
    # A label that no clip shows has no recall. Naming it costs the true label's.
    labels = sorted({truth for truth in truths if truth})
    *rates, counts = precision_recall_fscore_support(
        truths, guesses, labels=labels, zero_division=0
    )
    table = np.column_stack(rates)
    guessed = [answer for answer in answers if answer.guess]
    confidence = np.array([answer.confidence for answer in guessed])
    right, bins = np.array([answer.right for answer in guessed]), bins_of(confidence)
    sources = sorted({answer.example.source for answer in answers})
    groups = sorted({answer.example.group for answer in answers})

    def of(shares: Sequence[float], clips: int) -> Rates:
        return Rates(clips=clips, precision=shares[0], recall=shares[1], f1=shares[2])

    return Scores(
        overall=_accuracy(answers),
        macro=of(table.mean(axis=0), len(answers)),
        weighted=of(counts @ table / counts.sum(), len(answers)),
        by_label={label: of(table[i], counts[i]) for i, label in enumerate(labels)},
        by_source={s: _accuracy([a for a in answers if a.example.source == s]) for s in sources},
        by_split={name: top1(part) for name, part in by_split.items()},
        by_group=[_tally([a for a in answers if a.example.group == group]) for group in groups],
        confusion=confusion(answers),
        calibration_error=calibration_error(confidence, right) if guessed else None,
        reliability=[
            Bin(
                clips=int((bins == b).sum()),
                confidence=confidence[bins == b].mean(),
                accuracy=right[bins == b].mean(),
            )
            for b in np.unique(bins)
        ],
    )


def timing(classifier: Classifier, examples: Sequence[Example]) -> Timing:
    """From file to answer and evidence, warm and with no cache, on clips from all over the list."""
    paths = sorted(example.path for example in examples)
    chosen = paths[:: -(-len(paths) // TIMED_CLIPS)]
    seconds = []
    for path in (chosen[0], *chosen):
        started = time.perf_counter()
        classifier.analyse(read_clip(path), path.name)
        seconds.append(time.perf_counter() - started)
    threads = f"{counted(torch.get_num_threads(), 'thread')}, {platform.machine()}"
    hardware = gpu_name() if gpu_count() else threads
    return Timing(seconds=median(seconds[1:]), clips=len(chosen), hardware=hardware)


def departures(recipes: Recipes[AnyRecipe], default: BaseModel) -> list[str]:
    """The settings that are not the model's own, but for those that were searched."""
    searched = recipes.tuning.searched if recipes.tuning else ()
    return [
        f"{name}={str(value).lower()}, not {str(getattr(default, name)).lower()}"
        for name, value in recipes.whole
        if value != getattr(default, name) and name not in searched
    ]


def span(values: Sequence[int]) -> str:
    return f"{min(values)}" if min(values) == max(values) else f"{min(values)} to {max(values)}"


def _accuracy(answers: Sequence[Answer]) -> Accuracy:
    return Accuracy(clips=len(answers), accuracy=top1(answers), interval=interval(answers, top1))


def _tally(answers: Sequence[Answer]) -> tuple[int, int]:
    return sum(answer.right for answer in answers), len(answers)
