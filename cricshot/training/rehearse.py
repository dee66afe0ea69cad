"""Train the shot model anew on a memory, and answer each of its clips with its fold left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from cricshot.files import content_id
from cricshot.models.bundle import Bundle
from cricshot.models.config import STREAMS, Calibration, StreamName
from cricshot.models.memory import Memory, Remembered
from cricshot.models.recipe import Recipe
from cricshot.models.shot_model import ShotModel, probabilities
from cricshot.models.stream import Stream
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import Curve
from cricshot.training.fit_shots import Lesson, Watcher, fit_streams
from cricshot.training.rare import with_borrowed_variety
from cricshot.training.views import Viewed

RECIPE = Recipe(shifts=1)


@dataclass(frozen=True)
class HeldOut:
    """Each clip's answer from a model that never saw its fold."""

    logits: dict[StreamName, Tensor]
    curves: dict[str, Curve]
    models: dict[int, ShotModel]


def fit_memory(
    memory: Memory,
    labels: Sequence[str],
    components: Tensor,
    watch: Watcher | None = None,
) -> ShotModel:
    """From nothing, and not from the parent's weights, which have seen every fold."""
    model = ShotModel(len(labels), memory.batch["appearance"][0].shape[1], len(components))
    model.components.copy_(components)
    memory = with_borrowed_variety(memory)
    return fit_streams(
        model, [memory.batch], Lesson.of(memory.clips, labels, RECIPE), RECIPE, watch
    )


def hold_out(
    memory: Memory,
    labels: Sequence[str],
    components: Tensor,
    progress: Progress = silent,
) -> HeldOut:
    logits = {name: torch.zeros(len(memory), len(labels)) for name in STREAMS}
    folds, models, recorder = sorted({clip.fold for clip in memory.clips}), {}, _Recorder()
    for done, fold in enumerate(folds):
        progress("Scoring the folds", done / len(folds))
        taught, scored = split(memory, fold)
        unseen = memory.pick(scored)
        watch = recorder.watcher(unseen, labels)
        models[fold] = fit_memory(memory.pick(taught), labels, components, watch=watch)
        for name, values in models[fold].logits(unseen.batch).items():
            logits[name][scored] = values
    return HeldOut(logits, recorder.curves(len(folds)), models)


def split(memory: Memory, fold: int) -> tuple[list[int], list[int]]:
    """The rows outside a fold, and those in it."""
    folds = [clip.fold for clip in memory.clips]
    return [i for i, f in enumerate(folds) if f != fold], [
        i for i, f in enumerate(folds) if f == fold
    ]


def targets(memory: Memory, labels: Sequence[str]) -> Tensor:
    return torch.tensor([labels.index(clip.label) for clip in memory.clips])


def with_guesses(memory: Memory, labels: Sequence[str], shares: Tensor) -> Memory:
    pairs = zip(memory.clips, shares.argmax(dim=1).tolist(), strict=True)
    return Memory(tuple(c.model_copy(update={"guess": labels[i]}) for c, i in pairs), memory.batch)


def apart(memory: Memory, labels: Sequence[str]) -> tuple[Memory, Memory]:
    """The clips of these shots, and the rest, which wait until their shot has enough."""
    taught = [i for i, clip in enumerate(memory.clips) if clip.label in labels]
    return memory.pick(taught), memory.pick(sorted({*range(len(memory))} - {*taught}))


def first_memory(clips: Sequence[Viewed], bundle: Bundle) -> Memory:
    """The memory of a bundle that was trained on these clips."""
    marked = [(clip.example, clip.marked[0]) for clip in clips if clip.marked]
    rows = tuple(
        Remembered(
            id=content_id(example.path),
            label=example.label or "",
            source=example.source,
            fold=example.fold,
            model_labelled=example.model_labelled,
        )
        for example, _ in marked
    )
    labels = bundle.config.labels
    taught, waiting = apart(Memory(rows, bundle.shots.batch([v.inputs for _, v in marked])), labels)
    shares = held_out_shares(taught, labels, bundle.shots.components, bundle.config.calibration)
    return with_guesses(taught, labels, shares) + waiting


def held_out_shares(
    memory: Memory, labels: Sequence[str], components: Tensor, calibration: Calibration
) -> Tensor:
    return probabilities(hold_out(memory, labels, components).logits, memory.batch, calibration)


class _Recorder:
    def __init__(self) -> None:
        self._losses: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def watcher(self, unseen: Memory, labels: Sequence[str]) -> Watcher:
        truths = targets(unseen, labels)

        @torch.no_grad()
        def watch(name: StreamName, stream: Stream, loss: float) -> None:
            held_out = F.cross_entropy(stream.logits(*unseen.batch[name]), truths)
            self._losses[name].append((loss, held_out.item()))

        return watch

    def curves(self, folds: int) -> dict[str, Curve]:
        curves = {}
        for name, losses in self._losses.items():
            means = torch.tensor(losses).double().view(folds, -1, 2).mean(dim=0).round(decimals=3)
            curves[name] = Curve(training=means[:, 0].tolist(), held_out=means[:, 1].tolist())
        return curves
