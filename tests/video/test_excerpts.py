import errno
from io import FileIO

import av
import numpy as np
import pytest

from cricshot.errors import VideoError
from cricshot.video.excerpts import Span, read_excerpt, write_excerpts
from cricshot.video.source import open_source
from tests.videos import beeps, distinct, encode, flashes, joined, number_shown, numbered, with_bars

FRAMES = numbered(200)
SHORT_GROUPS = {"options": {"g": "12", "bf": "2"}}
FILES = {
    "a.mp4": SHORT_GROUPS,
    "late.mp4": SHORT_GROUPS | {"times": 3 + np.arange(200) / 25},
    "uneven.mkv": SHORT_GROUPS | {"times": np.cumsum(np.tile([0.03, 0.05, 0.07, 0.04], 50))},
    "one_keyframe.mov": {"options": {"g": "999", "sc_threshold": "0"}},
    "a.webm": {"codec": "libvpx-vp9", "options": {"g": "12"}},
    "a.avi": {"codec": "mpeg4", "options": {"g": "12"}},
    "b_frames.avi": SHORT_GROUPS,
    "a.ts": SHORT_GROUPS,
    "a.mpg": {"codec": "mpeg2video"} | SHORT_GROUPS,
    "a.flv": SHORT_GROUPS,
    "raw.h264": SHORT_GROUPS,
}


def shown(path, from_s=0):
    with open_source(path) as source:
        return [
            (round(time, 3), number_shown(frame.to_ndarray(format="rgb24")))
            for time, frame in source.frames(from_s)
        ]


def assert_every_start_agrees(path):
    whole = shown(path)
    for from_s in (0.5, 1.9, 4.51, 7.3, 60):
        assert shown(path, from_s) == [frame for frame in whole if frame[0] >= from_s]


@pytest.mark.parametrize("name", FILES)
def test_starting_late_gives_the_same_frames_at_the_same_times(name, tmp_path):
    assert_every_start_agrees(encode(tmp_path / name, FRAMES, **FILES[name]))


def test_starting_late_allows_for_a_clock_that_restarts(tmp_path):
    parts = [{"frames": part, **SHORT_GROUPS} for part in (FRAMES[:75], FRAMES[75:])]
    assert_every_start_agrees(joined(tmp_path / "joined.ts", *parts))


def test_fast_video_is_downsampled_alike_from_any_start(tmp_path):
    path = encode(tmp_path / "a.mp4", FRAMES, fps=60)
    for start_s in (1.51, 1.525):
        clip, _ = read_excerpt(path, Span(start_s, 1.6))
        assert [number_shown(clip.rgb(i)) for i in range(len(clip))] == [92, 94]


def test_a_failing_disk_is_not_taken_for_the_end(tmp_path, monkeypatch):
    class Failing(FileIO):
        broken = False

        def read(self, size):
            if self.broken:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    monkeypatch.setattr("cricshot.video.source.FileIO", Failing)
    with open_source(distinct(tmp_path / "a.mp4", 0, count=400)) as source:
        Failing.broken = True
        with pytest.raises(VideoError, match="could not be read to its end"):
            list(source.frames())


def test_an_excerpt_knows_its_place_and_has_no_bars(tmp_path):
    frames = [np.maximum(frame, 90) for frame in FRAMES]
    path = encode(tmp_path / "a.mp4", with_bars(frames, columns=32))
    clip, start_s = read_excerpt(path, Span(3.99, 4.99))
    assert (start_s, len(clip), clip.width) == (pytest.approx(4), 25, 160)
    assert number_shown(clip.rgb(0)) == 100
    with pytest.raises(VideoError, match="no pictures at that time"):
        read_excerpt(path, Span(20, 21))


@pytest.mark.parametrize(("name", "start_s"), [("a.mp4", 0), ("a.mkv", 0), ("late.ts", 5)])
def test_sound_stays_in_step_across_many_joins(name, start_s, tmp_path):
    moments = np.arange(1, 12)
    frames = [np.full((48, 64, 3), 255 * (i % 25 == 0 < i), np.uint8) for i in range(300)]
    times = start_s + np.arange(300) / 25
    path = encode(tmp_path / name, frames, times, beeps_s=start_s + moments, **SHORT_GROUPS)
    spans = [Span(moment - 0.333, moment + 0.347) for moment in moments[::-1]]
    write_excerpts(path, spans, reel := tmp_path / "reel.mp4")
    assert flashes(reel) == pytest.approx(0.32 + 0.68 * np.arange(11), abs=0.002)
    assert beeps(reel) == pytest.approx(flashes(reel), abs=0.025)


def test_a_silent_video_is_cut_without_a_soundtrack(tmp_path):
    path = encode(tmp_path / "a.mp4", FRAMES)
    [cut] = write_excerpts(path, [Span(7.5, 9)], part := tmp_path / "part.mp4")
    assert cut == pytest.approx((7.52, 8))
    assert [number for _, number in shown(part)] == list(range(188, 200))
    with av.open(part) as container:
        assert not container.streams.audio
