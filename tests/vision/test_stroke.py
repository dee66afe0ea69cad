import numpy as np
import pytest

from cricshot.vision import flow
from cricshot.vision.pixels import crop
from cricshot.vision.spotter import FEATURES, TrackFeatures
from cricshot.vision.stroke import Stroke, StrokeProposal
from tests.fakes import grey_clip, still_track

OFFSETS = (-0.16, -0.08, 0, 0.08, 0.16)


def proposal(contact_s, slowdown=1, hand="right"):
    return StrokeProposal(still_track(), Stroke(0, contact_s, 1), 0.9, hand, slowdown)


@pytest.mark.parametrize(
    ("contact_s", "slowdown", "slots", "frames"),
    [
        (0.4, 1, [0, 1, 2, 3, 4], [6, 8, 10, 12, 14]),
        (0.4, 2, [0, 1, 2, 3, 4], [2, 6, 10, 14, 18]),
        (0.0, 1, [2, 3, 4], [0, 2, 4]),
        (0.88, 1, [0, 1, 2, 3], [18, 20, 22, 24]),
    ],
)
def test_the_window_is_aligned_on_contact(contact_s, slowdown, slots, frames):
    window = proposal(contact_s, slowdown).window(grey_clip(), OFFSETS)
    assert (window.slots.tolist(), window.frames.tolist()) == (slots, frames)


def test_only_left_handers_are_mirrored():
    windows = [proposal(0.4, hand=hand).window(grey_clip(), OFFSETS) for hand in ("right", "left")]
    assert [window.mirrored for window in windows] == [False, True]


def test_slow_motion_sped_up_moves_further_in_each_step():
    features = np.full((2, 12, FEATURES), np.arcsinh(0.5), np.float32)
    fast = TrackFeatures(still_track(12), features, np.zeros(12)).sped_up(3)
    assert fast.track.times == pytest.approx([0, 0.24, 0.48, 0.72])
    assert np.sinh(fast.speed[1:]) == pytest.approx([1.5] * 3)
    assert fast.features[0, 1, 0] == features[0, 0, 0]


def test_a_crop_beyond_the_frame_has_no_black_edge():
    assert (crop(grey_clip().rgb(0), np.array([-50, -50, 50, 50]), 32) == 90).all()


def test_motion_is_the_batters_and_not_the_cameras():
    rng = np.random.default_rng(0)
    ground, batter = (
        rng.integers(0, 255, (n, n, 3), np.uint8).repeat(4, 0).repeat(4, 1) for n in (20, 5)
    )
    panned = np.stack([ground[:64, :64], ground[:64, 3:67]])
    stepped = np.stack([ground[:64, :64]] * 2)
    stepped[0, 22:42, 20:40], stepped[1, 22:42, 23:43] = batter, batter
    assert flow.speed(flow.motion_grids(panned))[1] < 0.2
    grids = flow.motion_grids(stepped)
    assert grids[1, 0, 3:5, 3:5].min() > 1
    assert flow.mirror_grids(grids)[1, 0, 3:5, 3:5].max() < -1
