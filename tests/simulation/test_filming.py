"""Cameras, poses and rendered clips agree with one another, and with the real stages."""

from dataclasses import replace

import numpy as np
import pytest

from cricshot.dataset.examples import load_folder
from cricshot.errors import ArgumentError, DataError
from cricshot.simulation import write_examples
from cricshot.simulation.body import HEAD, Player
from cricshot.simulation.camera import VIEWS, Camera, PoseErrors, film, film_at, window_poses
from cricshot.simulation.motion import load_scripts, perform
from cricshot.simulation.render import GROUNDS, Kit, Scene, draw_frames, render
from cricshot.training.fit_simulator import FIT_FOLDS, RealStrokes, simulated_joints
from cricshot.video.reader import read_clip
from cricshot.vision.pose import CROP_SIZE, JOINTS, in_frame, load_pose_estimator
from cricshot.vision.stroke import Window

OFFSETS_S = np.arange(-3, 5) * 0.08
PHONE = Camera(-60, 6, 1.4, 2.2, size=(320, 240))


def drive(hand="right"):
    return perform("cover_drive", np.random.default_rng(0), Player(hand), variety=0)


def at_contact(camera):
    motion = drive()
    return film_at(motion, camera, np.array([motion.actions[0].phases.contact]))


@pytest.mark.parametrize("view", VIEWS)
def test_a_random_camera_is_on_its_side_and_has_the_batter_in_the_picture(view):
    rng = np.random.default_rng(0)
    for _ in range(20):
        take = at_contact(Camera.random(rng, view))
        assert take.camera.view == view
        [box], [joints] = take.track.boxes, take.pixels[:, :HEAD, :2]
        assert ((box[:2] < joints) & (joints < box[2:])).all()
        assert ((joints > 0) & (joints < take.camera.size)).all()


def test_from_the_bowlers_end_a_right_handers_off_side_is_on_the_left():
    [pose] = at_contact(Camera()).poses()
    nose, hip, front, back = (
        pose[JOINTS.index(name)] for name in ("nose", "left_hip", "left_ankle", "right_ankle")
    )
    assert nose[0] < hip[0] and nose[1] < hip[1]
    # As MediaPipe's: x to the right, y down and z away, from the hips.
    assert nose[3] < 0 and nose[4] < 0 and front[5] < 0 < back[5]


def test_slow_motion_shows_the_same_movement_over_more_frames():
    motion = drive()
    life, slow = film(motion, PHONE, 25), film(motion, PHONE, 25, slowdown=4)
    np.testing.assert_allclose(np.diff(slow.times), 1 / 25)
    np.testing.assert_allclose(slow.points[::4], life.points, atol=1e-9)
    contact_s = motion.actions[0].phases.contact
    assert slow.time_of(contact_s) == pytest.approx(4 * life.time_of(contact_s))
    with pytest.raises(ArgumentError, match="above 0"):
        film(motion, PHONE, 0)


def test_exact_poses_lie_on_the_projected_joints():
    take = film(drive(), replace(PHONE, roll=5, shake=0.01, pan=0.5))
    placed = in_frame(take.poses(), take.squares(np.arange(len(take.times))))
    np.testing.assert_allclose(placed[..., :2], take.pixels[:, :HEAD, :2], atol=1e-3)


def test_a_left_handers_window_is_a_right_handers():
    right, left = (window_poses(drive(hand), Camera(), OFFSETS_S) for hand in ("right", "left"))
    assert right.shape == (len(OFFSETS_S), len(JOINTS), 6)
    np.testing.assert_allclose(left, right, atol=1e-4)


def test_errors_are_seeded_and_of_the_kinds_asked_for():
    take = film(drive(), Camera(), fps=200)
    exact, rng = take.poses(), np.random.default_rng
    noisy, again = take.poses(rng=rng(1)), take.poses(rng=rng(1))
    np.testing.assert_array_equal(noisy, again)
    assert 0.02 < np.isnan(noisy[:, 0, 0]).mean() < 0.1
    assert 0.003 < np.nanmedian(np.abs(noisy - exact)[..., :2]) < 0.04
    crossed = PoseErrors(jitter_m=(0,) * 9, swapped=0, legs_swapped=1, lost=0)
    poses = take.poses(rng=rng(1), errors=crossed)
    for joint, truth in (("left_knee", "right_knee"), ("left_wrist", "left_wrist")):
        np.testing.assert_allclose(
            poses[:, JOINTS.index(joint), :2], exact[:, JOINTS.index(truth), :2], atol=1e-6
        )


def test_fitting_brings_strokes_nearer_to_real_ones_that_it_never_saw():
    real, gaps = RealStrokes.load(), []
    for fitted in (False, True):
        rng, scripts = np.random.default_rng(0), load_scripts(fitted)
        made = simulated_joints("pull", scripts, real.offsets_s, 60, rng)
        held_out = real.joints[(real.labels == "pull") & ~np.isin(real.folds, FIT_FOLDS)]
        gaps.append(np.abs(np.nanmedian(made, axis=0) - np.nanmedian(held_out, axis=0)).mean())
    assert gaps[1] < 0.7 * gaps[0]


@pytest.mark.parametrize("ground", GROUNDS)
def test_the_batter_is_drawn_in_the_box(ground):
    take, kit = at_contact(PHONE), Kit(shirt=(255, 0, 0))
    one, again, other = (
        next(draw_frames(take, Scene(ground, worn))) for worn in (kit, kit, Kit(shirt=(0, 0, 255)))
    )
    np.testing.assert_array_equal(one, again)
    shirt = np.argwhere((one != other).any(axis=-1))[:, ::-1]
    assert len(shirt) > 300
    assert ((take.track.boxes[0, :2] <= shirt) & (shirt <= take.track.boxes[0, 2:])).all()


def test_mediapipe_finds_the_drawn_joints(pose_model):
    take = at_contact(replace(PHONE, size=(640, 480)))
    clip = render(take, Scene())
    crops = Window.round(clip, take.track, take.times, False).crops(clip, CROP_SIZE)
    misses = (load_pose_estimator()(crops) - take.poses())[..., :2]
    assert np.median(np.linalg.norm(misses, axis=-1)) < 0.04


def test_written_examples_are_read_as_a_labelled_folder(tmp_path):
    stroke, other = write_examples(tmp_path / "made", 2, labels=["my_own", "pull", "tapping"])
    assert (stroke.label, other.label, other.has_stroke) == ("pull", None, False)
    assert 0.5 < stroke.marks.contact_s < read_clip(stroke.path).duration_s
    [read] = load_folder(tmp_path / "made", [])
    assert (read.path, read.label, read.fold) == (stroke.path, stroke.label, stroke.fold)
    assert read.marks == stroke.marks
    with pytest.raises(DataError, match="not an empty folder"):
        write_examples(tmp_path / "made", 1)
    with pytest.raises(DataError, match="none of those labels"):
        write_examples(tmp_path / "other", 1, labels=["my_own"])
