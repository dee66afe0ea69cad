from fractions import Fraction

import av
import numpy as np
import pytest

from cricshot.video.playable import write_playable
from tests import videos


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


def test_a_fast_camera_is_thinned_to_60(tmp_path):
    source = videos.encode(tmp_path / "a.mp4", videos.numbered(17), fps=240)
    assert write_playable(source, tmp_path / "out.mp4") == 60
    assert played(tmp_path / "out.mp4")[1] == [0, 4, 8, 12, 16]
