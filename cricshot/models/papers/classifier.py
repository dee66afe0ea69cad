"""A paper's model in use: it answers a whole clip, and shows where and when it looked."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.analysis import Analysis, Evidence
from cricshot.arrays import Floats
from cricshot.explain.gradcam import heatmaps
from cricshot.models.bundle import read_as, reading_weights
from cricshot.models.papers import networks
from cricshot.models.papers.config import PaperConfig
from cricshot.models.papers.networks import Attention, Inputs, Network, Tap
from cricshot.models.papers.sampling import Sample, Sampler, to_input
from cricshot.runtime.device import best_device
from cricshot.runtime.gpu import to_device, to_tensors
from cricshot.video.clip import Clip
from cricshot.vision.pose import JOINTS
from cricshot.wording import NOBODY

_GRID = 48
"""Cells along the longer side of a heat map of the whole frame."""
_FRAMES_AT_ONCE = 4
"""Through the frozen blocks. All of a clip's at once would need 400 MB."""


def load_network(folder: Path) -> tuple[PaperConfig, Network]:
    """Read a bundle's config and its trained network."""
    config = read_as(PaperConfig, folder)
    network = networks.build_network(config)
    with reading_weights(folder) as weights:
        network.load_state_dict(to_tensors(weights))
    return config, network


def count_parameters(config: PaperConfig) -> int:
    """How many weights training would learn. No memory is taken for them."""
    with torch.device("meta"):
        network = networks.build_network(config)
    return sum(values.numel() for values in network.parameters() if values.requires_grad)


def analysis_of(config: PaperConfig, logits: Tensor, file: str, missed: bool = False) -> Analysis:
    """The answer that one clip's logits give. `missed` says that nobody was found in it."""
    shares, sampling = logits.double().softmax(dim=0).tolist(), config.preprocessing
    ranked = dict(sorted(zip(config.labels, shares, strict=True), key=lambda pair: -pair[1]))
    part = f"the last {sampling.frames} frames" if sampling.pick == "last" else "the whole clip"
    reach = f"This model reads {part}, stroke or no stroke. Its probabilities are not calibrated."
    return Analysis(
        file,
        "shot" if max(shares) >= config.sure_from and not missed else "uncertain",
        config.name,
        shot=next(iter(ranked)),
        probabilities=ranked,
        notes=(*[NOBODY] * missed, reach),
    )


