import cv2
import numpy as np
import pytest

from cricshot.training.keypoint_crops import agreed, varied
from cricshot.vision.keypoints import HEAD, KEYPOINTS

WRISTS = [KEYPOINTS.index("left_wrist"), KEYPOINTS.index("right_wrist")]


@pytest.fixture
def found():
    places = np.random.default_rng(0).uniform(0.3, 0.7, (1, len(KEYPOINTS), 2))
    return np.dstack([places, np.full(places.shape[:2], 0.9)])


def test_mediapipe_places_the_joints_and_the_teacher_the_bat(found):
    poses = found[:, :HEAD] + 0.02
    places = agreed(found, poses, poses)
    assert places[:, :HEAD] == pytest.approx(poses[..., :2])
    assert places[:, HEAD:] == pytest.approx(found[:, HEAD:, :2])


@pytest.mark.parametrize("move", [np.nan, 0.2])
def test_the_teacher_stands_where_mediapipe_reads_nobody_or_the_keepers_head(found, move):
    poses = found[:, :HEAD] + 0.02
    poses[:, 0] += move
    assert agreed(found, poses, poses) == pytest.approx(found[..., :2])


def test_a_joint_that_neither_is_sure_of_is_not_taught(found):
    found[:, WRISTS[0], 2] = 0.3
    poses, mirrored = found[:, :HEAD].copy(), found[:, :HEAD].copy()
    mirrored[:, WRISTS[0], 0] += 0.08
    [places] = agreed(found, poses, mirrored)
    assert np.flatnonzero(np.isnan(places).any(axis=1)).tolist() == WRISTS[:1]


@pytest.mark.parametrize("seed", range(8))
def test_a_varied_crops_places_move_with_its_pixels(seed):
    pixels, places = np.zeros((168, 168, 3), np.uint8), np.full((len(KEYPOINTS), 2), np.nan)
    cv2.circle(pixels, (50, 100), 4, (255, 255, 255), -1)
    places[WRISTS[0]] = np.array([50.5, 100.5]) / 168
    pixels, places = varied(pixels, places, np.random.default_rng(seed))
    spot = np.argwhere(pixels[..., 0] > 100).mean(axis=0)[::-1] + 0.5
    assert places[WRISTS[int(spot[0] > 84)]] * 168 == pytest.approx(spot, abs=0.5)
