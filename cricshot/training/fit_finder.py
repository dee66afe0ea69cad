"""Train the striker finder on the teacher's boxes and the simulator's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision.ops import generalized_box_iou_loss
from tqdm import tqdm

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import DELIVERIES, Example, read_marks
from cricshot.networks.finder import FinderNetwork, cell_boxes
from cricshot.runtime.gpu import to_batch
from cricshot.training.hardship import Conditions
from cricshot.training.loop import augmentation_rng, epochs_for, fit
from cricshot.training.run import ALONE, Run
from cricshot.training.simulated import SimulatedClip
from cricshot.video.source import read_pictures
from cricshot.vision.finder import ANYONE, INPUT_AREA, STRIDE, STRIKER
from cricshot.vision.framing import Framing
from cricshot.vision.pixels import resize

PATCH = 192
BATCH = 16
STEPS = 4000
HELD_OUT_FOLD = 1
"""The finder never sees this fold, so that it can be checked on clips that are new to it."""
_TALLEST = 480
_TURNED_SHARE = 0.07
"""Of patches. A turned one has no striker, so that the finder tells which way is up."""
_WEIGHTS = {DELIVERIES: 0.7, "sensei": 0.7, "battingedge": 1.0}


@dataclass(frozen=True)
class BoxedFrame:
    """A frame and its boxes in pixels. `striker` has one row, or none where nobody is batting."""

    image: Image
    striker: Floats
    others: Floats
    weight: float = 1.0


def boxed_frames(examples: Sequence[Example]) -> Iterator[tuple[Example, BoxedFrame]]:
    """Read from the clips each frame that the teacher boxed."""
    rows: dict[str, dict[int, dict[str, str]]] = {}
    for row in read_marks("boxes"):
        rows.setdefault(row["clip"], {})[int(row["frame"])] = row
    for example in tqdm([e for e in examples if e.id in rows], "boxed frames", mininterval=10):
        wanted = rows[example.id]
        for number, (_, picture) in enumerate(islice(read_pictures(example.path), max(wanted) + 1)):
            if number in wanted:
                width, height = picture.size
                zoom = min(1, _TALLEST / height)
                image = resize(picture.rgb(), round(width * zoom), round(height * zoom))
                striker, others = (
                    zoom * np.array(text.replace(";", " ").split(), float).reshape(-1, 4)
                    for text in (wanted[number]["striker"], wanted[number]["others"])
                )
                # Deliveries are many and alike; the untrimmed clips are few and hold most variety.
                weight = _WEIGHTS.get(example.source, 2.2) if len(striker) else 0.7
                yield example, BoxedFrame(image, striker, others, weight)


def simulated_frames(takes: int) -> Iterator[BoxedFrame]:
    """Draw three frames of each take. Other sports are left to the gate."""
    for seed in tqdm(range(takes), "simulated frames", mininterval=10):
        simulated = SimulatedClip.of(seed)
        if simulated.is_batter or simulated.motion.implement == "none":
            moments = np.sort(np.random.default_rng(seed).choice(simulated.moments, 3, False))
            take, images = simulated.pictures(moments)
            for image, box in zip(images, take.track.boxes[:, None], strict=True):
                boxes = (box, box[:0]) if simulated.is_batter else (box[:0], box)
                yield BoxedFrame(image, *boxes, weight=0.6)


def fit_finder(
    pictures: Sequence[BoxedFrame], run: Run = ALONE, steps: int = STEPS, seed: int = 0
) -> FinderNetwork:
    """Train a finder from the pretrained stem, on random patches of the pictures."""
    torch.manual_seed(seed)
    finder = FinderNetwork(pretrained=True)
    # The first layers cost half of a step's time on a CPU and have little to learn.
    finder.train().stem.eval().requires_grad_(False)
    # Lightning cannot clip a fused optimiser's gradients in mixed precision.
    fused = run.precision == "32-true"
    learnt = [values for values in finder.parameters() if values.requires_grad]
    optimiser = torch.optim.AdamW(learnt, weight_decay=0.03, fused=fused)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2e-3, total_steps=steps, pct_start=0.08, cycle_momentum=False
    )
    epochs = epochs_for(steps)
    sampler = WeightedRandomSampler([p.weight for p in pictures], steps // epochs * BATCH)
    loader = DataLoader(
        cast(Dataset[BoxedFrame], pictures), BATCH, sampler=sampler, collate_fn=_patches
    )

    def loss(batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        pixels, heats, boxes = batch
        return _loss(finder(pixels).float(), heats, boxes)

    fit(finder, loader, loss, optimiser, epochs, scheduler, max_grad_norm=5, run=run)
    return finder.eval()


def _patches(pictures: Sequence[BoxedFrame]) -> tuple[Tensor, Tensor, Tensor]:
    """A batch of new random patches, with targets for the striker and for anyone.

    These are the pixels, the heat (2, B, h, w) and the boxes (2, B, 4, h, w).
    """
    patches = [augment(picture, augmentation_rng()) for picture in pictures]
    people = [p.striker for p in patches] + [np.vstack([p.striker, p.others]) for p in patches]
    heats, boxes = (
        torch.from_numpy(np.stack(part)).unflatten(0, (2, -1))
        for part in zip(*map(_targets, people), strict=True)
    )
    return to_batch([patch.image for patch in patches], torch.device("cpu")), heats, boxes


def augment(picture: BoxedFrame, rng: np.random.Generator) -> BoxedFrame:
    """A patch at a random place, zoom, tilt, hand, colour and light, so that none is a cue."""
    height, width = picture.image.shape[:2]
    zoom = math.sqrt(INPUT_AREA / (width * height)) * math.exp(rng.uniform(-0.45, 0.45))
    centre = rng.uniform(0.3, 0.7, 2) * (width, height)
    if len(picture.striker):
        box = picture.striker[0]
        if rng.random() < 0.35:
            # Phone clips show the batter at any size.
            zoom = math.exp(rng.uniform(math.log(18), math.log(220))) / (box[3] - box[1])
        reach = np.maximum(PATCH / zoom - (box[2:] - box[:2]), 0) * 0.45
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-1, 1, 2) * reach
        if len(picture.others) and rng.random() < 0.25:
            centre = rng.uniform(0.15, 0.85, 2) * (width, height)
    stretch = math.exp(rng.uniform(-0.2, 0.2)) * rng.choice([-1, 1])
    tilt = rng.normal(0, rng.choice([0.05, 0.05, 0.2]))
    linear = zoom * np.array([[stretch, -tilt], [tilt, 1]])
    warp = np.column_stack([linear, PATCH / 2 - linear @ centre])

    source = cv2.GaussianBlur(picture.image, (0, 0), rng.uniform(0.25, 0.6) / min(zoom, 1))
    border = int(rng.choice([cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT]))
    patch = cv2.warpAffine(source, warp, (PATCH, PATCH), borderMode=border)

    def moved(boxes: Floats) -> Floats:
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ linear.T + warp[:, 2]
        half = (boxes[:, 2:] - boxes[:, :2]) / 2 * np.abs(np.diag(linear))
        inside = ((centres > 0) & (centres < PATCH)).all(axis=1)
        kept: Floats = np.hstack([centres - half, centres + half])[inside]
        return kept

    image = Conditions.random((PATCH, PATCH), rng, 0.5).spoil(_recolour(np.asarray(patch), rng))
    framing = Framing.exposing([image])
    if rng.random() < _TURNED_SHARE:
        turned = framing._replace(turns=int(rng.integers(1, 4)))
        return BoxedFrame(turned.image(image), np.zeros((0, 4)), np.zeros((0, 4)))
    return BoxedFrame(framing.image(image), moved(picture.striker), moved(picture.others))


def _recolour(image: Image, rng: np.random.Generator) -> Image:
    channels = np.eye(3)[rng.permutation(3)] if rng.random() < 0.3 else np.eye(3)
    saturation = rng.uniform(0.5, 1.4) if rng.random() < 0.92 else 0
    gain = rng.uniform(0.6, 1.3) * rng.uniform(0.9, 1.1, (3, 1))
    mix = gain * (saturation * channels + (1 - saturation) / 3)
    return np.asarray(cv2.transform(image, np.column_stack([mix, [rng.uniform(-25, 35)] * 3])))


def _targets(boxes: Floats) -> tuple[Floats, Floats]:
    """The heat (h, w) and the box that each cell should give (4, h, w), in cells."""
    cells = PATCH // STRIDE
    heat, wanted = np.zeros((cells, cells), np.float32), np.zeros((4, cells, cells), np.float32)
    rows, columns = np.mgrid[:cells, :cells]
    for box in boxes / STRIDE:
        x, y = ((box[:2] + box[2:]) / 2).astype(int)
        spread = np.maximum((box[2:] - box[:2]) / 8, 0.6)
        bump = np.exp(-(((columns - x) / spread[0]) ** 2 + ((rows - y) / spread[1]) ** 2) / 2)
        wanted[:, bump > heat] = box[:, None]
        heat = np.maximum(heat, bump.astype(np.float32))
    return heat, wanted


def _loss(maps: Tensor, heats: Tensor, boxes: Tensor) -> Tensor:
    """A quality-weighted focal loss on the heat, and an overlap loss on boxes near each centre."""
    proposed = cell_boxes(maps)
    total = maps.new_zeros(())
    for who, share, heat, wanted in zip((STRIKER, ANYONE), (1.0, 0.3), heats, boxes, strict=True):
        logits = maps[:, who, 0]
        focal = F.binary_cross_entropy_with_logits(logits, heat, reduction="none")
        focal = focal * (logits.sigmoid() - heat) ** 2
        if who == ANYONE:
            # Frames that only say "nobody is batting" may well show people.
            focal = focal[heat.flatten(1).any(dim=1)]
        total = total + share * 4 * focal.sum() / heat.sum().clamp(min=8)
        near = heat > 0.3
        overlap = generalized_box_iou_loss(
            proposed[:, who].permute(0, 2, 3, 1)[near], wanted.permute(0, 2, 3, 1)[near]
        )
        total = total + share * 1.5 * (overlap * heat[near]).sum() / heat[near].sum().clamp(min=1)
    return total
