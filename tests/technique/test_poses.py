"""Which frames are read, and by which reader."""

from dataclasses import replace

import numpy as np
import pytest

from cricshot.technique.poses import estimate_poses
from cricshot.vision.framing import Framing
from cricshot.vision.keypoints import HEAD, KEYPOINTS
from cricshot.vision.stroke import OFFSETS_S, Stroke
from tests import fakes
from tests.videos import clip_of


def middles(clip, window):
    return np.full((len(window.frames), len(KEYPOINTS), 3), 0.5)


def read(
    contact_s=0.64,
    slowdown=1,
    framing=Framing(),
    confidence=0.8,
    estimator=fakes.dancer,
    reader=middles,
):
    clip, track = fakes.grey_clip(), fakes.still_track()
    slow = clip_of(map(clip.rgb, range(len(clip))), clip.times * slowdown)
    times = np.array([t for t in np.add(contact_s, OFFSETS_S) if 0 <= t < 0.97]) * slowdown
    evidence = replace(
        fakes.analysis().evidence,
        track=replace(track, times=track.times * slowdown, framing=framing),
        times=times,
        regions=np.tile([100.0, 30, 220, 150], (len(times), 1)),
        skeletons=np.full((len(times), len(KEYPOINTS), 3), (160, 90, confidence)),
    )
    stroke = Stroke(*np.add(contact_s, (-0.3, -0.18, 0, 0.32)) * slowdown)
    analysis = replace(fakes.analysis(), stroke=stroke, slowdown=slowdown, explain=lambda: evidence)
    return estimate_poses(slow, analysis, estimator, reader)


def test_mediapipe_reads_five_crops_of_the_framed_clip():
    seen = []

    def estimator(crops):
        seen.extend(crops)
        return fakes.dancer(crops)

    estimates = read(framing=Framing(1, 2, 2, 2), estimator=estimator)
    assert (len(seen), np.unique(seen).tolist(), estimates.size) == (5, [180], (180, 320))
    assert estimates.phases == {"stance": 0, "backlift": 2, "contact": 4, "follow-through": 8}


def test_slow_motion_is_read_in_the_batters_own_time():
    assert read(slowdown=4).offsets_s == pytest.approx([-0.64, *OFFSETS_S])


@pytest.mark.parametrize(
    ("contact_s", "slots", "phases"),
    [(0.08, range(3, 9), "contact follow-through"), (0.88, range(6), "stance backlift contact")],
)
def test_a_phase_that_the_clip_lacks_is_left_out(contact_s, slots, phases):
    estimates = read(contact_s)
    assert (estimates.slots.tolist(), [*estimates.phases]) == ([*slots], phases.split())


def test_keypoints_that_the_model_lacks_are_read_here():
    estimates = read(contact_s=0.88, confidence=np.nan, reader=lambda *_: None)
    assert estimates.slots.tolist() == [*range(6)]
    assert np.isfinite(estimates.keypoints).all()


def test_the_stances_joints_are_read_by_the_keypoint_finder_too():
    estimates = read()
    middle = estimates.squares[0].reshape(2, 2).mean(axis=0)
    assert estimates.keypoints[0, :HEAD] == pytest.approx(np.tile([*middle, 0.5], (HEAD, 1)))
    assert not estimates.keypoints[0, HEAD:, 2].any()
