from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cricshot.video.reader import read_clip
from tests.videos import HEIGHT, WIDTH, clip_of, encode, scene

FRAMES = scene(3)


def test_a_clip_starts_at_zero():
    clip = clip_of(iter(FRAMES), [5.0, 5.5, 6.0])
    assert (len(clip), clip.width, clip.height, clip.duration_s) == (3, WIDTH, HEIGHT, 1.5)
    assert clip.times.tolist() == [0, 0.5, 1]
    assert np.array_equal(clip.rgb(2), FRAMES[2])


@pytest.mark.parametrize(
    ("t", "index"), [(-9, 0), (0.04, 0), (0.05, 0), (0.051, 0), (0.053, 1), (0.31, 2), (9, 2)]
)
def test_index_at_is_nearest_and_earlier_in_a_tie(t, index):
    assert clip_of(FRAMES, [0, 0.1, 0.5]).index_at(t) == index


def test_frames_closer_than_a_tie_can_still_be_found():
    clip = clip_of(FRAMES, [0, 0.001, 0.002])
    assert [clip.index_at(t) for t in clip.times] == [0, 1, 2]


@pytest.mark.parametrize(
    ("frames", "times"),
    [
        ([], []),
        (FRAMES, [0, 1]),
        (FRAMES, [0, 1, 1]),
        (FRAMES, [0, 1, np.nan]),
        ([FRAMES[0], FRAMES[1][1:]], [0, 1]),
    ],
)
def test_nonsense_is_refused(frames, times):
    with pytest.raises(ValueError, match="clip"):
        clip_of(frames, times)


def test_drawing_on_a_frame_does_not_change_the_clip(tmp_path):
    clip = read_clip(encode(tmp_path / "a.mp4", FRAMES))
    clip.rgb(0)[:] = 0
    assert clip.rgb(0).any()


def test_threads_can_share_a_clip(tmp_path):
    clip = read_clip(encode(tmp_path / "a.mp4", FRAMES))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(clip.rgb, [0, 1, 2] * 20))
    assert all(np.array_equal(rgb, clip.rgb(i % 3)) for i, rgb in enumerate(results))
