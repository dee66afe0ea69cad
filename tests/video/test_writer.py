from fractions import Fraction

import av
import numpy as np
import pytest

from cricshot.video.reader import read_clip
from cricshot.video.writer import write_playable, write_video
from tests import videos
from tests.videos import scene

FRAMES = scene(4)


def test_video_is_what_browsers_play(tmp_path):
    path = tmp_path / "a.mp4"
    write_video(path, scene(4, 161, 97), np.arange(4) / 25)
    with av.open(path) as container:
        stream = container.streams.video[0]
        frame = next(container.decode(stream))
        assert (stream.codec_context.name, frame.format.name) == ("h264", "yuv420p")
        assert (frame.width, frame.height, frame.pts, stream.average_rate) == (162, 98, 0, 25)
        assert {frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range} == {1}
        assert container.duration == 160_000
    data = path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


@pytest.mark.parametrize("name", ["a.mp4", "12:30 é %d", "-a.webm"])
def test_pixels_and_uneven_times_come_back(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(name, iter(FRAMES), [2.0, 2.04, 2.2, 2.25])
    clip = read_clip(name)
    np.testing.assert_allclose(clip.times, [0, 0.04, 0.2, 0.25], atol=1e-4)
    assert all(np.abs(clip.rgb(i).astype(int) - FRAMES[i]).mean() < 3 for i in range(4))


def test_one_frame_is_enough(tmp_path):
    write_video(tmp_path / "a.mp4", FRAMES[:1], [0])
    with av.open(tmp_path / "a.mp4") as container:
        assert len(list(container.decode(video=0))) == 1


@pytest.mark.parametrize(
    ("frames", "times"),
    [
        ([], []),
        (FRAMES, [0, 1]),
        (FRAMES[:2], [0, 1, 2]),
        (FRAMES[:2], [1, 1]),
        (FRAMES[:2], [0, np.nan]),
        ([FRAMES[0], FRAMES[1][2:]], [0, 1]),
        ([FRAMES[0] / 255], [0]),
    ],
)
def test_nonsense_is_refused_and_leaves_no_file(frames, times, tmp_path):
    with pytest.raises(ValueError):
        write_video(tmp_path / "a.mp4", frames, times)
    assert not list(tmp_path.iterdir())


def played(path):
    with av.open(path) as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].codec_context.name == "h264"
    return [f.time for f in frames], [
        videos.number_shown(f.to_ndarray(format="rgb24")) for f in frames
    ]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("fps", [25, Fraction(30000, 1001), 60])
def test_every_frame_keeps_its_number(tmp_path, name, fps):
    source = videos.encode(tmp_path / name, videos.numbered(70), fps=fps)
    assert write_playable(source, tmp_path / "out.mp4") == pytest.approx(float(fps), abs=1e-6)
    times, numbers = played(tmp_path / "out.mp4")
    assert numbers == list(range(70))
    assert times == pytest.approx(np.arange(70) / float(fps), abs=1e-4)


def test_a_late_start_and_a_stall_become_a_steady_rate_from_zero(tmp_path):
    times = 3 + np.array([0, 1, 2, 3, 4, 7, 8, 9]) / 25
    source = videos.encode(tmp_path / "a.mp4", videos.numbered(8), times)
    assert write_playable(source, tmp_path / "out.mp4") == 25
    times, numbers = played(tmp_path / "out.mp4")
    assert (times[0], numbers) == (0, [0, 1, 2, 3, 4, 4, 5, 5, 6, 7])


def test_a_fast_camera_is_downsampled_to_60(tmp_path):
    source = videos.encode(tmp_path / "a.mp4", videos.numbered(17), fps=240)
    assert write_playable(source, tmp_path / "out.mp4") == 60
    assert played(tmp_path / "out.mp4")[1] == [0, 4, 8, 12, 16]
