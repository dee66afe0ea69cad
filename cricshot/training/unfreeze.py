"""Tune the backbone's last blocks on the store's clips, in mixed precision on a GPU.

Remembered clips have no pixels to pass through the tuned backbone. So its features are held near
the pretrained ones, and the drift that remains is fitted on the store's clips and applied to them.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from cricshot.arrays import Image
from cricshot.models.config import Config, StreamName
from cricshot.models.encoder_graph import PATCH
from cricshot.models.encoder_network import load_torch_network
from cricshot.models.memory import Memory
from cricshot.models.shot_model import COMPONENTS, ShotModel, pool_tokens
from cricshot.progress import Progress
from cricshot.runtime.device import gpu_has_bf16
from cricshot.training.fit_shots import trimmed
from cricshot.training.loop import fit
from cricshot.training.rehearse import HeldOut, fit_memory, split, targets
from cricshot.training.run import Precision, Run
from cricshot.video.reader import read_clip
from cricshot.vision.pixels import crop_frame, to_batch
from cricshot.vision.stroke import Window

BLOCKS = 2
EPOCHS, MOST_STEPS, BATCH = 12, 1500, 8
_LEARNING_RATE, _ANCHOR, _RIDGE = 2e-5, 10.0, 0.1


class Unfreezer:
    def __init__(
        self,
        config: Config,
        memory: Memory,
        labels: Sequence[str],
        windows: Mapping[str, tuple[Path, Window]],
        device: torch.device,
    ) -> None:
        self._memory, self._labels, self._device = memory, labels, device
        self._pretrained = load_torch_network(config.backbone, device)
        size = config.preprocessing.crop_size
        self._crops = {
            row: _crops(*windows[clip.id], size)
            for row, clip in enumerate(memory.clips)
            if clip.id in windows
        }
        self.rows = list(self._crops)
        """Those of the memory's clips that have pixels."""
        on_gpu = device.type == "cuda"
        old_gpu = on_gpu and not gpu_has_bf16()
        mixed: Precision = "16-mixed" if old_gpu else "bf16-mixed"
        self._run = Run(device.type, precision=mixed if on_gpu else "32-true")

    def hold_out(self, frozen: HeldOut, progress: Progress) -> dict[StreamName, Tensor]:
        """As `frozen.logits`, with each fold answered through a backbone tuned without it."""
        logits = {name: values.clone() for name, values in frozen.logits.items()}
        for done, (fold, head) in enumerate(frozen.models.items()):
            progress("Tuning the backbone", done / len(frozen.models))
            taught, scored = split(self._memory, fold)
            if rows := [row for row in taught if row in self._crops]:
                memory = self._reread(self._tune(head, rows), head, rows)
                model = fit_memory(memory.pick(taught), self._labels, head.components)
                for name, values in model.logits(memory.pick(scored).batch).items():
                    logits[name][scored] = values
        return logits

    def fit(self, head: ShotModel) -> tuple[ShotModel, dict[str, Tensor]]:
        """A new head for the tuned backbone, and the weights that were tuned."""
        network = self._tune(head, self.rows)
        memory = self._reread(network, head, self.rows)
        tuned = {
            name: p.detach().cpu() for name, p in network.named_parameters() if p.requires_grad
        }
        return fit_memory(memory, self._labels, head.components), tuned

    def _tune(self, head: ShotModel, rows: Sequence[int]) -> Any:
        torch.manual_seed(0)
        network, head = deepcopy(self._pretrained), deepcopy(head).to(self._device)
        blocks = network.encoder.layer[-BLOCKS:].requires_grad_(True)
        stream = head.requires_grad_(False).appearance
        present, truths = self._memory.batch["appearance"][1], targets(self._memory, self._labels)
        steps = min(MOST_STEPS, -(-EPOCHS * len(rows) // BATCH))
        optimiser = torch.optim.AdamW(blocks.parameters(), _LEARNING_RATE, weight_decay=0)
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        draws = [torch.randperm(len(rows))[:BATCH].tolist() for _ in range(steps)]
        dataset = _Strokes([self._crops[row] for row in rows], present[rows], truths[rows])
        loader = DataLoader(dataset, batch_sampler=draws, collate_fn=_collate)

        def loss(batch: tuple[Tensor, ...]) -> Tensor:
            pixels, seen, wanted = batch
            tokens, anchors = _tokens(network, pixels), _tokens(self._pretrained, pixels)
            features = self._features(tokens, head, seen)
            logits = stream.logits(features, trimmed(seen.cpu()).to(seen.device))
            # On whole tokens, since the gate reads them too.
            drift = F.mse_loss(tokens, anchors) / anchors.var()
            return F.cross_entropy(logits, wanted) + _ANCHOR * drift

        fit(network, loader, loss, optimiser, scheduler=scheduler, run=self._run)
        return network.to(self._device)

    def _features(self, tokens: Tensor, head: ShotModel, present: Tensor) -> Tensor:
        """(rows, slots, size), as the appearance stream takes them."""
        frames = (pool_tokens(tokens) @ head.components.to(self._device)).flatten(-2)
        present = present.to(self._device)
        return frames.new_zeros(*present.shape, frames.shape[-1]).index_put((present,), frames)

    @torch.no_grad()
    def _reread(self, network: Any, head: ShotModel, fitted_on: Sequence[int]) -> Memory:
        """The memory as the tuned backbone would give it."""
        before, present = self._memory.batch["appearance"]
        seen = before.clone()
        for row in self.rows:
            tokens = _tokens(network, to_batch(self._crops[row], self._device))
            seen[row] = self._features(tokens, head, present[[row]])[0].cpu()
        pairs = (features[fitted_on][present[fitted_on]] for features in (before, seen))
        after = drifted(before, *pairs) * present[..., None]
        after[self.rows] = seen[self.rows]
        return Memory(self._memory.clips, self._memory.batch | {"appearance": (after, present)})


class _Strokes(Dataset[tuple[Tensor, ...]]):
    """Each stroke's (N, 3, size, size) crops, cut a little at random, its slot mask and target."""

    def __init__(self, crops: Sequence[Image], present: Tensor, targets: Tensor) -> None:
        self._crops, self._present, self._targets = crops, present, targets
        # Never a mirror, which would swap off and leg.
        self._jitter = v2.RandomResizedCrop(crops[0].shape[1], scale=(0.85, 1), ratio=(0.95, 1.05))

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        pixels = self._jitter(to_batch(self._crops[index], torch.device("cpu")))
        return pixels, self._present[index], self._targets[index]


def _collate(strokes: Sequence[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    """Strokes have different numbers of crops, so the crops are joined end to end."""
    pixels, present, wanted = zip(*strokes, strict=True)
    return torch.cat(pixels), torch.stack(present), torch.stack(wanted)


def drifted(features: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Move features as a ridge regression says that `before` moved to `after`, cell by cell."""
    cells, moves = before.reshape(-1, COMPONENTS), (after - before).reshape(-1, COMPONENTS)
    centred = cells - cells.mean(dim=0)
    spread = centred.T @ centred
    ridge = _RIDGE * spread.diagonal().mean() * torch.eye(COMPONENTS)
    slopes = torch.linalg.solve(spread + ridge, centred.T @ (moves - moves.mean(dim=0)))
    shifts = (features.reshape(-1, COMPONENTS) - cells.mean(dim=0)) @ slopes + moves.mean(dim=0)
    moved: Tensor = features + shifts.view(features.shape)
    return moved


def _tokens(network: Any, pixels: Tensor) -> Tensor:
    side = pixels.shape[-1] // PATCH
    tokens: Tensor = network(pixels).last_hidden_state[:, 1:]
    return tokens.float().reshape(len(pixels), side, side, -1)


def _crops(path: Path, window: Window, size: int) -> Image:
    clip = read_clip(path)
    pairs = zip(window.frames, window.squares, strict=True)
    crops = np.stack([crop_frame(clip[frame], square, size) for frame, square in pairs])
    return crops[:, :, ::-1] if window.mirrored else crops
