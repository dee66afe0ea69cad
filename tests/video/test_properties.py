"""What holds for the reader whatever the file."""

from itertools import pairwise
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cricshot.errors import VideoError
from cricshot.video.picture import ColourSpace, Picture
from cricshot.video.reader import read_clip
from cricshot.video.source import Source, read_pictures
from cricshot.video.timing import FrameDropper
from cricshot.vision.pixels import crop, crop_frame
from tests.video.damage import DAMAGES, FORMS
from tests.videos import clip_of, encode, picture, scene


def seeded(count):
    return settings(max_examples=count, derandomize=True, database=None, deadline=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.fixture(scope="module")
def originals(folder):
    frames = scene(20, 96, 64)
    return [encode(folder / name, frames, **how).read_bytes() for name, how in FORMS.items()]


@seeded(300)
@given(st.integers(0, len(FORMS) - 1), st.sampled_from(DAMAGES), st.integers(0, 2**32))
def test_a_damaged_file_gives_a_clip_or_one_sentence(folder, originals, form, damage, seed):
    (path := folder / "damaged").write_bytes(damage(originals[form], Random(seed)))
    try:
        clip = read_clip(path)
    except VideoError as error:
        assert str(error).endswith(".") and str(folder) not in str(error)
    else:
        assert clip.rgb(len(clip) - 1).shape == (clip.height, clip.width, 3)
        assert clip.times[-1] <= 60


@seeded(30)
@given(
    st.sampled_from(["a.mp4", "a.mkv", "a.ts"]),
    st.tuples(st.integers(16, 48), st.integers(16, 48)),
    st.lists(st.sampled_from([0.04, 0.05, 0.1, 0.4]), min_size=7, max_size=14),
    st.sampled_from([0, 0.5, 3600]),
)
def test_each_frame_comes_back_at_its_time(folder, name, halves, gaps, start_s):
    times, size = np.cumsum([0, *gaps]), tuple(2 * half for half in halves)
    frames = [picture(time, *size) for time in times]
    start_s *= name != "a.mp4"
    clip = read_clip(encode(folder / name, frames, times + start_s))
    assert (clip.width, clip.height) == size
    np.testing.assert_allclose(clip.times, times, atol=2e-3)
    for i, frame in enumerate(frames):
        assert np.abs(clip.rgb(i).astype(int) - frame).mean() < 4


@seeded(20)
@given(
    st.sampled_from(["a.mp4", "a.mkv"]),
    st.sampled_from([48, 50, 60, 120]),
    st.integers(1, 4),
    st.sampled_from([0, 1.3]),
)
def test_skipping_dropped_frames_changes_no_picture(folder, name, fps, b_frames, from_s):
    options = {"bf": str(b_frames), "b_strategy": "0", "g": "40"}
    path = encode(folder / name, scene(int(1.6 * fps), 48, 32, fps), fps=fps, options=options)

    def read():
        return [(t, p.y.tobytes()) for t, p in read_pictures(path, from_s=from_s)]

    quick = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Source, "_can_skip", lambda _: False)
        assert quick == read() != []


def test_dropped_frames_are_not_decoded(folder, monkeypatch):
    options = {"bf": "1", "b_strategy": "0", "sc_threshold": "0"}
    path = encode(folder / "a.mp4", scene(61, 48, 32, 60), fps=60, options=options)
    decoded = []
    monkeypatch.setattr("cricshot.video.source.check_size", lambda *size: decoded.append(size))
    # The size is checked once in the header, and then in each frame that is decoded.
    assert len(list(read_pictures(path))) == len(decoded) - 1 == 31


@seeded(100)
@given(st.sampled_from([50, 60, 120, 240]), st.lists(st.integers(1, 5), max_size=60))
def test_a_dropped_frame_is_never_far_from_a_kept_one(fps, gaps):
    dropper, times = FrameDropper(1 / fps), np.cumsum([0, *gaps]) / fps
    kept = [time for time in times if not dropper.drops(time)]
    for before, after in pairwise([*kept, np.inf]):
        assert times[times < after].max() - before < 1 / 30


@seeded(150)
@given(st.integers(2, 41), st.integers(2, 41), *[st.floats(-30, 60)] * 2, st.floats(0, 80))
def test_a_crop_is_the_same_without_converting_the_whole_frame(width, height, left, top, side):
    rng, half = np.random.default_rng(0), ((height + 1) // 2, (width + 1) // 2)
    planes = (rng.integers(256, size=s, dtype=np.uint8) for s in ((height, width), half, half))
    frame, square = Picture(*planes, ColourSpace()), np.array([left, top, left + side, top + side])
    whole = crop(frame.rgb(), square, 16)
    assert np.array_equal(crop_frame(frame, square, 16), whole)
    assert np.array_equal(crop_frame(clip_of([frame.rgb()], [0])[0], square, 16), whole)
