"""Train the stroke spotter on the marked contacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from cricshot.arrays import Floats
from cricshot.dataset.examples import NOT_BATTING
from cricshot.runtime.gpu import to_arrays
from cricshot.training.loop import augmentation_rng, epochs_for, fit
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import ExampleTracks
from cricshot.vision.spotter import DILATIONS, FEATURES, StrokeSpotter, TrackFeatures, track_holding

STEPS = 1200
BATCH = 32
_LONGEST, _SHORTEST = 20, 4
_CONTACT_SPREAD_S = 0.06
_UNTRIMMED_WEIGHT = 3.0


class SpotterNetwork(nn.Module):
    """`StrokeSpotter` in torch."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("scale", torch.ones(FEATURES))
        self.embed = nn.Sequential(nn.Dropout(0.25), nn.Linear(FEATURES, width), nn.GELU())
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=gap, dilation=gap) for gap in DILATIONS
        )
        self.out = nn.Conv1d(width, 2, 1)

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        """From (B, T, FEATURES) and a (B, T) mask to (B, 2, T) logits: contact, and left-handed."""
        mask = present[:, None]
        state = self.embed((features - self.mean) / self.scale).mT * mask
        for layer in self.layers:
            state = (state + F.gelu(layer(F.dropout(state, 0.15, self.training)))) * mask
        logits: Tensor = self.out(state)
        return logits


@dataclass(frozen=True)
class _LabelledTrack:
    """One track of T steps, with what the spotter should say of each."""

    features: Floats
    contact: Floats
    """(T,) 1 at a contact, falling away on each side."""
    hand: Floats
    """(T,) 1 for a left-hander, -1 for a right-hander, and 0 where the stance does not show."""
    weight: float


@dataclass(frozen=True)
class _Tracks(Dataset[_LabelledTrack]):
    """Whole tracks, which `_stretches` cuts and pads into a batch."""

    tracks: Sequence[_LabelledTrack]

    def __getitem__(self, index: int) -> _LabelledTrack:
        return self.tracks[index]


def fit_spotter(
    clips: Sequence[ExampleTracks], steps: int = STEPS, seed: int = 0, run: Run = ALONE
) -> StrokeSpotter:
    """Train a spotter on the clips that are marked, and on those that show no batting."""
    torch.manual_seed(seed)
    tracks = [
        _labelled(clip, found)
        for clip in clips
        if clip.example.marks or clip.example.source == NOT_BATTING
        for found in clip.tracks
    ]
    spotter = SpotterNetwork()
    everything = np.concatenate([track.features.reshape(-1, FEATURES) for track in tracks])
    spotter.mean.copy_(torch.from_numpy(everything.mean(axis=0)))
    spotter.scale.copy_(torch.from_numpy(everything.std(axis=0) + 1e-3))
    optimiser = torch.optim.AdamW(spotter.parameters(), weight_decay=0.3, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, cycle_momentum=False)
    epochs = epochs_for(steps)
    sampler = WeightedRandomSampler([track.weight for track in tracks], steps // epochs * BATCH)
    loader = DataLoader(_Tracks(tracks), BATCH, sampler=sampler, collate_fn=_stretches)

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        features, present, contact, hand = batch
        logits = spotter(features, present)
        timing = F.binary_cross_entropy_with_logits(logits[:, 0], contact, present)
        return timing + 0.5 * (F.softplus(-logits[:, 1] * hand) * hand.abs()).mean()

    fit(spotter, loader, loss, optimiser, epochs=epochs, scheduler=scheduler, run=run)
    return StrokeSpotter(to_arrays(spotter))


def _labelled(clip: ExampleTracks, found: TrackFeatures) -> _LabelledTrack:
    times, marks = found.track.times, clip.example.marks
    contacts = np.array([time for time in clip.contacts_s if found.holds(time)])
    bumps = np.exp(-(((times - contacts[:, None]) / _CONTACT_SPREAD_S) ** 2) / 2)
    hand = np.zeros(len(times))
    if marks and clip.contacts_s and found is track_holding(clip.tracks, clip.contacts_s[0]):
        since = times - clip.contacts_s[0]
        hand[(since > -0.6) & (since < 0.2)] = 1 if marks.hand == "left" else -1
    # Untrimmed clips are few, and only they show what follows a stroke.
    weight = _UNTRIMMED_WEIGHT if clip.frame_times[-1] > 1.5 else 1.0
    weight *= max(1, len(times) / _LONGEST) * (1 if len(contacts) else 0.5)
    return _LabelledTrack(found.features, bumps.max(axis=0, initial=0), hand, weight)


def _stretches(tracks: Sequence[_LabelledTrack]) -> tuple[Tensor, ...]:
    """Stretches of random length, place and hand, so that where a clip starts says nothing."""
    rng = augmentation_rng()
    features = np.zeros((len(tracks), _LONGEST, FEATURES), np.float32)
    present, contact, hand = np.zeros((3, len(tracks), _LONGEST), np.float32)
    for row, track in enumerate(tracks):
        count = len(track.contact)
        length = min(count, _LONGEST)
        if length > _SHORTEST and rng.random() < 0.5:
            length = int(rng.integers(_SHORTEST, length))
        start, mirrored = rng.integers(count - length + 1), rng.integers(2)
        stretch = slice(start, start + length)
        features[row, :length] = track.features[mirrored, stretch]
        present[row, :length] = 1
        contact[row, :length] = track.contact[stretch]
        hand[row, :length] = track.hand[stretch] * (-1 if mirrored else 1)
    return tuple(map(torch.from_numpy, (features, present, contact, hand)))
