"""How like real batters the simulated one is, and how fast it is made.

python benchmarks/simulation.py probe         a classifier trained on simulation, on real strokes
python benchmarks/simulation.py errors DATA   the size of MediaPipe's errors on real clips
python benchmarks/simulation.py rendered      whether the finder and MediaPipe see the drawn batter
python benchmarks/simulation.py speed
python benchmarks/simulation.py sheet OUT.png [LABEL...]
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.neural_network import MLPClassifier

from cricshot.arrays import Flags, Floats
from cricshot.dataset.examples import DELIVERIES, load_corpus
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.shots import SHOTS, shot_named
from cricshot.simulation.body import HEAD, HIPS, KNEES, OTHER_SIDE, Player
from cricshot.simulation.camera import Camera, film, film_at, window_poses
from cricshot.simulation.motion import known_labels, load_scripts, perform
from cricshot.simulation.render import Scene, draw_frames, render
from cricshot.training.fit_simulator import FIT_FOLDS, RealStrokes, simulated_joints
from cricshot.video.reader import read_clip
from cricshot.vision.pose import CROP_SIZE, JOINTS, load_pose_estimator, mirror_poses
from cricshot.vision.stroke import VIEWS, Window
from cricshot.vision.tracking import detect_people

SIMULATED = [shot.name for shot in SHOTS if shot.name in known_labels()]
STROKES_A_SHOT, SEEDS = 500, 3
PAIRS = (np.arange(len(JOINTS)) + 1) // 2
PARTS = {"swapped": slice(1, HIPS.stop), "legs_swapped": slice(KNEES.start, HEAD)}
CROP_M = 2.2
"""About how wide the crop of a real batter is."""


def probe() -> None:
    """Train on simulated 2D joints alone, and score the real strokes that were not fitted to."""
    warnings.simplefilter("ignore", ConvergenceWarning)  # The epochs are a budget.
    real, rng = RealStrokes.load(), np.random.default_rng(0)
    held_out = ~np.isin(real.folds, FIT_FOLDS)
    by_source = held_out & (real.sources != DELIVERIES)
    nine = [
        name for name in SIMULATED if (real.labels[real.sources != DELIVERIES] == name).sum() > 9
    ]
    trained = {"real, folds 0-2": (real.joints[~held_out], real.labels[~held_out])}
    for name, fitted in (("simulated, as set", False), ("simulated, fitted", True)):
        scripts = load_scripts(fitted)
        joints = np.concatenate(
            [simulated_joints(s, scripts, real.offsets_s, STROKES_A_SHOT, rng) for s in SIMULATED]
        )
        # Real clips often start or end inside the window.
        lacking = np.isnan(real.joints[~held_out, :, 0, 0])
        joints[lacking[rng.integers(len(lacking), size=len(joints))]] = np.nan
        trained[name] = joints, np.repeat(SIMULATED, STROKES_A_SHOT)
    # The real strokes are repeated, so that they weigh about half as much as the simulated.
    parts = [trained["simulated, fitted"], *[trained["real, folds 0-2"]] * 7]
    trained["both"] = np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])
    recalls = {}
    for name, (joints, labels) in trained.items():
        epochs = max(25, 60_000 // len(joints))
        networks = [
            MLPClassifier((128,), alpha=0.3, max_iter=epochs, random_state=seed).fit(
                features(joints), labels
            )
            for seed in range(SEEDS)
        ]
        odds = np.mean([n.predict_proba(features(real.joints)) for n in networks], axis=0)
        classes = networks[0].classes_
        guesses = classes[odds.argmax(axis=1)]
        of_nine = classes[(odds * np.isin(classes, nine)).argmax(axis=1)]
        scored = by_source & np.isin(real.labels, nine)
        families = np.vectorize(lambda shot: shot_named(shot).family)([guesses, real.labels])
        print(
            f"{name}: {(of_nine == real.labels)[scored].mean():.1%} of {scored.sum()} among "
            f"{len(nine)} shots; {(guesses == real.labels)[held_out].mean():.1%} of "
            f"{held_out.sum()} among {len(classes)}, with the right family in "
            f"{(families[0] == families[1])[held_out].mean():.1%}"
        )
        recalls[name] = recall_score(
            real.labels[held_out],
            guesses[held_out],
            labels=SIMULATED,
            average=None,
            zero_division=np.nan,
        )
    print(f"{'recall':16}clips", *recalls, sep=" | ")
    for shot, *row in zip(SIMULATED, *recalls.values(), strict=True):
        print(f"{shot:16}{(real.labels[held_out] == shot).sum():5}", *(f"{r:6.0%}" for r in row))
    print(f"{'mean':21}", *(f"{np.nanmean(row):6.0%}" for row in recalls.values()))


def features(joints: Floats) -> Floats:
    """The joints of each frame, where a frame with no pose takes the nearest one's."""
    slots = np.arange(joints.shape[1])
    gaps = np.abs(slots[:, None] - slots) + 99 * np.isnan(joints[:, None, :, 0, 0])
    filled = np.nan_to_num(joints[np.arange(len(joints))[:, None], gaps.argmin(axis=2)])
    return np.asarray(filled.clip(-0.7, 0.7) * 6, np.float32).reshape(len(joints), -1)


