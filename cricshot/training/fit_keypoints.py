"""Train the keypoint finder, and score it.

    python -m cricshot.training.fit_keypoints DATA

A teacher learns from the simulator's pictures and the marked bats. The finder learns from those,
and from the real frames that the teacher and MediaPipe have labelled.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.arrays import Arrays, Floats, serialise
from cricshot.features.appearance import Appearance
from cricshot.features.cache import FeatureCache
from cricshot.features.stream import StreamSetup
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.runtime.gpu import to_arrays
from cricshot.training.keypoint_crops import (
    Marked,
    drawn_crops,
    marked_crops,
    pseudo_labelled_crops,
)
from cricshot.training.loop import fit, sampled_loader
from cricshot.training.run import ALONE, Run
from cricshot.vision import keypoints
from cricshot.vision.keypoints import CELLS, GRIP, HEAD, KEYPOINTS, TOE, KeypointFinder

WINDOWS, TEACHER_STEPS, STEPS = 2800, 5000, 9000
_BATCH, _COMPONENTS, _WIDTH = 48, 128, 72
_MARKED_SHARE, _PSEUDO_SHARE = 0.14, 0.28
_BLUR = 0.8 / CELLS
_BAT_WEIGHT = 3


class KeypointNetwork(nn.Module):
    """`KeypointFinder` in torch, on the tokens' principal components."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(_COMPONENTS, _WIDTH)
        self.places = nn.Parameter(torch.zeros(CELLS // 2, CELLS // 2, _WIDTH))
        self.layers = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=gap, dilation=gap) for gap in keypoints.DILATIONS
        )
        self.out = nn.Sequential(nn.Conv2d(_WIDTH, 4 * len(KEYPOINTS), 1), nn.PixelShuffle(2))

    def forward(self, tokens: Tensor) -> Tensor:
        """From (N, rows, columns, components) to (N, keypoints, CELLS²) logits."""
        state = F.gelu(self.embed(tokens) + self.places).permute(0, 3, 1, 2)
        for layer in self.layers:
            state = state + F.gelu(layer(state))
        logits: Tensor = self.out(state).flatten(2).float()
        return logits


def fit_keypoints(
    drawn: Marked, real: Sequence[tuple[Marked, float]], steps: int, run: Run = ALONE
) -> Arrays:
    """Train the head, and return its weights for whole tokens.

    Each set of `real` crops comes with its share of a batch.
    """
    torch.manual_seed(0)
    parts = [(drawn, 1 - sum(share for _, share in real)), *real]
    mean, components = _components(*(m.tokens[:: -(-len(m.tokens) // 700)] for m, _ in parts))
    tokens = torch.cat([piece for m, _ in parts for piece in _reduced(m, mean, components)])
    places = torch.from_numpy(np.concatenate([m.places for m, _ in parts]))
    is_real = torch.arange(len(tokens)) >= len(drawn.tokens)
    means = tokens.mean(dim=(1, 2)).float()
    grounds = means[is_real] - means[~is_real].mean(dim=0)
    shares = torch.cat([torch.full([len(m.tokens)], share / len(m.tokens)) for m, share in parts])
    loader = sampled_loader(tokens, places, is_real, weights=shares, size=_BATCH, steps=steps)
    net = KeypointNetwork()
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.1, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, steps, pct_start=0.1, cycle_momentum=False
    )

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        seen, marks, real_rows = batch
        # A drawn crop is moved part of the way to a real one's ground and kit.
        share = torch.rand(len(seen), 1) * ~real_rows.cpu()[:, None]
        moves = (share * grounds[torch.randint(len(grounds), (len(seen),))]).to(seen.device)
        kept = F.dropout(torch.ones_like(moves), 0.1)
        shift = torch.randint(-1, 2, (2,))
        seen = ((seen + moves[:, None, None]) * kept[:, None, None]).roll(shift.tolist(), (2, 1))
        return _loss(net(seen), marks + shift.to(marks.device) * 2 / CELLS)

    fit(net, loader, loss, optimiser, scheduler=scheduler, run=run)
    weights = to_arrays(net)
    whole = weights["embed.weight"] @ components.T
    return {**weights, "embed.weight": whole, "embed.bias": weights["embed.bias"] - whole @ mean}


def _components(*parts: Floats) -> tuple[Floats, Floats]:
    """The tokens' mean, and their half-whitened principal components, which save memory."""
    rows = np.concatenate(parts).reshape(-1, keypoints.BACKBONE.width)[::3].astype(np.float32)
    variances, directions = np.linalg.eigh(np.cov(rows.T))
    variances, directions = variances[-_COMPONENTS:], directions[:, -_COMPONENTS:]
    components = directions * variances**-0.25 / np.sqrt(variances).mean() ** 0.5
    return rows.mean(axis=0), components.astype(np.float32)


def _reduced(marked: Marked, mean: Floats, components: Floats) -> Iterator[Tensor]:
    for part in np.array_split(marked.tokens, 1 + len(marked.tokens) // 500):
        yield torch.from_numpy((part - mean) @ components).half()


def _loss(logits: Tensor, places: Tensor) -> Tensor:
    """The cross-entropy with a bump at each marked place."""
    weights = places.isfinite().all(dim=-1).float()
    weights[:, GRIP:] *= _BAT_WEIGHT
    middles = (torch.arange(CELLS, device=places.device) + 0.5) / CELLS
    bumps = (-((middles - places.nan_to_num()[..., None]) / _BLUR).square() / 2).softmax(dim=-1)
    wanted = (bumps[:, :, 1, :, None] * bumps[:, :, 0, None]).flatten(2)
    return -((wanted * logits.log_softmax(dim=-1)).sum(dim=-1) * weights).sum() / weights.sum()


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


def write_and_score(weights: Arrays, unseen: Marked) -> str:
    """Write the weights into the package, and say how they do on real crops."""
    halved = {name: value.astype(np.float16) for name, value in weights.items()}
    keypoints.WEIGHTS.write_bytes(serialise(halved))
    found, marked = KeypointFinder(halved)(unseen.tokens), unseen.places
    return score(*(places[:, [GRIP, TOE, HEAD], :2] for places in (found, marked)))


def main(data: Path) -> None:
    stream = Appearance(StreamSetup(keypoints.CROP_SIZE, keypoints.BACKBONE))
    encoder = FeatureCache("tokens", stream.depends_on).per_crop(stream.encoder)
    drawn, run = drawn_crops(WINDOWS, stream), Run(precision="bf16-mixed")
    marked, unseen = marked_crops(data, encoder)
    real = [(marked, _MARKED_SHARE)]
    teacher = KeypointFinder(fit_keypoints(drawn, real, TEACHER_STEPS, run))
    labelled = pseudo_labelled_crops(
        data, load_bundle(find_bundle(DEFAULT_MODEL)), teacher, encoder
    )
    weights = fit_keypoints(drawn, [*real, (labelled, _PSEUDO_SHARE)], STEPS, run)
    print("On a held-out fold:", write_and_score(weights, unseen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
