"""Adds the user's backbone to a training run: frozen, or tuned anew for each part left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from safetensors.numpy import load_file
from tqdm import tqdm

from cricshot.arrays import Arrays, prefixed, serialise
from cricshot.errors import DataError
from cricshot.features.appearance import Appearance
from cricshot.features.cache import FeatureCache
from cricshot.features.custom import Custom, Tuned
from cricshot.features.extractor import Frames, StrokeFeatures, window_key
from cricshot.files import atomic_file
from cricshot.models.config import Calibration, Inputs
from cricshot.models.head import ShotHead, StreamHead
from cricshot.models.recipe import Recipe
from cricshot.networks.pretrained import ImageNetwork, export, load_pretrained
from cricshot.training.fit_backbone import StoredCrops, fit_backbone, frame_logits
from cricshot.training.fit_shots import taught_clips
from cricshot.training.run import Run
from cricshot.training.strokes import ExampleStrokes, open_example
from cricshot.training.targets import Targets
from cricshot.vision.backbone import Backbone, CustomBackbone


@dataclass(frozen=True)
class ChosenBackbone:
    """The backbone that a recipe names, loaded and shown to export."""

    network: ImageNetwork
    exported: Arrays
    config: CustomBackbone
    tuned: bool

    @classmethod
    def of(cls, recipe: Recipe, classes: int) -> Self | None:
        """Tuning takes a further copy of our own backbone, unless another is named."""
        if not (recipe.backbone or recipe.tune_backbone):
            return None
        source = recipe.backbone or f"{Backbone().hub_id}@{Backbone().revision}"
        network, commit = load_pretrained(source)
        config = CustomBackbone(
            hub_id=source.partition("@")[0],
            revision=commit,
            crop_size=network.size,
            width=classes if recipe.tune_backbone else network.width,
        )
        return cls(network, export(network, network.size), config, recipe.tune_backbone)

    @property
    def stream(self) -> type[Custom]:
        return Tuned if self.tuned else Custom

    def added_to(self, inputs: Inputs) -> Inputs:
        streams = inputs.streams | {self.stream.name: self.stream.version}
        return inputs.model_copy(update={"streams": streams, "custom_backbone": self.config})

    def sharing(self, calibration: Calibration) -> Calibration:
        """A calibration without this stream, with half of appearance's weight given to it."""
        fusions = []
        for fusion in calibration.fusions:
            if half := fusion.weights.get(Appearance.name, 0) / 2:
                weights = fusion.weights | {Appearance.name: half, self.stream.name: half}
                fusion = fusion.model_copy(update={"weights": weights})
            fusions.append(fusion)
        return Calibration(fusions=tuple(fusions))


@dataclass(frozen=True)
class BackboneTuner:
    """Tunes a backbone for each set of training clips, and has it vote on the other clips alone."""

    backbone: ImageNetwork
    clips: Sequence[ExampleStrokes]
    labels: Sequence[str]
    _results: dict[tuple[str, Recipe], Arrays] = field(default_factory=dict, init=False)
    _keys: dict[int, str] = field(default_factory=dict, init=False)
    """Where each stroke's crops are in the cache, by the identity of its window."""

    def with_head(self, others: ShotHead) -> ShotHead:
        """Add the stream's head, which takes the mean of the frames' logits, as tuning did."""
        slots, classes = len(others.streams[Appearance.name].mean), len(self.labels)
        votes = np.tile(np.eye(classes, dtype=np.float32) * classes**0.5, (slots, 1, 1))
        zeros = StreamHead.zeros(slots, classes, classes)
        head = replace(zeros, scale=zeros.scale + 1, votes=votes)
        return replace(others, streams={**others.streams, Tuned.name: head})

    def tune(
        self, kept: Sequence[ExampleStrokes], recipe: Recipe, name: str, exports: bool, run: Run
    ) -> Arrays:
        """The ``votes`` on all but the `kept` clips, and the ``network`` if it `exports`."""
        if (name, recipe) not in self._results:
            part = run.part(f"backbone {len(self._results) + 1} {name}")
            file = part.folder and part.folder / "result.safetensors"
            if file and file.is_file():
                result: Arrays = load_file(file)
            else:
                result = self._tune(kept, recipe, exports, part)
                if file and run.leads:
                    with atomic_file(file) as unfinished:
                        unfinished.write_bytes(serialise(result))
                # There are dozens, and large. Another process might be about to read this one.
                if file and run.processes == 1:
                    file.with_name("done.ckpt").unlink()
            self._results[name, recipe] = result
        return self._results[name, recipe]

    def with_votes(self, clip: ExampleStrokes, votes: Arrays) -> ExampleStrokes:
        """A clip with the tuned stream's frames. Raises KeyError if that backbone was taught it."""

        def voted(stroke: StrokeFeatures) -> StrokeFeatures:
            present = stroke.frames[Appearance.name].present
            values = np.zeros((len(present), len(self.labels)), np.float32)
            values[stroke.window.slots] = votes[self._keys[id(stroke.window)]]
            return replace(stroke, frames={**stroke.frames, Tuned.name: Frames(values, present)})

        marked, spotted = (stroke and voted(stroke) for stroke in (clip.marked, clip.spotted))
        return ExampleStrokes(clip.example, marked, spotted)

    def __post_init__(self) -> None:
        """Cut every labelled stroke's crops once, so that no loader decodes a video."""
        size = self.backbone.size
        for labelled in tqdm([c for c in self.clips if c.example.label], "crops", mininterval=10):
            clip, _ = open_example(labelled.example)
            for window in (s.window for s in (labelled.marked, labelled.spotted) if s):
                key = self._keys[id(window)] = window_key(clip, window)
                if key not in (cache := self._cache):
                    cache[key] = {"crops": window.crops(clip, size)}

    @property
    def _cache(self) -> FeatureCache:
        return FeatureCache("crops", self.backbone.size)

    def _crops(self, strokes: Sequence[StrokeFeatures | None]) -> StoredCrops:
        return StoredCrops(self._cache, [self._keys[id(s.window)] for s in strokes if s])

    def _tune(
        self, kept: Sequence[ExampleStrokes], recipe: Recipe, exports: bool, run: Run
    ) -> Arrays:
        # Like appearance, the stream has no say in other views.
        taught = taught_clips(kept, self.labels, recipe)
        if not (taught := [c for c in taught if c.marked and c.marked.from_front]):
            raise DataError("Tuning a backbone needs more clips filmed from the bowler's end.")
        targets = Targets.of([clip.example for clip in taught], self.labels, recipe)
        crops = self._crops([clip.marked for clip in taught])
        network = fit_backbone(self.backbone, crops, targets, recipe, run.mixed(), run.workers)
        seen = {clip.example for clip in kept}
        others = (c for c in self.clips if c.example.label and c.example not in seen)
        unseen = self._crops(
            [s for c in others if not c.example.variant for s in (c.marked, c.spotted)]
        )
        unseen = replace(unseen, keys=sorted({*unseen.keys}))
        votes = dict(zip(unseen.keys, frame_logits(network, unseen, run), strict=True))
        exported = export(network, self.backbone.size) if exports and run.leads else {}
        return prefixed({"votes": votes, "network": exported})
