"""Trains the shot model without a fold or a source, and calibrates it on what it never saw."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cricshot.arrays import Arrays, under
from cricshot.dataset.folds import FOLDS
from cricshot.features.custom import Tuned
from cricshot.models.config import FEWEST_CLIPS, Calibration, Support
from cricshot.models.head import ShotHead
from cricshot.models.pretraining import Pretraining
from cricshot.models.recipe import Recipe
from cricshot.training.calibrate import FEWEST_OTHER_VIEWS, HeldOutLogits, calibrate
from cricshot.training.custom_stream import BackboneTuner
from cricshot.training.fit_shots import fit_shots
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import ExampleStrokes

Part = int | str
"""A fold's number, or a source's name."""
_FEWEST_ERRORS = 5
"""With fewer, a calibration drives each probability, and so the threshold, towards 1."""
_MOST_SOURCES, _FEWEST_OF_A_SOURCE = 3, 50


@dataclass(frozen=True)
class Fitted:
    """A trained shot classifier, and its calibration on clips that it never saw."""

    head: ShotHead
    calibration: Calibration
    support: dict[str, Support]
    backbone: Arrays = field(default_factory=dict)
    """Any backbone that was tuned for it, as it is exported."""


@dataclass(frozen=True)
class CrossFitter:
    """Fits models of one set of strokes. Those that several calibrations need are trained once."""

    clips: Sequence[ExampleStrokes]
    labels: Sequence[str]
    streams: Mapping[str, int]
    pretraining: Pretraining | None = None
    run: Run = ALONE
    fallback: Calibration | None = None
    """Used where the held-out answers hold too few errors to calibrate on."""
    tuner: BackboneTuner | None = None
    """For the tuned stream, which the `clips` then lack."""
    _heads: dict[tuple[frozenset[Part], Recipe], ShotHead] = field(default_factory=dict, init=False)

    def head(self, recipe: Recipe, *left_out: Part) -> ShotHead:
        """The heads that are trained without some folds and sources."""
        if (key := (frozenset(left_out), recipe)) not in self._heads:
            head = fit_shots(
                self._outside(left_out),
                self.labels,
                {name: version for name, version in self.streams.items() if name != Tuned.name},
                recipe,
                self.pretraining,
                self.run.part(f"shots {len(self._heads) + 1} {_without(left_out)}"),
            )
            self._heads[key] = self.tuner.with_head(head) if self.tuner else head
        return self._heads[key]

    def unseen(
        self, recipe: Recipe, parts: Sequence[Part], left_out: Sequence[Part] = ()
    ) -> list[ExampleStrokes]:
        """The labelled originals outside `left_out`. Any votes are tuned without their part."""
        clips = [c for c in self._outside(left_out) if c.example.label and not c.example.variant]
        for part in parts if self.tuner else ():
            votes = under("votes", self._tuned(recipe, *left_out, part))
            clips = [
                self.tuner.with_votes(c, votes)
                if self.tuner and part in (c.example.fold, c.example.source)
                else c
                for c in clips
            ]
        return clips

    def _tuned(self, recipe: Recipe, *left_out: Part) -> Arrays:
        if not self.tuner:
            return {}
        is_saved = len(left_out) < 2 and {*left_out} <= {*FOLDS}
        kept = self._outside(left_out)
        return self.tuner.tune(kept, recipe, _without(left_out), is_saved, self.run)

    def fit(self, recipe: Recipe, *left_out: Part) -> Fitted:
        """A model without these parts, which have no say in its calibration either.

        Each other fold, and each other large source, is answered by a model without that too.
        """
        kept = self._outside(left_out)
        counts = Counter(c.example.source for c in kept if c.spotted and c.example.in_benchmark)
        large = (s for s, n in counts.most_common(_MOST_SOURCES) if n >= _FEWEST_OF_A_SOURCE)
        sources = [source for source in large if self._can_test(source, left_out)]
        tests = [
            held_out(
                self.unseen(recipe, parts, left_out),
                self.labels,
                {part: self.head(recipe, *left_out, part) for part in parts},
            )
            for parts in ([fold for fold in FOLDS if fold not in left_out], sources)
            if len(parts) > 1
        ]
        too_few = np.sum(best_guesses(tests[0]) != tests[0].truths) < _FEWEST_ERRORS
        calibration = self.fallback if too_few else None
        if calibration and np.sum(~tests[0].from_front) >= FEWEST_OTHER_VIEWS:
            proven = (fusion.model_copy(update={"proven": True}) for fusion in calibration.fusions)
            calibration = Calibration(fusions=tuple(proven))
        real = Counter(c.example.label for c in kept if c.marked and not c.example.variant)
        simulated = self.pretraining.support if self.pretraining else {}
        return Fitted(
            self.head(recipe, *left_out),
            calibration or calibrate(tests, self.labels, self.streams),
            {s: Support(real=real[s], simulated=simulated.get(s, 0)) for s in self.labels},
            under("network", self._tuned(recipe, *left_out)),
        )

    def _can_test(self, source: str, left_out: Sequence[Part]) -> bool:
        """Whether the other sources have enough clips of any shot that this one shows."""
        others = Counter(c.example.label for c in self._outside([*left_out, source]) if c.spotted)
        own = (c for c in self._outside(left_out) if c.spotted and c.example.source == source)
        return any(others[clip.example.label] >= FEWEST_CLIPS for clip in own if clip.example.label)

    def _outside(self, parts: Sequence[Part]) -> list[ExampleStrokes]:
        # Two sources may hold the same ball, and then it lies in one group.
        groups = {c.example.group for c in self.clips if c.example.source in parts}
        clips = (clip for clip in self.clips if clip.example.group not in groups)
        return [clip for clip in clips if clip.example.fold not in parts]


def _without(parts: Sequence[Part]) -> str:
    return f"without {' and '.join(sorted(map(str, parts)))}" if parts else "with all"


def held_out(
    clips: Sequence[ExampleStrokes], labels: Sequence[str], models: Mapping[Part, ShotHead]
) -> HeldOutLogits:
    """Each part's clips as its model sees them. Our own labels have no say in calibration."""
    labelled = [c for c in clips if c.example.label in labels and not c.example.model_labelled]
    logits, truths, from_front = [], [], []
    for part, model in models.items():
        # A shot that only one source has would be called wrong without it, as it never is in use.
        others = Counter(c.example.label for c in clips if c.spotted and c.example.source != part)
        usable = [c for c in labelled if part in FOLDS or others[c.example.label] >= FEWEST_CLIPS]
        own = [
            (c.spotted, c.example.label)
            for c in usable
            if c.spotted and part in (c.example.fold, c.example.source)
        ]
        if own:
            logits.append(model.logits(model.viewed([stroke for stroke, _ in own])))
            truths += [labels.index(label) for _, label in own]
            from_front += [stroke.from_front for stroke, _ in own]
    joined = {name: np.concatenate([part[name] for part in logits]) for name in logits[0]}
    return HeldOutLogits(joined, np.array(truths), np.array(from_front))


def best_guesses(test: HeldOutLogits) -> list[int]:
    """The likeliest labels, with the streams counting alike."""
    return [*np.sum([*test.logits.values()], axis=0).argmax(axis=1)]