@dataclass(frozen=True)
class PaperClassifier:
    """A paper's trained network, with what it needs to read a clip."""

    config: PaperConfig
    network: Network
    sampler: Sampler
    stem: nn.Sequential
    _turn: threading.Lock = field(default_factory=threading.Lock)
    """An explanation hooks the network, so clips take turns."""

    @classmethod
    def of(cls, config: PaperConfig, network: Network) -> Self:
        to_device(network, best_device())
        return cls(config, network, Sampler.of(config), networks.frozen_blocks(config))

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def labels(self) -> tuple[str, ...]:
        return self.config.labels

    def analyse(self, clip: Clip, file: str) -> Analysis:
        sample, features = self.sampler.sample(clip), {}
        with self._turn, torch.no_grad():
            for name, values in sample.inputs().items():
                frames = to_input(values, self.config.preprocessing, best_device())
                features[name] = torch.cat([*map(self._blocks, frames.split(_FRAMES_AT_ONCE))])
            analysis = analysis_of(self.config, self._logits(features), file, sample.missed)
        times, size = clip.player_times[sample.frames], (clip.width, clip.height)
        return replace(analysis, explain=partial(self._evidence, features, sample, times, size))

    @property
    def _blocks(self) -> nn.Sequential:
        """The stem as far as any tap, through which an explanation need not pass again."""
        return nn.Sequential(*takewhile(lambda layer: not isinstance(layer, Tap), self.stem))

    def _logits(self, features: Inputs) -> Tensor:
        rest = self.stem[len(self._blocks) :]
        logits: Tensor = self.network({name: rest(v)[None] for name, v in features.items()})
        return logits[0]

    def _evidence(
        self, features: Inputs, sample: Sample, times: Floats, size: tuple[int, int]
    ) -> Evidence:
        """Grad-CAM at the network's taps, and each frame's share of the answer.

        As for our own model, gradient and activation are multiplied place by place. Where the maps
        are next averaged over the picture, as in EfficientNet, that is plain Grad-CAM.
        """
        # cuDNN's recurrent layers have no backward pass outside training.
        with (
            self._turn,
            torch.enable_grad(),
            torch.backends.cudnn.flags(enabled=False),
            _tapped(nn.ModuleList([self.stem, self.network])) as (taps, attention),
        ):
            logits = self._logits(features)
            gradients = [
                torch.autograd.grad(margin, [*taps.values()], retain_graph=True)
                for margin in logits - logits.mean()
            ]
        steps, count = len(sample.order), len(sample.frames)
        parts = {
            source: torch.stack([_by_step(g[i] * values.detach(), steps) for g in gradients]).cpu()
            for i, (source, values) in enumerate(taps.items())
        }
        # A frame that stands at several steps has the sum of their parts.
        merge = F.one_hot(torch.from_numpy(sample.order)).float()
        moved = torch.stack([p[int(logits.argmax())].abs().sum(dim=(1, 2)) for p in parts.values()])
        shares = (attention[0].flatten().cpu() if attention else moved.sum(dim=0)) @ merge
        shares = shares.clamp(min=1e-12)
        maps = [
            _over_frame(torch.einsum("ktyx,tn->nkyx", p, merge), sample.regions[name], size)
            for name, p in parts.items()
            if name in sample.pictures
        ]
        unseen = np.full((count, len(JOINTS), 3), np.nan)
        return Evidence(
            None,
            times,
            sample.regions.get("moves", np.tile([0.0, 0, *size], (count, 1))),
            (shares / shares.sum()).numpy(),
            dict(zip(self.labels, heatmaps(maps), strict=True)) if maps else {},
            unseen if sample.skeletons is None else sample.skeletons,
            attended=bool(attention),
        )


@contextmanager
def _tapped(model: nn.Module) -> Iterator[tuple[dict[str, Tensor], list[Tensor]]]:
    """Each tap's features, by its input, and any attention. Gradients start at the taps."""
    taps: dict[str, Tensor] = {}
    attention: list[Tensor] = []

    def read_tap(tap: Any, _: object, values: Tensor) -> Tensor:
        taps[tap.source] = values.detach().requires_grad_()
        return taps[tap.source]

    def read_attention(_: nn.Module, __: object, weights: Tensor) -> None:
        attention.append(weights.detach())

    with ExitStack() as hooks:
        for part in model.modules():
            if isinstance(part, Tap):
                hooks.enter_context(part.register_forward_hook(read_tap))
            elif isinstance(part, Attention):
                hooks.enter_context(part.weigh.register_forward_hook(read_attention))
        yield taps, attention


def _by_step(products: Tensor, steps: int) -> Tensor:
    """(steps, rows, columns), from a 2D CNN's maps, a 3D CNN's, or (1, steps, features)."""
    if products.ndim == 5:
        return products[0].sum(dim=0).repeat_interleave(steps // products.shape[2], dim=0)
    return products.sum(dim=1) if products.ndim == 4 else products[0].sum(dim=1)[:, None, None]


def _over_frame(maps: Tensor, regions: Floats, size: tuple[int, int]) -> Floats:
    """Lay (N, classes, rows, columns) of N regions on the whole frame, as (classes, N, ...)."""
    cells = np.maximum(np.round(np.array(size) * _GRID / max(size)), 1)
    centres = np.stack(np.meshgrid(*(np.arange(0.5, n) for n in cells)), axis=-1) * size / cells
    near, far = regions[:, None, None, :2], regions[:, None, None, 2:]
    # Where each cell of the whole frame lies in each region, from -1 to 1.
    places = torch.tensor(2 * (centres - near) / np.maximum(far - near, 1e-3) - 1).float()
    whole = F.grid_sample(maps, places, padding_mode="border", align_corners=False)
    return (whole.transpose(0, 1) * (places.abs() <= 1).all(dim=-1)).numpy()
