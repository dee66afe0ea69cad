"""Train the network that tells the view and the hand, and write it into the package.

    python -m cricshot.training.fit_viewpoint DATA

It learns from the simulator's joints, from MediaPipe's poses of the simulator's pictures, and from
its poses of the deliveries. No clip that is scored has a part in it.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler
from tqdm import tqdm

from cricshot.arrays import Arrays, Floats, serialise
from cricshot.dataset.examples import load_corpus
from cricshot.features.cache import FeatureCache
from cricshot.features.extractor import extract_stream
from cricshot.features.pose import Pose
from cricshot.models.config import Preprocessing
from cricshot.pipeline import load_pipeline
from cricshot.runtime.gpu import to_arrays
from cricshot.simulation.camera import Camera, film_at
from cricshot.simulation.motion import perform
from cricshot.simulation.render import Scene, draw_frames
from cricshot.training import simulated
from cricshot.training.loop import fit
from cricshot.training.strokes import open_example, track_examples
from cricshot.vision import pose, viewpoint
from cricshot.vision.pixels import crop
from cricshot.vision.stroke import VIEWS, Hand, View

OFFSETS_S = np.array(Preprocessing().offsets_s)
JOINT_TAKES, DRAWN_TAKES, STEPS = 12_000, 600, 3000
_COPIES = 12
"""Of each set of MediaPipe's poses, tilted and with frames left out."""
Labelled = tuple[Floats, View, Hand]
"""The poses of a stroke at `OFFSETS_S`, as filmed, with the right answer."""


def simulated_poses(seed: int, drawn: bool) -> Labelled:
    """A stroke's joints with errors added, or else MediaPipe's poses of its pictures."""
    rng = np.random.default_rng([seed, drawn])
    motion = perform(simulated.random_shot(rng), rng)
    camera = Camera.broadcast(rng) if rng.random() < 0.1 else Camera.random(rng)
    phases = motion.actions[0].phases
    assert phases
    moments = phases.contact + rng.normal(0, 0.07) + OFFSETS_S * rng.uniform(0.8, 1.6)
    take = film_at(motion, camera, moments)

    def estimate() -> Arrays:
        frames = draw_frames(take, Scene.random(rng, take))
        pairs = zip(frames, take.squares(np.arange(len(moments))), strict=True)
        crops = np.stack([crop(*pair, pose.CROP_SIZE) for pair in pairs])
        return {"poses": pose.load_pose_estimator()(crops)}

    cache = FeatureCache("simulated-poses", simulated.VERSION)
    poses = cache.get(str(seed), estimate)["poses"] if drawn else take.poses(rng=rng)
    return poses, camera.view, motion.player.hand


def delivery_poses(data: Path) -> Iterator[Labelled]:
    """MediaPipe's poses of the marked deliveries, which are all from the bowler's end."""
    pipeline = load_pipeline("cricshot")
    stream = pipeline.extractor.complete().streams[Pose.name]
    examples = [e for e in load_corpus(data) if e.model_labelled and e.label]
    for tracked in track_examples(examples, pipeline.bundle.finder):
        if found := tracked.marked_stroke(pipeline.bundle.spotter):
            clip, _ = open_example(tracked.example)
            window = found.window(clip, OFFSETS_S.tolist())
            poses = np.full((len(OFFSETS_S), len(pose.JOINTS), 6), np.nan, np.float32)
            poses[window.slots] = extract_stream(clip, window, stream)
            yield pose.mirror_poses(poses) if window.mirrored else poses, "front", found.hand


def _varied(labelled: Labelled, rng: Generator) -> Iterator[tuple[Floats, int]]:
    """A stroke's features and class, tilted and cut short, as filmed and mirrored."""
    poses, view, hand = labelled
    poses, angle = poses.copy(), rng.normal(0, 0.1)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    poses[..., :2] = poses[..., :2] @ turn * rng.lognormal(0, 0.1)
    poses[..., 3:5] = poses[..., 3:5] @ turn
    slots = np.arange(len(poses))
    poses[(slots < rng.integers(-12, 4)) | (slots > rng.integers(3, 20))] = np.nan
    poses[rng.random(len(poses)) < 0.1] = np.nan
    if np.isfinite(poses).any():
        for seen, left in ((poses, hand == "left"), (pose.mirror_poses(poses), hand != "left")):
            yield viewpoint.describe(seen, OFFSETS_S), 2 * VIEWS.index(view) + left


def fit_viewpoint(joints: list[Labelled], estimated: list[Labelled], steps: int = STEPS) -> Arrays:
    """Train on exact joints and on MediaPipe's poses, and return the weights."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    rows = [row for one in joints + estimated * _COPIES for row in _varied(one, rng)]
    features, classes = (torch.from_numpy(np.array(part)) for part in zip(*rows, strict=True))
    net = nn.Sequential(
        *(nn.Linear(viewpoint.FEATURES, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()),
        nn.Linear(64, 2 * len(VIEWS)),
    )
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.2)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    sampler = WeightedRandomSampler([1.0] * len(rows), steps * 128)

    def loss(batch: list[Tensor]) -> Tensor:
        noisy = batch[0] + 0.06 * torch.randn_like(batch[0]) * (batch[0] != 0)
        return F.cross_entropy(net(noisy), batch[1], label_smoothing=0.02)

    loader = DataLoader(TensorDataset(features, classes), 128, sampler=sampler)
    fit(net, loader, loss, optimiser, scheduler=scheduler)
    return {name: value.astype(np.float16) for name, value in to_arrays(net).items()}


def main(data: Path) -> None:
    joints = [simulated_poses(seed, False) for seed in tqdm(range(JOINT_TAKES), "joints")]
    drawn = [simulated_poses(seed, True) for seed in tqdm(range(DRAWN_TAKES), "pictures")]
    weights = fit_viewpoint(joints, [*drawn, *delivery_poses(data)])
    viewpoint.WEIGHTS.write_bytes(serialise(weights))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
