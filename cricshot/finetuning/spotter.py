"""Tunes the stroke spotter on marked contacts and hands, and on clips with no shot.

Wherever nobody has marked anything, it is taught to answer as the untuned spotter does.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from cricshot.arrays import Arrays, Floats
from cricshot.dataset.labels import Taught
from cricshot.features.extractor import striker_tracks
from cricshot.finetuning.marked_clips import MarkedClip
from cricshot.finetuning.stage_checks import Outcomes, Tuner, score
from cricshot.reports.candidate import StageScore
from cricshot.runtime.gpu import to_arrays, to_tensors
from cricshot.training.fit_spotter import SpotterNetwork
from cricshot.training.loop import augmentation_rng, fit
from cricshot.training.strokes import open_example, simulated_examples
from cricshot.vision.finder import StrikerFinder
from cricshot.vision.spotter import CONTACT, LEFT, StrokeSpotter, TrackFeatures, track_holding
from cricshot.vision.stroke import SHORTEST_GAP_S

STEPS, MOST_STEPS, BATCH = 60, 400, 16
"""There is a step for each clip, within the first two."""
PREFILLED_WEIGHT = 0.25
"""What a mark counts for if it is the model's own, which a person let stand."""
REHEARSED, CHECKED = 6, 10
"""How many simulated clips keep the answers steady, and how many others show whether they did."""
FEWEST_CONTACTS = 5
_FIRST_SEED = 1_000_000
"""The shipped spotter has seen no simulated clip from here on."""
_LEARNING_RATE, _PULL_BACK = 5e-4, 0.01
"""After each step, the weights go back that share of the way to the untuned ones."""
_LENGTH, _SPREAD_S, _REHEARSED_SHARE, _MOST_PROPOSALS = 24, 0.06, 0.25, 3


class SpotterTuner(Tuner):
    """Tunes the spotter on the clips that have a contact, a hand or no shot."""

    name = "spotter"

    def __init__(self, untuned: Arrays, clips: Sequence[MarkedClip], finder: StrikerFinder) -> None:
        marked = [c for c in clips if c.no_shot or c.hand or c.contact_s is not None]
        super().__init__(untuned, marked)
        self._spotter, self._finder = StrokeSpotter(untuned), finder

    def objection(self) -> str | None:
        """Marks that are all wrong in one way could be learnt, and would pass on held-out clips."""
        timed = [clip for clip in self.clips if clip.contact_s is not None]
        if len(timed) < FEWEST_CONTACTS:
            return (
                f"it needs {FEWEST_CONTACTS} marked contacts, to show that it still finds strokes."
            )
        agreements = {
            "contacts lie at any movement that it sees": [
                bool(c.found_by(self._spotter)) for c in timed
            ],
            "hands are as it sees them": [
                c.hand_by(self._spotter) == c.hand for c in self.clips if c.hand
            ],
        }
        for words, agree in agreements.items():
            if 2 * sum(agree) < len(agree):
                return f"only {sum(agree)} of the {len(agree)} marked {words}. Check the marks."
        return None

    def fit(self, clips: Sequence[MarkedClip]) -> Arrays:
        torch.manual_seed(0)
        network = SpotterNetwork(len(self.untuned["embed.1.bias"]))
        network.load_state_dict(to_tensors(self.untuned))
        teacher = deepcopy(network).requires_grad_(False)
        taught, rehearsed = (
            [excerpt for clip in part for excerpt in _excerpts(clip, self._spotter)]
            for part in (clips, [MarkedClip(c.tracks) for c in self._simulated[:REHEARSED]])
        )
        weights = [
            share * excerpt.weight / total
            for part, share in ((taught, 1 - _REHEARSED_SHARE), (rehearsed, _REHEARSED_SHARE))
            for total in [sum(excerpt.weight for excerpt in part)]
            for excerpt in part
        ]
        steps = min(max(STEPS, len(clips)), MOST_STEPS)
        sampler = WeightedRandomSampler(weights, steps * BATCH)
        loader = DataLoader(_Excerpts(taught + rehearsed), BATCH, sampler=sampler)
        optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, _LEARNING_RATE, steps, cycle_momentum=False
        )

        def loss(batch: tuple[Tensor, ...]) -> Tensor:
            features, present, targets, counts = batch
            # With the same dropout, so that the two differ only by what has been learnt.
            with torch.random.fork_rng(devices=[]):
                before = teacher(features, present)
            now, logits = network(features, present), slice(CONTACT, LEFT + 1)
            wanted = torch.where(counts > 0, targets, before[:, logits].sigmoid())
            timing, hand = F.binary_cross_entropy_with_logits(
                now[:, logits], wanted, torch.where(counts > 0, counts, 1), reduction="none"
            ).unbind(dim=1)
            lengths = (now - before)[:, LEFT + 1 :].square().mean(dim=1)
            mean: Tensor = ((timing + 0.3 * hand + lengths) * present).mean()
            return mean

        @torch.no_grad()
        def pull_back() -> None:
            for ours, theirs in zip(network.parameters(), teacher.parameters(), strict=True):
                ours.lerp_(theirs, _PULL_BACK)

        fit(network, loader, loss, optimiser, scheduler=scheduler, after_step=pull_back)
        return to_arrays(network)

    def check(self, weights: Arrays, clips: Sequence[MarkedClip]) -> list[Outcomes]:
        spotter = self._spotter if weights is self.untuned else StrokeSpotter(weights)
        return [dict(_outcomes(clip, spotter)) for clip in clips]

    def forgetting(self, weights: Arrays) -> list[StageScore]:
        before, after = (
            self.check(w, self._simulated[REHEARSED:]) for w in (self.untuned, weights)
        )
        return score(before, after, "simulated: ", least_noise=1)

    @cached_property
    def _simulated(self) -> list[MarkedClip]:
        clips = []
        for example in simulated_examples(range(_FIRST_SEED, _FIRST_SEED + REHEARSED + CHECKED)):
            video, strokes = open_example(example)
            tracks = striker_tracks(video, self._finder)
            clips += [
                MarkedClip(tracks, False, s.contact_s, s.hand, s.slowdown or 1) for s in strokes[:1]
            ] or [MarkedClip(tracks, no_shot=True)]
        return clips


