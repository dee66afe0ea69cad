"""Any bundle as something that answers a clip: ours by its stages, a paper's by the whole clip."""

import threading
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from cricshot.analysis import Analysis, Evidence
from cricshot.errors import ModelError
from cricshot.explain.saliency import explain
from cricshot.models.bundle import ModelSource, find_bundle, is_ours
from cricshot.models.papers.bundle import PaperBundle, load_paper_bundle
from cricshot.models.papers.network import Tap
from cricshot.models.papers.sampling import Sampler, Sampling
from cricshot.pipeline import Pipeline, load_pipeline
from cricshot.runtime.device import best_device
from cricshot.video.clip import Clip
from cricshot.vision.pose import JOINTS
from cricshot.wording import NOBODY


@dataclass(frozen=True)
class PaperPipeline:
    bundle: PaperBundle
    sampler: Sampler
    stem: nn.Sequential
    _turn: threading.Lock = field(default_factory=threading.Lock)
    """An explanation hooks the network, so clips take turns."""

    @classmethod
    def of(cls, bundle: PaperBundle) -> Self:
        device = best_device()
        bundle.network.to(device).eval().requires_grad_(False)
        return cls(bundle, bundle.config.sampler(device), bundle.config.stem(device))

    @property
    def name(self) -> str:
        return self.bundle.config.name

    @property
    def labels(self) -> tuple[str, ...]:
        return self.bundle.config.labels

    def _see(self, frames: Tensor) -> Tensor:
        """The stem. Its blocks take a few frames at a time: all at once would need 400 MB."""
        blocks = nn.Sequential(*takewhile(lambda layer: not isinstance(layer, Tap), self.stem))
        seen: Tensor = self.stem[len(blocks) :](torch.cat([*map(blocks, frames.split(4))]))
        return seen

    def analyse(self, clip: Clip, file: str) -> Analysis:
        config, network, sample = self.bundle.config, self.bundle.network, self.sampler.sample(clip)

        def answer() -> Tensor:
            inputs = sample.inputs().items()
            read = {n: self._see(config.preprocessing.tensor(v, best_device())) for n, v in inputs}
            logits: Tensor = network({name: values[None] for name, values in read.items()})
            return logits[0]

        with self._turn:
            size = (clip.width, clip.height)
            saliency = explain(nn.ModuleList([self.stem, network]), answer, sample, size)
        shares, maps, count = saliency.probabilities, saliency.heatmaps, len(sample.frames)
        unseen = np.full((count, len(JOINTS), 3), np.nan)
        evidence = Evidence(
            None,
            clip.player_times[sample.frames],
            sample.regions.get("moves", np.tile([0.0, 0, *size], (count, 1))),
            saliency.shares,
            {} if maps is None else dict(zip(self.labels, maps, strict=True)),
            unseen if sample.skeletons is None else sample.skeletons,
            saliency.attended,
        )
        probabilities = {self.labels[i]: float(shares[i]) for i in np.argsort(-shares)}
        return Analysis(
            file,
            "shot" if shares.max() >= config.sure_from and not sample.missed else "uncertain",
            self.name,
            shot=next(iter(probabilities)),
            probabilities=probabilities,
            notes=(*[NOBODY] * sample.missed, _reach(config.preprocessing)),
            evidence=evidence,
        )


def _reach(sampling: Sampling) -> str:
    part = f"the last {sampling.frames} frames" if sampling.pick == "last" else "the whole clip"
    return f"This model reads {part}, stroke or no stroke. Its probabilities are not calibrated."


Classifier = Pipeline | PaperPipeline


def load_classifier(model: ModelSource | None = None) -> Classifier:
    """Without a name, the live model."""
    folder = find_bundle(model)
    return load_pipeline(folder) if is_ours(folder) else PaperPipeline.of(load_paper_bundle(folder))


def stroke_finder(classifier: Classifier) -> Pipeline:
    """For the work that only our own models can do."""
    if not isinstance(classifier, Pipeline):
        raise ModelError(
            f"{classifier.name} reads a whole clip and finds no stroke, so it cannot scan or "
            "measure technique. Use a model that does, such as cricshot."
        )
    return classifier
