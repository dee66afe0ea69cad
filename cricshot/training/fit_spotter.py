"""Train the stroke spotter on the marked contacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from cricshot.arrays import Floats
from cricshot.dataset.examples import NOT_BATTING
from cricshot.training.loop import augmentation_rng, epochs_for, fit
from cricshot.training.run import ALONE, Run
from cricshot.training.traces import Traced, holds
from cricshot.vision.spotter import FEATURES, StrokeSpotter, Trace

STEPS = 1200
BATCH = 32
_LONGEST, _SHORTEST = 20, 4
_CONTACT_SPREAD_S = 0.06
_UNTRIMMED_WEIGHT = 3.0


@dataclass(frozen=True)
class _Lesson:
    """One track of T steps."""

    features: Floats
    contact: Floats
    """(T,) 1 at a contact, falling away on each side."""
    hand: Floats
    """(T,) 1 for a left-hander, -1 for a right-hander, and 0 where the stance does not show."""
    weight: float


@dataclass(frozen=True)
class _Tracks(Dataset[_Lesson]):
    """Whole tracks, which `_stretches` cuts and pads into a batch."""

    lessons: Sequence[_Lesson]

    def __getitem__(self, index: int) -> _Lesson:
        return self.lessons[index]


def fit_spotter(
    clips: Sequence[Traced], steps: int = STEPS, seed: int = 0, run: Run = ALONE
) -> StrokeSpotter:
    torch.manual_seed(seed)
    lessons = [
        _lesson(clip, trace)
        for clip in clips
        if clip.example.marks or clip.example.source == NOT_BATTING
        for trace in clip.traces
    ]
    spotter = StrokeSpotter().train()
    everything = np.concatenate([lesson.features.reshape(-1, FEATURES) for lesson in lessons])
    spotter.mean.copy_(torch.from_numpy(everything.mean(axis=0)))
    spotter.scale.copy_(torch.from_numpy(everything.std(axis=0) + 1e-3))
    optimiser = torch.optim.AdamW(spotter.parameters(), weight_decay=0.3, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, cycle_momentum=False)
    epochs = epochs_for(steps)
    sampler = WeightedRandomSampler([lesson.weight for lesson in lessons], steps // epochs * BATCH)
    loader = DataLoader(_Tracks(lessons), BATCH, sampler=sampler, collate_fn=_stretches)

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        features, present, contact, hand = batch
        logits = spotter(features, present)
        timing = F.binary_cross_entropy_with_logits(logits[:, 0], contact, present)
        return timing + 0.5 * (F.softplus(-logits[:, 1] * hand) * hand.abs()).mean()

    fit(spotter, loader, loss, optimiser, epochs=epochs, scheduler=scheduler, run=run)
    return spotter.eval()


def _lesson(clip: Traced, trace: Trace) -> _Lesson:
    times, marks = trace.track.times, clip.example.marks
    contacts = np.array([time for time in clip.contacts_s if holds(trace.track, time)])
    bumps = np.exp(-(((times - contacts[:, None]) / _CONTACT_SPREAD_S) ** 2) / 2)
    hand = np.zeros(len(times))
    if marks and trace is clip.stroke_trace:
        since = times - clip.contacts_s[0]
        hand[(since > -0.6) & (since < 0.2)] = 1 if marks.left_handed else -1
    # Untrimmed clips are few, and only they show what follows a stroke.
    weight = _UNTRIMMED_WEIGHT if clip.frame_times[-1] > 1.5 else 1.0
    weight *= max(1, len(times) / _LONGEST) * (1 if len(contacts) else 0.5)
    return _Lesson(trace.features, bumps.max(axis=0, initial=0), hand, weight)


def _stretches(lessons: Sequence[_Lesson]) -> tuple[Tensor, ...]:
    """Stretches of random length, place and hand, so that where a clip starts says nothing."""
    rng = augmentation_rng()
    features = np.zeros((len(lessons), _LONGEST, FEATURES), np.float32)
    present, contact, hand = np.zeros((3, len(lessons), _LONGEST), np.float32)
    for row, lesson in enumerate(lessons):
        count = len(lesson.contact)
        length = min(count, _LONGEST)
        if length > _SHORTEST and rng.random() < 0.5:
            length = int(rng.integers(_SHORTEST, length))
        start, mirrored = rng.integers(count - length + 1), rng.integers(2)
        stretch = slice(start, start + length)
        features[row, :length] = lesson.features[mirrored, stretch]
        present[row, :length] = 1
        contact[row, :length] = lesson.contact[stretch]
        hand[row, :length] = lesson.hand[stretch] * (-1 if mirrored else 1)
    return tuple(map(torch.from_numpy, (features, present, contact, hand)))
