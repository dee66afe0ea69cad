import av
import numpy as np
import pytest

from cricshot.video.reader import read_clip
from cricshot.video.writer import write_video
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
