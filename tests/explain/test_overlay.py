from dataclasses import replace

import numpy as np
import pytest

from cricshot.explain import overlay
from cricshot.explain.overlay import Layer
from cricshot.video.reader import read_clip
from cricshot.vision.framing import Framing
from cricshot.vision.stroke import Stroke
from tests import fakes
from tests.videos import clip_of


@pytest.mark.parametrize(("shot", "columns"), [("cover_drive", (0, 90)), ("pull", (166, 256))])
def test_heat_is_drawn_where_the_chosen_shots_map_is(shot, columns):
    frame = overlay.key_frames(fakes.grey_clip(), fakes.analysis(), shot, [Layer.HEATMAP])[0]
    rows, drawn = np.nonzero((frame != 90).any(axis=2))
    assert columns[0] <= drawn.min() < drawn.max() < columns[1]
    assert rows.max() < 90


def test_no_layers_leave_the_frames_as_they_are():
    assert (
        np.array(overlay.key_frames(fakes.grey_clip(), fakes.analysis(), "pull", [])) == 90
    ).all()


def test_the_replay_slows_down_over_the_key_frames(tmp_path):
    clip, analysis = fakes.grey_clip(), fakes.analysis()
    overlay.write_replay(tmp_path / "a.mp4", clip, analysis, "pull")
    assert overlay.replay_moments(clip, analysis) == pytest.approx([0.32, 0.64, 0.96])
    assert read_clip(tmp_path / "a.mp4").times[[8, 10, 12]] == pytest.approx([0.32, 0.64, 0.96])


def test_slow_motion_is_not_slowed_again():
    moments = overlay.replay_moments(fakes.grey_clip(), replace(fakes.analysis(), slowdown=8))
    assert moments == pytest.approx([0.32, 0.4, 0.48])


def test_a_turned_and_dim_clip_is_drawn_as_the_model_saw_it(tmp_path):
    clip, framing, plain = fakes.grey_clip(25, 180, 320), Framing(1, 2, 2, 2), fakes.analysis()
    evidence = replace(plain.evidence, track=replace(plain.evidence.track, framing=framing))
    analysis = replace(plain, explain=lambda: evidence)
    overlay.write_replay(tmp_path / "a.mp4", clip, analysis, "pull")
    whole = [
        read_clip(tmp_path / "a.mp4").rgb(0),
        overlay.marked_frame(clip, analysis, 0.4),
        overlay.marked_frame(clip, plain.bare(), 0.4, framing),
    ]
    assert {image.shape for image in whole} == {(540, 960, 3)}
    crops = [*overlay.key_frames(clip, analysis, "pull"), overlay.thumbnail(clip, analysis)]
    assert all(abs(np.median(image) - 180) < 3 for image in whole + crops)


def test_a_stroke_inside_one_long_held_frame_has_a_replay(tmp_path):
    clip = clip_of(np.full((2, 180, 320, 3), 90, np.uint8), [0, 9])
    analysis = replace(fakes.analysis(), stroke=Stroke(4, 4.2, 4.4, 4.8))
    overlay.write_replay(tmp_path / "a.mp4", clip, analysis, "pull")
    assert len(read_clip(tmp_path / "a.mp4")) == 2
