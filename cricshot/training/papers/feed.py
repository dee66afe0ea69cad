"""Each clip as a paper's network takes it, with the frozen blocks' work done once and kept."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import Dataset
from tqdm import tqdm

from cricshot.dataset.examples import Example
from cricshot.errors import DataError, VideoError
from cricshot.files import content_id
from cricshot.hub import WEIGHTS
from cricshot.models.bundle import find_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.papers.bundle import PaperConfig
from cricshot.models.papers.network import UNKNOWN, Inputs, Truths
from cricshot.models.papers.sampling import Sample, Sampler
from cricshot.runtime.device import best_device
from cricshot.shots import SOUND, TECHNIQUE_FAULTS
from cricshot.training.cache import Arrays, Shelf, code_digest
from cricshot.training.senses import pose_recipe
from cricshot.video.reader import read_clip

_FAULTS = (SOUND, *TECHNIQUE_FAULTS)
_FRAMES_AT_ONCE = 8


class Feed:
    """Reads clips into the cache and serves them from it, so memory does not grow with them."""

    def __init__(self, config: PaperConfig) -> None:
        self._config, self._device = config, best_device()
        recipe = config.recipe
        parts = (
            config.preprocessing.model_dump_json(),
            f"{config.backbone} {config.backbone_revision} {recipe.thawed} {recipe.cropper}",
            content_id(find_bundle(DEFAULT_MODEL) / WEIGHTS) if recipe.cropper == "striker" else "",
            pose_recipe() if config.preprocessing.size is None else "",
            code_digest(
                "video/*", "vision/*", "models/papers/sampling", "models/papers/pretrained"
            ),
        )
        self._shelf = Shelf("inputs", " ".join(parts))
        self._keys: dict[Path, str] = {}

    def prepare(self, examples: Sequence[Example]) -> None:
        self._keys |= {e.path: content_id(e.path) for e in examples if e.path not in self._keys}
        new = [e.path for e in examples if not self._shelf.has(self._keys[e.path])]
        missed = 0
        for path in tqdm(new, f"{self._config.name}, reading", mininterval=10, disable=not new):
            sample = self._sample(path)
            self._shelf.put(self._keys[path], self._through_stem(sample))
            missed += sample.missed
        if missed:
            advice = " For another sport, try --set cropper=ssd." * (
                self._config.recipe.cropper != "ssd"
            )
            tqdm.write(f"Nobody was found in {missed} of {len(new)} clips.{advice}", sys.stderr)

    def arrays(self, example: Example) -> Arrays:
        """A prepared clip's inputs as they are cached, each (T, ...)."""
        return self._shelf.get(self._keys[example.path]) or {}

    def inputs(self, batch: Inputs) -> Inputs:
        """Scale a collated batch of `arrays` for the network, on the device that it is on."""
        return {name: self._config.preprocessing.tensor(v, v.device) for name, v in batch.items()}

    def truths(self, examples: Sequence[Example]) -> Truths:
        labels = [self._config.labels.index(example.label) for example in examples]
        faults = [_FAULTS.index(e.fault) if e.fault in _FAULTS else UNKNOWN for e in examples]
        return Truths(torch.tensor(labels), torch.tensor(faults))

    def _sample(self, path: Path) -> Sample:
        try:
            return self._sampler.sample(read_clip(path))
        except VideoError as error:
            raise DataError(f"{path}: {error}") from error

    @torch.no_grad()
    def _through_stem(self, sample: Sample) -> Arrays:
        if not len(self._stem):
            return sample.inputs()
        pixels = self._config.preprocessing.tensor(sample.pictures["frames"], self._device)
        features = torch.cat([self._stem(part) for part in pixels.split(_FRAMES_AT_ONCE)])
        return {"frames": features.half().cpu().numpy()[sample.order]}

    @cached_property
    def _sampler(self) -> Sampler:
        return self._config.sampler(self._device)

    @cached_property
    def _stem(self) -> nn.Sequential:
        return self._config.stem(self._device).to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class ClipDataset(Dataset[tuple[Arrays, Truths]]):
    """Clips that a `Feed` has prepared, each as its cached inputs and its targets."""

    feed: Feed
    examples: Sequence[Example]
    one_frame: bool = False
    """Whether each clip gives one frame at random, for a 2D network."""

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[Arrays, Truths]:
        example = self.examples[index]
        arrays, (labels, faults) = self.feed.arrays(example), self.feed.truths([example])
        if self.one_frame:
            frame = int(torch.randint(min(map(len, arrays.values())), ()))
            arrays = {name: values[frame : frame + 1] for name, values in arrays.items()}
        return arrays, Truths(labels[0], faults[0])
