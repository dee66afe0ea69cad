"""Darkness that is not a bar. The contract test has the bars that must go."""

import numpy as np
import pytest

from cricshot.video.reader import read_clip
from tests.videos import HEIGHT, WIDTH, encode, scene, with_bars

Y, X = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]


def lit(*masks):
    """The scene under lighting from 0 to 1: one (H, W) mask for all frames, or one for each."""
    lighting = np.broadcast_to(np.array(masks, float), (12, HEIGHT, WIDTH))[..., None]
    return list((np.array(scene()) * lighting).astype(np.uint8))


DARK = {
    "all black": lit(0 * X),
    "dim": lit(0 * X + 0.05),
    "fade in": lit(*(0 * X + i / 11 for i in range(12))),
    "night sky": lit(Y > -0.4),
    "spotlight": lit(np.hypot(X, Y) < 0.8),
    "light falling off": lit(np.clip(1 - 1.5 * abs(Y), 0, 1)),
    "dark grey surround": lit(np.where(abs(Y) < 0.6, 1, 0.06)),
    "square crossing black": lit(*((abs(X - x) < 0.2) & (abs(Y) < 0.3) for x in np.r_[-1:1:12j])),
    "bars that go away": with_bars(scene(6, height=HEIGHT - 40), rows=20) + scene(6),
}


@pytest.mark.parametrize("name", DARK)
def test_dark_scene_is_left_whole(name, tmp_path):
    clip = read_clip(encode(tmp_path / "a.mp4", DARK[name]))
    assert (len(clip), clip.width, clip.height) == (12, WIDTH, HEIGHT)
