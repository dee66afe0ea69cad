"""Replay: train the heads anew on a memory, and answer each clip with its fold left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import torch
from torch.nn import functional as F

from cricshot.arrays import Floats, Ints
from cricshot.features.extractor import Frames
from cricshot.files import content_id
from cricshot.finetuning.class_selection import FEWEST_TO_KEEP
from cricshot.models.bundle import Bundle
from cricshot.models.head import Logits, ShotHead, probabilities
from cricshot.models.memory import Memory, MemoryClip
from cricshot.models.recipe import Recipe
from cricshot.progress import Progress, silent
from cricshot.reports.candidate import Curve
from cricshot.training.fit_shots import fit_heads
from cricshot.training.strokes import ExampleStrokes
from cricshot.training.targets import Answerer, StepHook, Targets

RECIPE = Recipe(reprojection=True, keypoint_steps=900)
"""A user's own shot has few clips, and no simulator to show it from other cameras."""
_TOPPED_UP_TO = 1.25
"""A rare shot is oversampled to so many times the average shot's number of clips."""


@dataclass(frozen=True)
class HeldOut:
    """Each clip's answer from a head that never saw its fold."""

    logits: Logits
    curves: dict[str, Curve]


def fit_memory(
    memory: Memory,
    labels: Sequence[str],
    parent: Bundle,
    hooks: Callable[[str], StepHook] | None = None,
) -> ShotHead:
    """Train heads for the parent's streams from nothing, as its own have seen every fold."""
    memory = oversample_rare(memory)
    targets = Targets.of(memory.clips, labels, RECIPE)
    from_front = [clip.from_front for clip in memory.clips]
    heads = fit_heads(
        memory.batch, from_front, targets, parent.config.streams, RECIPE, parent.pretraining, hooks
    )
    return replace(parent.head, streams=heads)


def hold_out(
    memory: Memory,
    labels: Sequence[str],
    parent: Bundle,
    progress: Progress = silent,
    only_folds: Collection[int] | None = None,
) -> HeldOut:
    """Train without each fold in turn. The clips outside `only_folds` get logits of zero."""
    logits: Logits = {name: np.zeros((len(memory), len(labels))) for name in memory.batch}
    folds = sorted({clip.fold for clip in memory.clips} if only_folds is None else only_folds)
    recorder = _LossRecorder(len(folds), progress)
    for fold in folds:
        training, scored = fold_rows(memory, fold)
        unseen = memory.pick(scored)
        hooks = partial(recorder.hook, unseen, labels)
        head = fit_memory(memory.pick(training), labels, parent, hooks)
        for name, values in head.logits(unseen.viewed).items():
            logits[name][scored] = values
    return HeldOut(logits, recorder.curves())


def fold_rows(memory: Memory, fold: int) -> tuple[list[int], list[int]]:
    """The rows outside a fold, and those in it."""
    inside = np.array([clip.fold == fold for clip in memory.clips])
    return np.flatnonzero(~inside).tolist(), np.flatnonzero(inside).tolist()


def label_indices(memory: Memory, labels: Sequence[str]) -> Ints:
    return np.array([labels.index(clip.label) for clip in memory.clips], np.int64)


def with_guesses(memory: Memory, labels: Sequence[str], fused: Floats) -> Memory:
    """The memory with each clip's likeliest label, by (B, labels) probabilities, as its guess."""
    pairs = zip(memory.clips, fused.argmax(axis=1), strict=True)
    return Memory(tuple(c.model_copy(update={"guess": labels[i]}) for c, i in pairs), memory.batch)


def with_held_out_guesses(memory: Memory, bundle: Bundle) -> Memory:
    """Give the clips of a bundle's shots a guess. The rest wait until their shot has enough."""
    labels = bundle.config.labels
    known, waiting = memory.split(lambda clip: clip.label in labels)
    logits = hold_out(known, labels, bundle).logits
    fused = probabilities(logits, known.viewed, bundle.config.calibration)
    return with_guesses(known, labels, fused) + waiting


