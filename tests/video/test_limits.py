"""Past a limit, a file is refused before any of it is decoded."""

from dataclasses import replace

import pytest

from cricshot.errors import VideoError
from cricshot.video import reader
from cricshot.video.limits import CLIP_LIMITS, SCAN_LIMITS, TooLongError
from cricshot.video.reader import read_clip
from cricshot.video.source import Source, open_source, read_pictures
from tests.videos import encode, scene

HEADERS = {"a.mp4": {}, "a.ts": {}, "no_duration.mkv": {"container_options": {"live": "1"}}}


@pytest.fixture
def no_decoding(monkeypatch):
    monkeypatch.setattr(Source, "frames", lambda *_: pytest.fail("The video was decoded."))


@pytest.mark.parametrize("name", HEADERS)
def test_a_long_video_is_refused(name, tmp_path, no_decoding):
    with pytest.raises(TooLongError, match=r"limit of 60 seconds.*`cricshot scan`"):
        read_clip(encode(tmp_path / name, scene(63, 32, 32), fps=1, **HEADERS[name]))


def test_a_video_of_exactly_the_limit_is_read(tmp_path):
    assert read_clip(encode(tmp_path / "a.mp4", scene(60, 32, 32), fps=1)).duration_s == 60


def test_a_long_video_can_be_streamed(tmp_path):
    path = encode(tmp_path / "a.mp4", scene(90, 32, 32), fps=1)
    assert [round(time) for time, _ in read_pictures(path)] == list(range(90))


def test_a_picture_beyond_8k_is_refused(tmp_path, no_decoding):
    with pytest.raises(VideoError, match=r"8200x16 pixels, beyond the limit of 8K"):
        read_clip(encode(tmp_path / "a.mp4", scene(2, 8200, 16)))


def test_a_huge_file_is_refused_unopened(tmp_path):
    with (tmp_path / "a.mp4").open("wb") as file:
        file.truncate(CLIP_LIMITS.file_bytes + 1)  # Sparse, so it takes no room.
    with pytest.raises(VideoError, match="larger than the limit of 16 GB"):
        read_clip(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("lower", [{"frames": 20}, {"pixels": 20 * 32 * 32}], ids=str)
def test_too_many_frames_are_refused(name, lower, tmp_path, monkeypatch, no_decoding):
    monkeypatch.setattr(reader, "CLIP_LIMITS", replace(CLIP_LIMITS, **lower))
    with pytest.raises(VideoError, match="more frames than the limit of 20 at 32x32"):
        read_clip(encode(tmp_path / name, scene(21, 32, 32), **HEADERS[name]))


@pytest.mark.parametrize("name", ["a.mp4", "no_duration.mkv"])
@pytest.mark.parametrize(
    ("lower", "message"), [({"frames": 20}, "more frames"), ({"duration_s": 20}, "longer")]
)
def test_measuring_a_long_video_refuses_it(name, lower, message, tmp_path, no_decoding):
    path = encode(tmp_path / name, scene(30, 32, 32), fps=1, **HEADERS[name])
    with (
        open_source(path, replace(SCAN_LIMITS, **lower)) as source,
        pytest.raises(VideoError, match=message),
    ):
        source.duration_s()


def test_decoding_stops_at_a_limit_whatever_the_header_says(tmp_path):
    path = encode(tmp_path / "a.mp4", scene(30, 32, 32), fps=1)
    with (
        open_source(path, replace(SCAN_LIMITS, duration_s=20)) as source,
        pytest.raises(VideoError, match="limit of 20 seconds"),
    ):
        list(source.frames())


@pytest.mark.parametrize(
    ("limits", "size", "rate"),
    [
        (CLIP_LIMITS, (1920, 1080), 240),
        (CLIP_LIMITS, (2160, 3840), 120),
        (CLIP_LIMITS, (7680, 4320), 30),
        (SCAN_LIMITS, (1920, 1080), 120),
        (SCAN_LIMITS, (3840, 2160), 60),
    ],
)
def test_a_camera_can_record_for_the_whole_time(limits, size, rate):
    count = limits.duration_s * rate
    limits.check_frames(count, size)
    with pytest.raises(VideoError):
        limits.check_frames(3 * count, size)
