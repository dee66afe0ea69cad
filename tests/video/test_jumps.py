import numpy as np
import pytest

from cricshot.video.excerpts import Span, pictures_in
from cricshot.video.jumps import find_jumps
from tests import videos


@pytest.mark.parametrize(
    ("moments_s", "jumps"),
    [
        (np.arange(30) / 100, []),
        (np.arange(30) // 4 / 25, []),
        (np.zeros(30), []),
        (np.r_[0:12, 30:45] / 100, [12]),
    ],
    ids=["steady", "repeated frames", "still", "jump"],
)
def test_a_jump_is_told_from_movement(moments_s, jumps, tmp_path):
    path = videos.encode(tmp_path / "a.mp4", [videos.picture(time) for time in moments_s])
    assert find_jumps([picture for _, picture in pictures_in(path, Span(0, 9))]).tolist() == jumps