def first_memory(clips: Sequence[ExampleStrokes], bundle: Bundle) -> Memory:
    """The memory of a bundle that was trained on these clips."""
    marked = [(clip.example, clip.marked) for clip in clips if clip.marked]
    rows = tuple(
        MemoryClip(
            id=content_id(example.path),
            label=example.label or "",
            source=example.source,
            fold=example.fold,
            model_labelled=example.model_labelled,
            from_front=stroke.from_front,
        )
        for example, stroke in marked
    )
    batch = bundle.head.batch([stroke.frames for _, stroke in marked])
    return with_held_out_guesses(Memory(rows, batch), bundle)


def rare_shots(clips: Sequence[MemoryClip]) -> list[str]:
    """The shots with fewer clips than the average, of which a store gave a third, and five."""
    counts = Counter(clip.label for clip in clips)
    stored = Counter(clip.label for clip in clips if clip.store)
    usual = len(clips) / len(counts)
    ours = (s for s, count in counts.items() if stored[s] >= max(count / 3, FEWEST_TO_KEEP))
    return sorted(shot for shot in ours if counts[shot] < usual)


def oversample_rare(memory: Memory) -> Memory:
    """Add made-up clips of each rare shot: its mean, plus how another clip differs from its own.

    Fifteen clips show where a shot lies, but not how batters, grounds and cameras vary. All shots
    share that. The mean still holds the user's own ground, which can become the cue.
    """
    if not (rare := rare_shots(memory.clips)):
        return memory
    counts = Counter(clip.label for clip in memory.clips)
    shots = list(counts)
    own = label_indices(memory, shots)
    means = {name: _means(frames, own) for name, frames in memory.batch.items()}
    donors = np.flatnonzero([clip.label not in rare for clip in memory.clips])
    rng, result = np.random.default_rng(0), memory
    for shot in rare:
        count = round(_TOPPED_UP_TO * len(memory) / len(shots)) - counts[shot]
        rows, place = rng.permutation(donors)[:count], shots.index(shot)
        borrowed = memory.pick(rows.tolist())
        batch = {
            name: Frames(
                values - means[name][own[rows]] + means[name][place],
                present & memory.batch[name].present[own == place].any(axis=0),
            )
            for name, (values, present) in borrowed.batch.items()
        }
        changes = {
            "label": shot,
            "from_front": any(c.from_front for c in compress(memory.clips, own == place)),
        }
        result += Memory(tuple(c.model_copy(update=changes) for c in borrowed.clips), batch)
    return result


def _means(frames: Frames, shots: Ints) -> Floats:
    """Each shot's mean over the frames that are present, (shots, slots, size)."""
    members = shots == np.arange(shots.max() + 1)[:, None]
    weights = (members[None] & frames.present.T[:, None]).astype(np.float32)
    means: Floats = weights / weights.sum(axis=2, keepdims=True).clip(min=1)
    return (means @ frames.values.swapaxes(0, 1)).swapaxes(0, 1)


class _LossRecorder:
    """Keeps the streams' losses, and reports progress as each stream's training begins."""

    def __init__(self, folds: int, progress: Progress) -> None:
        self._folds, self._progress, self._begun = folds, progress, 0
        self._losses: dict[str, list[list[tuple[float, float]]]] = defaultdict(list)

    def hook(self, unseen: Memory, labels: Sequence[str], name: str) -> StepHook:
        self._progress("Scoring the folds", self._begun / (self._folds * len(unseen.batch)))
        self._begun += 1
        self._losses[name].append(losses := [])
        truths = torch.from_numpy(label_indices(unseen, labels))
        values, present = map(torch.from_numpy, unseen.viewed[name])

        @torch.no_grad()
        def record(answer: Answerer, loss: float) -> None:
            losses.append((loss, F.cross_entropy(answer(values, present), truths).item()))

        return record

    def curves(self) -> dict[str, Curve]:
        means = {
            n: np.mean(losses, axis=0).round(3).T.tolist() for n, losses in self._losses.items()
        }
        return {name: Curve(training=pair[0], held_out=pair[1]) for name, pair in means.items()}
