"""Tune the backbone's last blocks on the store's clips, in mixed precision on a GPU.

MemoryClip clips have no pixels to pass through the tuned backbone. So its features are held near
the pretrained ones, and the drift that remains is fitted on the store's clips and applied to them.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from sklearn.linear_model import Ridge
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from cricshot.arrays import Arrays, Floats, Image
from cricshot.features.appearance import COMPONENTS, Appearance, cell_weights
from cricshot.features.extractor import Frames
from cricshot.finetuning.replay import HeldOut, fit_memory, fold_rows, label_indices
from cricshot.models.bundle import Bundle
from cricshot.models.head import Logits, ShotHead, pick
from cricshot.models.memory import Memory
from cricshot.networks.backbone import load_network
from cricshot.progress import Progress
from cricshot.runtime.device import CPU
from cricshot.runtime.gpu import gpu_has_bf16, to_arrays, to_batch
from cricshot.training.fit_shots import StreamNetwork, drop_frames
from cricshot.training.loop import fit
from cricshot.training.run import Precision, Run
from cricshot.video.reader import read_clip
from cricshot.vision.backbone import PATCH
from cricshot.vision.stroke import Window

BLOCKS = 2
EPOCHS, MOST_STEPS, BATCH = 12, 1500, 8
_LEARNING_RATE, _ANCHOR, _RIDGE = 2e-5, 10.0, 0.1


class BackboneTuner:
    """Tunes the backbone on those of a memory's clips that have a file and a window."""

    def __init__(
        self,
        parent: Bundle,
        memory: Memory,
        labels: Sequence[str],
        windows: Mapping[str, tuple[Path, Window]],
        device: str,
    ) -> None:
        self._parent, self._memory, self._labels, self._device = parent, memory, labels, device
        backbone, size = parent.config.backbone, parent.config.preprocessing.crop_size
        self._pretrained = load_network(backbone.folder(), backbone.layers, device)
        self._crops = {
            row: window.crops(read_clip(path), size)
            for row, clip in enumerate(memory.clips)
            if clip.id in windows
            for path, window in [windows[clip.id]]
        }
        self.rows = list(self._crops)
        """Those of the memory's clips that have pixels."""
        self._cells, self._components = (
            torch.tensor(array, device=device)
            for array in (cell_weights(size // PATCH), parent.head.components)
        )
        self._present = torch.from_numpy(memory.batch[Appearance.name].present)
        mixed: Precision = "bf16-mixed" if device == CPU or gpu_has_bf16() else "16-mixed"
        self._run = Run() if device == CPU else Run("cuda", precision=mixed)

    def hold_out(self, frozen: HeldOut, progress: Progress) -> Logits:
        """As `frozen.logits`, with each fold answered through a backbone tuned without it."""
        logits = {name: values.copy() for name, values in frozen.logits.items()}
        for done, (fold, head) in enumerate(frozen.heads.items()):
            progress("Tuning the backbone", done / len(frozen.heads))
            training, scored = fold_rows(self._memory, fold)
            if rows := [row for row in training if row in self._crops]:
                memory = self._reread(self._tune(head, rows), rows)
                refitted = fit_memory(memory.pick(training), self._labels, self._parent)
                for name, values in refitted.logits(pick(memory.batch, scored)).items():
                    logits[name][scored] = values
        return logits

    def fit(self, head: ShotHead) -> tuple[ShotHead, Arrays]:
        """A new head for the tuned backbone, and the weights that were tuned."""
        network = self._tune(head, self.rows)
        memory, weights = self._reread(network, self.rows), to_arrays(network)
        tuned = {name: weights[name] for name, p in network.named_parameters() if p.requires_grad}
        return fit_memory(memory, self._labels, self._parent), tuned

    def _tune(self, head: ShotHead, rows: Sequence[int]) -> Any:
        torch.manual_seed(0)
        network = deepcopy(self._pretrained)
        blocks = network.encoder.layer[-BLOCKS:].requires_grad_(True)
        stream = StreamNetwork(head.streams[Appearance.name]).to(self._device).requires_grad_(False)
        truths = torch.from_numpy(label_indices(self._memory, self._labels))
        steps = min(MOST_STEPS, -(-EPOCHS * len(rows) // BATCH))
        optimiser = torch.optim.AdamW(blocks.parameters(), _LEARNING_RATE, weight_decay=0)
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        draws = [torch.randperm(len(rows))[:BATCH].tolist() for _ in range(steps)]
        dataset = _Strokes([self._crops[row] for row in rows], self._present[rows], truths[rows])
        loader = DataLoader(dataset, batch_sampler=draws, collate_fn=_collate)

        def loss(batch: tuple[Tensor, ...]) -> Tensor:
            pixels, seen, wanted = batch
            tokens, anchors = _tokens(network, pixels), _tokens(self._pretrained, pixels)
            standard = stream.standardise(self._features(tokens, seen))
            logits = stream(standard, drop_frames(seen.cpu()).to(seen.device))
            # On whole tokens, since the gate reads them too.
            drift = F.mse_loss(tokens, anchors) / anchors.var()
            return F.cross_entropy(logits, wanted) + _ANCHOR * drift

        fit(network, loader, loss, optimiser, scheduler=scheduler, run=self._run)
        return network.to(self._device)

    def _features(self, tokens: Tensor, present: Tensor) -> Tensor:
        """The strokes' features as the appearance head takes them, (B, slots, size)."""
        frames = (self._cells @ tokens @ self._components).flatten(-2)
        present = present.to(self._device)
        return frames.new_zeros(*present.shape, frames.shape[-1]).index_put((present,), frames)

    @torch.no_grad()
    def _reread(self, network: Any, fitted_on: Sequence[int]) -> Memory:
        """The memory as the tuned backbone would give it."""
        before, present = self._memory.batch[Appearance.name]
        seen = before.copy()
        for row in self.rows:
            tokens = _tokens(network, to_batch(self._crops[row], self._device))
            seen[row] = self._features(tokens, self._present[[row]])[0].cpu().numpy()
        pairs = (values[fitted_on][present[fitted_on]] for values in (before, seen))
        after = drifted(before, *pairs) * present[..., None]
        after[self.rows] = seen[self.rows]
        return Memory(
            self._memory.clips, self._memory.batch | {Appearance.name: Frames(after, present)}
        )


class _Strokes(Dataset[tuple[Tensor, ...]]):
    """Each stroke's (N, 3, size, size) crops, cut a little at random, its slot mask and target."""

    def __init__(self, crops: Sequence[Image], present: Tensor, targets: Tensor) -> None:
        self._crops, self._present, self._targets = crops, present, targets
        # Never a mirror, which would swap off and leg.
        self._jitter = v2.RandomResizedCrop(crops[0].shape[1], scale=(0.85, 1), ratio=(0.95, 1.05))

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        pixels = self._jitter(to_batch(self._crops[index], CPU))
        return pixels, self._present[index], self._targets[index]


def _collate(strokes: Sequence[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    """Strokes have different numbers of crops, so the crops are joined end to end."""
    pixels, present, wanted = zip(*strokes, strict=True)
    return torch.cat(pixels), torch.stack(present), torch.stack(wanted)


def drifted(features: Floats, before: Floats, after: Floats) -> Floats:
    """Move features as a ridge regression says that `before` moved to `after`, cell by cell."""
    cells, moves = before.reshape(-1, COMPONENTS), (after - before).reshape(-1, COMPONENTS)
    ridge = Ridge(_RIDGE * len(cells) * cells.var(axis=0).mean()).fit(cells, moves)
    shifts: Floats = ridge.predict(features.reshape(-1, COMPONENTS))
    return features + shifts.reshape(features.shape)


def _tokens(network: Any, pixels: Tensor) -> Tensor:
    """Patch tokens, (N, patches, width)."""
    tokens: Tensor = network(pixels).last_hidden_state[:, 1:]
    return tokens.float()
