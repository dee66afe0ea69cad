"""Fit the simulator's key poses, and their spread, to the 2D joints of real strokes.

python -m cricshot.training.fit_simulator

The real joints are the keypoints in the shipped model's memory, so no footage is needed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import median_abs_deviation
from tqdm import tqdm

from cricshot.arrays import Floats, Ints
from cricshot.features.keypoints import Keypoints
from cricshot.files import write_atomic
from cricshot.models.bundle import find_bundle, read_config
from cricshot.models.head import as_points
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import load_memory
from cricshot.simulation.body import CHANNELS, Player
from cricshot.simulation.camera import Camera, window_poses
from cricshot.simulation.motion import FITTED, Script, Scripts, load_scripts, perform
from cricshot.vision.pose import JOINTS
from cricshot.vision.temporal import from_hips

FIT_FOLDS = (0, 1, 2)
"""The other folds are left to judge the fit."""
FEWEST_STROKES = 3
ROUNDS, STROKES_A_ROUND = 4, 400
_JITTER, _BIAS = 0.015, 0.02
"""How far, as a share of the crop, a keypoint may be wrong in one frame, and on average."""
_SPREAD_DOUBT, _SPREAD_PRIOR = 0.5, 0.3
"""Standard deviations, in logs: of a real joint's measured spread, and of a factor on a set one."""
_CONTACT_DOUBT_S = 0.025
"""A marked contact is a whole frame, and is sometimes the next one."""
_FREEDOM = np.array([0.25 if name.endswith("x") else 1.0 for name in CHANNELS])
"""The prior's width over the script's spread. It is narrow along the pitch, which the camera sees
so poorly that a small gain in the picture would pay for a large move."""
_STEP = 0.3
_HEADER = """\
# Written by cricshot.training.fit_simulator. For each shot's usual way in motions.toml:
# what is added to each number of each key pose, and the factor on each number's spread.
"""


@dataclass(frozen=True)
class RealStrokes:
    """The N remembered strokes from the bowler's end, all as a right-hander's."""

    joints: Floats
    """(N, offsets, joints, 2) from the hips, as shares of the crop. NaN for an absent frame."""
    labels: np.ndarray
    sources: np.ndarray
    folds: Ints
    offsets_s: Floats

    @classmethod
    def load(cls) -> Self:
        folder = find_bundle(DEFAULT_MODEL)
        memory = load_memory(folder)
        memory, _ = memory.split(lambda clip: clip.from_front)
        (values, present), clips = memory.batch[Keypoints.name], memory.clips
        joints = _flat_joints(as_points(np.where(present[..., None], values, np.nan)))
        return cls(
            joints,
            np.array([clip.label for clip in clips]),
            np.array([clip.source for clip in clips]),
            np.array([clip.fold for clip in clips]),
            np.array(read_config(folder).preprocessing.offsets_s),
        )