def errors(data: str) -> None:
    """Real joints are not known, so this compares each crop's pose with its mirror image's."""
    bundle, estimator = load_bundle(find_bundle("cricshot")), load_pose_estimator()
    offsets, pairs = np.array(bundle.config.preprocessing.offsets_s), []
    strokes = [e for e in load_corpus(Path(data)) if e.has_stroke and e.label]
    for example in [e for e in strokes if e.fold in FIT_FOLDS][::7]:
        clip = read_clip(example.path)
        assert example.marks
        contact_s = example.marks.contacts_s(clip.times)[0]
        for track in detect_people(clip, bundle.finder).striker_tracks():
            if track.times[0] <= contact_s <= track.times[-1]:
                crops = Window.round(clip, track, contact_s + offsets, False).crops(clip, CROP_SIZE)
                pairs.append([estimator(crops), mirror_poses(estimator(crops[:, :, ::-1]))])
    one, other = np.concatenate(pairs, axis=1)
    print(f"{len(one)} frames of {len(pairs)} clips; lost {np.isnan([one, other]).mean():.3f}")
    found = np.isfinite(one + other).all(axis=(1, 2))
    one, other = one[found], other[found]
    # Either of the two may be the one that is wrong, which doubles the rates and the variances.
    for name, part in PARTS.items():
        crossed = swapped(one, other, part)
        print(f"{name} {crossed.mean() / 2:.3f}")
        one, other = one[~crossed], other[~crossed]
    apart = np.abs(one - other) * 1.4826 / np.sqrt(2)
    seen = np.minimum(one, other)[..., 2] > 0.5
    for name, sizes in (("jitter_m", apart[..., :2] * CROP_M), ("depth_m", apart[..., 5:])):
        typical = np.array([np.median(sizes[seen & (pair == PAIRS)]) for pair in range(9)])
        ratios = sizes / typical[PAIRS, None]
        tail = np.quantile(ratios[seen], 0.95)
        print(
            name, typical.round(3), f"hidden {np.median(ratios[~seen]):.1f}, 95% under {tail:.1f}"
        )
    print(f"{1 - seen.mean():.1%} of joints are hidden")


def swapped(poses: Floats, others: Floats, part: slice) -> Flags:
    """For each frame, whether these joints agree far better once left and right change places."""
    both = others, others[:, OTHER_SIDE[:HEAD]]
    same, crossed = (np.abs(poses - o)[:, part, :2].sum(axis=(1, 2)) for o in both)
    return np.asarray(crossed < 0.7 * same)