def _outcomes(clip: MarkedClip, spotter: StrokeSpotter) -> Iterator[tuple[str, bool]]:
    if clip.contact_s is not None:
        found = clip.found_by(spotter)
        yield "contacts found", bool(found and found.is_likely)
    if clip.hand:
        yield "hands right", clip.hand_by(spotter) == clip.hand
    if clip.no_shot:
        yield "no false find", not any(p.is_likely for p in spotter.propose(clip.tracks))


@dataclass(frozen=True)
class _Excerpt:
    """A moment of one track at one stride, with what is marked of each of the track's T steps."""

    found: TrackFeatures
    stride: int
    step: int
    targets: Floats
    """(2, T): the probabilities of contact and of a left-hander."""
    counts: Floats
    """(2, T): how much each target counts. It is 0 where nothing is marked."""
    weight: float


def _excerpts(clip: MarkedClip, spotter: StrokeSpotter) -> Iterator[_Excerpt]:
    """The marked contact, and the moments that the untuned spotter takes most for strokes."""
    proposed = [p.stroke.contact_s for p in spotter.propose(clip.tracks)[:_MOST_PROPOSALS]]
    moments = [*([] if clip.contact_s is None else [clip.contact_s]), *proposed]
    for rank, time_s in enumerate(moments):
        if not (found := track_holding(clip.tracks, time_s)):
            continue
        own = min(found.moves, key=lambda stride: abs(np.log(stride / clip.slowdown)))
        for stride in found.moves:
            times = found.track.times[::stride]
            targets, counts = np.zeros((2, 2, len(times)), np.float32)
            counts[CONTACT] = clip.no_shot
            if not clip.no_shot and found is track_holding(clip.tracks, moments[0]):
                _mark(clip, times - moments[0], stride, stride == own, targets, counts)
            step = int(np.abs(times - time_s).argmin())
            weight = (0.2 if rank else 1) * (1 if stride == own else 0.25)
            yield _Excerpt(found, stride, step, targets, counts, weight)


def _mark(
    clip: MarkedClip, since: Floats, stride: int, fires: bool, targets: Floats, counts: Floats
) -> None:
    """Write the marks of steps that lie `since` the stroke, but none where another could be."""

    def weight(mark: Taught) -> float:
        return PREFILLED_WEIGHT if mark in clip.prefilled else 1

    pace = clip.slowdown
    if clip.contact_s is not None:
        bump = np.exp(-((since / (_SPREAD_S * max(stride, pace))) ** 2) / 2)
        # At a stride that does not suit the stroke, it may be found, though only on time.
        known = (np.abs(since) < SHORTEST_GAP_S * pace) & (fires | (bump < 0.05))
        targets[CONTACT], counts[CONTACT] = bump, known * weight("contact_s")
    if clip.hand:
        side_on = (since > -0.6 * pace) & (since < 0.2 * pace)
        targets[LEFT], counts[LEFT] = clip.hand == "left", side_on * weight("hand")


@dataclass(frozen=True)
class _Excerpts(Dataset[tuple[Floats, ...]]):
    """The features round each moment, mirrored at random, with their mask, targets and counts."""

    excerpts: Sequence[_Excerpt]

    def __getitem__(self, index: int) -> tuple[Floats, ...]:
        excerpt, rng = self.excerpts[index], augmentation_rng()
        start = max(0, excerpt.step - int(rng.integers(_LENGTH // 4, 3 * _LENGTH // 4)))
        steps, mirrored = slice(start, start + _LENGTH), rng.integers(2)
        features = excerpt.found.features(excerpt.stride, steps)[mirrored].astype(np.float32)
        padding = (0, _LENGTH - len(features))
        targets, counts = (
            np.pad(a[:, steps], ((0, 0), padding)) for a in (excerpt.targets, excerpt.counts)
        )
        targets[LEFT] = 1 - targets[LEFT] if mirrored else targets[LEFT]
        present = np.pad(np.ones(len(features), np.float32), padding)
        return np.pad(features, (padding, (0, 0))), present, targets, counts