def simulated_joints(
    label: str, scripts: Scripts, offsets_s: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Strokes as `RealStrokes.joints` holds them: by good players, on television, with errors."""
    strokes = []
    for _ in range(count):
        motion = perform(label, rng, Player.random(rng, rng.uniform(0.7, 1)), scripts=scripts)
        marked_s = offsets_s + rng.normal(0, _CONTACT_DOUBT_S)
        strokes.append(window_poses(motion, Camera.broadcast(rng), marked_s))
    joints = _flat_joints(np.array(strokes))
    return joints + rng.normal(0, _JITTER, joints.shape)


def fit_shot(
    label: str, real: Floats, offsets_s: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The (K, channels) offsets and (channels,) factors on the spread that suit a shot's strokes.

    Each round simulates strokes, errors and all, and takes a Gauss-Newton step on how their median
    and spread differ from the real ones. The prior is the script's own spread about its key poses.
    """
    usual, *others = load_scripts(fitted=False)[label]
    spread, usual = usual.spread, replace(usual, spread=usual.spread * _FREEDOM)
    real = real.reshape(len(real), -1)
    counts = np.isfinite(real).sum(axis=0)
    median, deviation = _median_and_deviation(real)
    normal: Floats = np.zeros(usual.poses.size)
    logs: Floats = np.zeros(len(CHANNELS))
    for _ in range(ROUNDS):
        script = _moved(usual, normal)
        varied = {label: [replace(script, spread=spread * np.exp(logs)), *others]}
        made = simulated_joints(label, varied, offsets_s, STROKES_A_ROUND, rng)
        made_median, made_deviation = _median_and_deviation(made.reshape(len(made), -1))
        slopes = _slopes(label, usual, normal, offsets_s)
        # A median's standard error is 1.25 times a mean's.
        doubt = np.hypot(1.25 * np.maximum(deviation, made_deviation) / np.sqrt(counts), _BIAS)
        weighted, gap = slopes / doubt[:, None], (median - made_median + slopes @ normal) / doubt
        normal = np.linalg.solve(weighted.T @ weighted + np.eye(len(normal)), weighted.T @ gap)
        shares = (slopes**2).reshape(len(slopes), *usual.poses.shape).sum(axis=1) / _FREEDOM**2
        logs = _fit_spread(logs, shares, made_deviation, deviation, counts)
    return usual.offsets(normal.reshape(usual.poses.shape)), np.exp(logs)


def _fit_spread(logs: Floats, shares: Floats, made: Floats, real: Floats, counts: Ints) -> Floats:
    """New log factors. `shares` is each joint's variance from each channel, at a factor of 1."""
    rest = np.maximum(made**2 - shares @ np.exp(2 * logs), (0.3 * made) ** 2)
    doubt = _SPREAD_DOUBT * np.sqrt(1 + 30 / counts)

    def misfit(trial: Floats) -> Floats:
        ratios = np.sqrt(rest + shares @ np.exp(2 * trial)) / real
        return np.concatenate([np.log(ratios) / doubt, trial / _SPREAD_PRIOR])

    fitted: Floats = least_squares(misfit, logs, bounds=np.log([0.6, 1.6])).x
    return fitted


def _slopes(label: str, script: Script, normal: Floats, offsets_s: Floats) -> Floats:
    """How each coordinate of the model stroke's joints changes with each of `normal`."""

    def joints(trial: Floats) -> Floats:
        scripts = {label: [_moved(script, trial)]}
        motion = perform(label, np.random.default_rng(0), Player(), variety=0, scripts=scripts)
        return _flat_joints(window_poses(motion, Camera(), offsets_s)).ravel()

    stepped = np.array([joints(normal + step) for step in _STEP * np.eye(len(normal))])
    return (stepped - joints(normal)).T / _STEP


def _moved(script: Script, normal: Floats) -> Script:
    return replace(script, poses=script.poses + script.offsets(normal.reshape(script.poses.shape)))


def _median_and_deviation(rows: Floats) -> tuple[Floats, Floats]:
    deviation = median_abs_deviation(rows, scale="normal", nan_policy="omit")
    return np.nanmedian(rows, axis=0), np.maximum(deviation, 0.003)


def _flat_joints(points: Floats) -> Floats:
    """The (..., joints, 2) places from the hips, of keypoints or of poses."""
    return np.asarray(from_hips(points[..., : len(JOINTS), :2]))


def main() -> None:
    real, text = RealStrokes.load(), _HEADER
    for label, (usual, *_) in tqdm(load_scripts(fitted=False).items(), "shots", mininterval=10):
        strokes = real.joints[(real.labels == label) & np.isin(real.folds, FIT_FOLDS)]
        if len(strokes) >= FEWEST_STROKES:
            offsets, factors = fit_shot(label, strokes, real.offsets_s, np.random.default_rng(0))
            text += f"\n[{label}]  # From {len(strokes)} strokes.\n"
            text += f"spread = {factors.round(1).tolist()}\n"
            for name, row in zip(usual.names, offsets.round().astype(int).tolist(), strict=True):
                text += f"{name} = {row}\n"
    write_atomic(FITTED, text)


if __name__ == "__main__":
    main()