def rendered() -> None:
    """For each view: how often the finder has the striker at contact, and MediaPipe the joints."""
    bundle, estimator = load_bundle(find_bundle("cricshot")), load_pose_estimator()
    for view in (None, *VIEWS):
        rng, overlaps, pairs = np.random.default_rng(1), [], []
        for shot in SIMULATED * 3:
            motion = perform(shot, rng)
            camera = Camera.random(rng, view) if view else Camera.broadcast(rng)
            phases = motion.actions[0].phases
            assert phases
            take = film_at(motion, camera, phases.contact + np.arange(-3, 4) * 0.08)
            clip = render(take, Scene.random(rng, take, None if view else "field"))
            tracks = detect_people(clip, bundle.finder).striker_tracks()
            boxes = [track.box_at(take.times[3]) for track in tracks]
            overlaps.append(max((overlap(box, take.track.boxes[3]) for box in boxes), default=0))
            window = Window.round(clip, take.track, take.times[::3], False)
            exact = take.poses(window.frames)
            exact[..., 3:] /= motion.player.scale
            pairs.append([estimator(window.crops(clip, CROP_SIZE)), exact])
        poses, exact = np.concatenate(pairs, axis=1)
        found = np.isfinite(poses[:, 0, 0])
        poses, exact = poses[found], exact[found]
        misses = np.linalg.norm((poses - exact)[..., :2], axis=-1)
        slopes = [np.polyfit(exact[..., i].ravel(), poses[..., i].ravel(), 1)[0] for i in (3, 4, 5)]
        swaps = [swapped(poses, exact, part).mean() for part in PARTS.values()]
        print(
            f"{view or 'broadcast'}: the finder has "
            f"{np.mean(np.array(overlaps) > 0.5):.0%} of {len(overlaps)}; "
            f"a pose in {found.mean():.0%} of {len(found)} frames, whose joints are "
            f"{np.median(misses):.1%} of the crop off, and {(misses < 0.1).mean():.0%} within 10%; "
            f"metres {np.round(slopes, 2)}; swapped above and below the hips {np.round(swaps, 3)}"
        )


def overlap(a: Floats, b: Floats) -> float:
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0).prod()
    return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))


def speed() -> None:
    """In seconds of CPU, so for one core."""
    rng, start = np.random.default_rng(0), time.process_time()
    for shot in SIMULATED * 100:
        window_poses(perform(shot, rng), Camera.random(rng), np.arange(-3, 5) * 0.08, rng)
    print(f"{100 * len(SIMULATED) / (time.process_time() - start):.0f} strokes a second")
    takes, start = (
        [film(perform(s, rng), Camera.random(rng)) for s in SIMULATED],
        time.process_time(),
    )
    frames = sum(len(render(take, Scene.random(rng, take))) for take in takes)
    print(f"{frames / (time.process_time() - start):.0f} frames a second")


def sheet(out: str, *labels: str) -> None:
    """A row for each label's model performance, from the front, the off side and behind."""
    rows, camera = [], Camera(0, 14, 2.6, 5.0, pan=1, off_centre=(0, 0.07), size=(160, 200))
    for label in labels or known_labels():
        motion = perform(label, np.random.default_rng(2), Player(), variety=0)
        moments = np.linspace(0.1, 0.9, 4) * motion.duration_s
        if phases := motion.actions[0].phases:
            moments = np.array(
                [phases.backlift, phases.contact, phases.contact + 0.1, phases.finish]
            )
        takes = [film_at(motion, replace(camera, azimuth=a), moments) for a in (0, -90, 175)]
        row = np.hstack([frame for take in takes for frame in draw_frames(take, Scene())])
        rows.append(cv2.putText(row, label, (3, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 0)))
    cv2.imwrite(out, np.vstack(rows)[..., ::-1])


if __name__ == "__main__":
    jobs: tuple[Callable[..., None], ...] = (probe, errors, rendered, speed, sheet)
    {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
