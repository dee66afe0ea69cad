"""Train the bat finder on the marked bats, and score it on held-out folds.

python -m cricshot.training.fit_bat DATA
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

from cricshot.arrays import Arrays, Floats, Image, Ints, serialise
from cricshot.dataset.examples import Example, load_corpus, read_marks
from cricshot.dataset.folds import FOLDS
from cricshot.features.cache import FeatureCache
from cricshot.runtime.gpu import to_arrays
from cricshot.training.loop import fit
from cricshot.video.reader import read_clip
from cricshot.vision import bat
from cricshot.vision.pixels import CropModel, crop

_EPOCHS, _BATCH, _RATE = 30, 32, 4e-3
_HELD_OUT = (0, 1)
_BLUR = 1.0 / bat.CELLS
"""How exact a mark is taken to be, as a share of the crop."""
_FARTHEST_SHIFT = 2
"""In patches."""


class BatNetwork(nn.Module):
    """`BatFinder`'s head in torch."""

    def __init__(self, width: int = 40) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Dropout(0.2), nn.Linear(bat.BACKBONE.width, width), nn.GELU())
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in bat.DILATIONS
        )
        self.out = nn.Sequential(nn.Conv2d(width, 4 * 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, tokens: Tensor) -> Tensor:
        """From (N, 18, 18, width) tokens to (N, 4, CELLS, CELLS) logits."""
        state = self.embed(tokens.float()).permute(0, 3, 1, 2)
        for layer in self.layers:
            state = state + F.gelu(layer(F.dropout(state, 0.1, self.training)))
        logits: Tensor = self.out(state)
        return logits


@dataclass(frozen=True)
class MarkedBats:
    """N frames within one of contact. The marks were read from contact sheets (model-labelled)."""

    tokens: Tensor
    """(2, N, rows, columns, width): as filmed, and mirrored."""
    places: Floats
    """(N, 3, 2) grip, toe and helmet, as shares of the crop; NaN where no bat could be made out."""
    folds: Ints


def cached_encoder() -> CropModel:
    """The bat finder's backbone, behind the feature cache."""
    encoder = bat.bat_encoder()
    return FeatureCache("bat-tokens", bat.BACKBONE, encoder.device).per_crop(encoder)


def marked_frames(data: Path) -> Iterator[tuple[Example, Image, Floats, Floats]]:
    """Each marked frame with its crop's square, and its grip, toe and helmet as shares of that."""
    examples = {example.id: example for example in load_corpus(data)}
    for row in (row for row in read_marks("bats") if row["clip"] in examples):
        example, square = examples[row["clip"]], np.array(row["square"].split(), float)
        marked = np.array(f"{row['bat'] or 'nan ' * 4} {row['head']}".split(), float).reshape(3, 2)
        places = (marked - square[:2]) / (square[2] - square[0])
        yield example, read_clip(example.path).rgb(int(row["frame"])), square, places


def load_marked(data: Path) -> MarkedBats:
    """Crop and encode each marked frame."""
    encoder = cached_encoder()
    tokens, places, folds = [], [], []
    for example, image, square, marks in marked_frames(data):
        pixels = crop(image, square, bat.CROP_SIZE)
        tokens.append(encoder(np.stack([pixels, pixels[:, ::-1]])))
        places.append(marks)
        folds.append(example.fold)
    return MarkedBats(torch.from_numpy(np.stack(tokens, axis=1)), np.stack(places), np.array(folds))


def fit_net(marked: MarkedBats, folds: tuple[int, ...]) -> Arrays:
    """Train on the frames of some folds, and return the weights."""
    torch.manual_seed(0)
    chosen = np.isin(marked.folds, folds)
    tokens, places = marked.tokens[:, torch.from_numpy(chosen)].flatten(0, 1), marked.places[chosen]
    marks = torch.from_numpy(np.concatenate([places, places * (-1, 1) + (1, 0)])).float()
    net = BatNetwork()
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.1)
    steps = _EPOCHS * len(marks) // _BATCH
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps)
    dataset = TensorDataset(tokens, marks)
    sampler = RandomSampler(dataset, replacement=True, num_samples=steps * _BATCH)

    def loss(batch: list[Tensor]) -> Tensor:
        shift = torch.randint(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1, (2,))
        logits = net(batch[0].roll(shift.tolist(), dims=(2, 1)))
        return _loss(logits, batch[1] + shift * 2 / bat.CELLS)

    fit(net, DataLoader(dataset, _BATCH, sampler=sampler), loss, optimiser, scheduler=scheduler)
    return to_arrays(net)


def _loss(logits: Tensor, places: Tensor) -> Tensor:
    """The blade's map is not used afterwards, but teaches far more of a bat than two points."""
    seen, places = places.isfinite().all(dim=-1), places.nan_to_num()
    middles = (torch.arange(bat.CELLS) + 0.5) / bat.CELLS
    cells = torch.cartesian_prod(middles, middles).flip(1)
    wanted = (-(torch.cdist(places, cells[None]) / _BLUR).square() / 2).softmax(dim=-1)
    wanted = torch.cat([wanted * seen[..., None], ~seen[..., None]], dim=-1)
    along = torch.lerp(places[:, :1], places[:, 1:2], torch.linspace(0, 1, 12)[:, None])
    blade = (-(torch.cdist(along, cells[None]).amin(dim=1) / _BLUR).square() / 2).exp()
    on_blade = F.binary_cross_entropy_with_logits(logits[:, 3].flatten(1), blade * seen[:, :1])
    # The last place stands for "not seen".
    chances = F.pad(logits[:, :3].flatten(2), (0, 1), value=0).log_softmax(dim=-1)
    return -(wanted * chances).sum(dim=-1).mean() + 30 * on_blade


def score(found: Floats, marked: Floats) -> str:
    """Say in words how (N, 3, 2) places compare with their marks."""
    lines = [np.diff(places, axis=1)[:, 0] @ (1, 1j) for places in (found, marked)]
    reported, seen = (np.isfinite(line) for line in lines)
    both = reported & seen
    errors = np.abs(np.angle(lines[0][both] / lines[1][both], deg=True))
    helmets = np.linalg.norm(found[:, 2] - marked[:, 2], axis=-1)
    return (
        f"{len(marked)} frames, {seen.sum()} with a marked bat. Found in {both.sum()} of those, "
        f"and in {(reported & ~seen).sum()} of the rest. Off the mark by {np.median(errors):.1f}° "
        f"at the median; within 15° in {(errors <= 15).sum()} of {both.sum()}. "
        f"The helmet is found in {np.isfinite(helmets).sum()}, and within a twentieth of the crop "
        f"in {(helmets <= 0.05).sum()}."
    )


def main(data: Path) -> None:
    marked = load_marked(data)
    unseen = np.isin(marked.folds, _HELD_OUT)
    weights = fit_net(marked, tuple(fold for fold in FOLDS if fold not in _HELD_OUT))
    found = bat.BatFinder(weights, cached_encoder()).locate(*marked.tokens.numpy()[:, unseen])
    print("On held-out folds:", score(found, marked.places[unseen]))
    weights = fit_net(marked, tuple(FOLDS))
    bat.WEIGHTS.write_bytes(serialise({name: a.astype(np.float16) for name, a in weights.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
