"""Train the shot model anew on a memory, and answer each of its clips with its fold left out."""

from collections import defaultdict
from collections.abc import Collection, Sequence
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

RECIPE = Recipe()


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
    return fit_streams(model, memory.batch, Lesson.of(memory.clips, labels, RECIPE), RECIPE, watch)


def hold_out(
    memory: Memory,
    labels: Sequence[str],
    components: Tensor,
    progress: Progress = silent,
    only_folds: Collection[int] | None = None,
) -> HeldOut:
    """Train without each fold in turn. The clips outside `only_folds` get logits of zero."""
    logits = {name: torch.zeros(len(memory), len(labels)) for name in STREAMS}
    folds = sorted({clip.fold for clip in memory.clips} if only_folds is None else only_folds)
    models, recorder = {}, _Recorder(len(folds), progress)
    for fold in folds:
        taught, scored = split(memory, fold)
        unseen = memory.pick(scored)
        watch = recorder.watcher(unseen, labels)
        models[fold] = fit_memory(memory.pick(taught), labels, components, watch=watch)
        for name, values in models[fold].logits(unseen.batch).items():
            logits[name][scored] = values
    return HeldOut(logits, recorder.curves(), models)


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
    marked = [(clip.example, clip.marked) for clip in clips if clip.marked]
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
    """Keeps the streams' losses, and reports progress as each stream's training begins."""

    def __init__(self, folds: int, progress: Progress) -> None:
        self._folds, self._progress, self._begun = folds, progress, 0
        self._losses: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def watcher(self, unseen: Memory, labels: Sequence[str]) -> Watcher:
        truths, standard = targets(unseen, labels), dict[StreamName, Tensor]()

        @torch.no_grad()
        def watch(name: StreamName, stream: Stream, loss: float) -> None:
            features, present = unseen.batch[name]
            if name not in standard:
                self._progress("Scoring the folds", self._begun / (self._folds * len(STREAMS)))
                standard[name], self._begun = stream.standardise(features), self._begun + 1
            held_out = F.cross_entropy(stream(standard[name], present)[0], truths)
            self._losses[name].append((loss, held_out.item()))

        return watch

    def curves(self) -> dict[str, Curve]:
        curves = {}
        for name, losses in self._losses.items():
            by_fold = torch.tensor(losses).double().view(self._folds, -1, 2)
            means = by_fold.mean(dim=0).round(decimals=3)
            curves[name] = Curve(training=means[:, 0].tolist(), held_out=means[:, 1].tolist())
        return curves
