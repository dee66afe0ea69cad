"""Every awkward video must give the same Clip as a clean one."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from cricshot.video.reader import read_clip
from tests.videos import COUNT, FPS, encode, joined, picture, scene, with_bars

SCENE = scene()
TIMES = np.arange(COUNT) / FPS
UNEVEN = np.cumsum([0, 0.04, 0.08, 0.035, 0.2, 0.04, 0.05, 0.04, 0.1, 0.04, 0.06, 0.04])
ODD = scene(width=161, height=97)
PORTRAIT = scene(width=96, height=160)
FADE = [(frame * min(1, i / 6)).astype(np.uint8) for i, frame in enumerate(SCENE)]
HD = scene(2, 1280, 720)
WIDE = scene(2, 800, 448)


@dataclass
class Case:
    name: str
    frames: list = field(default_factory=lambda: SCENE)
    how: dict = field(default_factory=dict)
    clean: list = field(default_factory=lambda: SCENE)
    clean_times: np.ndarray | None = None
    levels: float = 3  # The most that a frame may differ from its clean's, on average.
    parts: tuple = ()

    def write(self, folder):
        if self.parts:
            return joined(folder / self.name, *self.parts)
        return encode(folder / self.name, self.frames, **self.how)


def turned(degrees, mirrored=False, frames=SCENE):
    """What a camera stores for the scene when it asks for that turn, then that mirroring."""
    return [np.rot90(frame[:, ::-1] if mirrored else frame, -degrees // 90) for frame in frames]


def marked(frames, rows, columns):
    for frame in frames:
        frame[rows, columns] = 255
    return frames


def hdr(transfer):
    """The scene in 16-bit BT.2020 with white at 203 nits, by the formulas of BT.2100 and 2087."""
    gamut = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    light = (np.array(SCENE) / 255) ** 2.4 @ np.transpose(gamut)
    if transfer == "pq":
        power = (light * 203 / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    elif transfer == "hlg":
        shown = light * 203 / 1000
        seen = shown * (shown @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * seen - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(seen <= 1 / 12, np.sqrt(3 * seen), bright)
    else:
        signal = light ** (1 / 2.4)
    how = {"codec": "libx265", "pix_fmt": "yuv420p10le", "matrix": "bt2020"}
    how["tags"] = {"color_primaries": 9, "color_trc": {"pq": 16, "hlg": 18, "sdr": 14}[transfer]}
    return list((signal * 65535).round().astype(np.uint16)), how


def fast(fps, suffix, kept_fps):
    count = 6 * fps // kept_fps
    clean, times = scene(6, fps=kept_fps), np.arange(6) / kept_fps
    return Case(f"{fps}fps{suffix}", scene(count, fps=fps), {"fps": fps}, clean, times)


NAMES = [
    "कवर ड्राइव 🏏.mp4",
    "12:30:05.mp4",
    "frame%d.png",
    "-i.mp4",
    "no_extension",
    "wrong.jpg",
    "wrong.m3u8",
    "wrong.txt",
    "concat:a.mp4|b.mp4",
    "file:a.mp4",
    "data:a.mp4",
]

CASES = [
    Case("plain.mov"),
    Case("plain.mkv"),
    Case("plain.ts"),
    Case("plain.flv"),
    Case("mpeg4.avi", how={"codec": "mpeg4"}),
    Case("b_frames.avi", how={"options": {"x264-params": "bframes=3:b-adapt=0"}}),
    Case("mjpeg.avi", how={"codec": "mjpeg", "pix_fmt": "yuvj422p", "full_range": True}),
    Case("mpeg2.mpg", how={"codec": "mpeg2video"}),
    Case("rgb.mov", how={"codec": "png", "pix_fmt": "rgba"}),
    Case("dithered.gif", how={"codec": "gif", "pix_fmt": "rgb8"}, levels=14),
    Case("no_duration.webm", how={"codec": "libvpx-vp9", "container_options": {"live": "1"}}),
    Case("fragments.mp4", how={"container_options": {"movflags": "frag_keyframe+empty_moov"}}),
    Case("hevc.mp4", how={"codec": "libx265"}),
    Case("ten_bit.mp4", how={"pix_fmt": "yuv420p10le"}),
    Case("cover_art.mp4", how={"cover": True, "sound_s": 0.5}),
    Case("cover_art_first.mkv", how={"cover": True}),
    Case("long_soundtrack.mkv", how={"sound_s": 62}),
    # Time
    Case("late_start.mp4", how={"times": TIMES + 7}),
    Case("late_start.mkv", how={"times": TIMES + 100}),
    Case("late_start.ts", how={"times": TIMES + 5000}),
    Case("no_timestamps.h264"),
    Case("no_timestamps.hevc", how={"codec": "libx265"}),
    Case("variable.mkv", how={"times": UNEVEN}, clean_times=UNEVEN),
    Case("clock_restarts.ts", parts=({"frames": SCENE[:6]}, {"frames": SCENE[6:]})),
    Case("clock_jumps.ts", how={"times": TIMES + 900 * (np.arange(COUNT) >= 6)}),
    fast(50, ".mp4", 25),
    fast(60, ".mkv", 30),
    fast(240, ".mkv", 30),
    # ColourSpace
    Case("bt601.mp4", how={"matrix": "bt601"}),
    Case("bt709.mp4", how={"matrix": "bt709"}),
    Case("bt709_full.mp4", how={"matrix": "bt709", "full_range": True}),
    Case("bt709_422.mp4", how={"matrix": "bt709", "pix_fmt": "yuv422p"}),
    Case("full.webm", how={"codec": "libvpx-vp9", "full_range": True}),
    Case("full_ten_bit.mp4", how={"matrix": "bt709", "full_range": True, "pix_fmt": "yuv420p10le"}),
    Case("bt2020.mp4", *hdr("sdr"), levels=4),
    Case("hlg.mov", *hdr("hlg"), levels=6),
    Case("pq.mp4", *hdr("pq"), levels=6),
    # Shape
    *(
        Case(
            f"turn_{degrees}_{mirror}.mp4", turned(degrees, mirror), {"rotation": (degrees, mirror)}
        )
        for degrees in (0, 90, 180, 270)
        for mirror in (False, True)
    ),
    Case("portrait.mov", turned(270, frames=PORTRAIT), {"rotation": (270,)}, PORTRAIT),
    Case("odd.webm", ODD, {"codec": "libvpx-vp9"}, ODD),
    Case("wide_pixels.mp4", scene(width=120), {"pixel_aspect": Fraction(4, 3)}),
    Case("narrow_pixels.ts", scene(width=320), {"pixel_aspect": Fraction(1, 2)}),
    Case(
        "wide_pixels_turned.mp4",
        turned(90, frames=scene(height=48)),
        {"pixel_aspect": Fraction(2), "rotation": (90,)},
    ),
    Case(
        "size_changes.ts",
        parts=({"frames": SCENE[:6]}, {"frames": scene(COUNT, 320, 192)[6:], "times": TIMES[6:]}),
    ),
    Case(
        "shape_changes.ts",
        parts=({"frames": SCENE[:6]}, {"frames": scene(width=64)[6:], "times": TIMES[6:]}),
        clean=SCENE[:6] + with_bars(scene(width=64)[6:], columns=48),
    ),
    Case("1080p.mp4", scene(2, 1920, 1080), clean=HD),
    # Bars
    Case("letterbox.mp4", with_bars(SCENE, rows=22)),
    Case("letterbox_odd.mp4", with_bars(SCENE, rows=11)),
    Case("letterbox_rough.mp4", with_bars(SCENE, rows=22), {"options": {"crf": "30"}}, levels=6),
    Case("letterbox_full.mp4", with_bars(SCENE, rows=22), {"full_range": True}),
    Case("letterbox_fade.mp4", with_bars(FADE, rows=22), clean=FADE),
    Case("letterbox_turned.mp4", turned(90, frames=with_bars(SCENE, rows=94)), {"rotation": (90,)}),
    Case("letterbox_large.mp4", with_bars(WIDE, rows=300), clean=WIDE),
    Case("pillarbox.mp4", with_bars(PORTRAIT, columns=94), clean=PORTRAIT),
    Case("windowbox.mp4", with_bars(SCENE, rows=14, columns=26)),
    Case("logo.mp4", marked(with_bars(SCENE, rows=24), slice(4, 16), slice(120, 150))),
    Case("watermark.mp4", marked(with_bars(SCENE, columns=40), slice(80, 90), slice(204, 236))),
]


def assert_same(clip, clean, levels=3):
    assert (len(clip), clip.width, clip.height) == (len(clean), clean.width, clean.height)
    assert clip.times.dtype == np.float64 and clip.times[0] == 0
    np.testing.assert_allclose(clip.times, clean.times, atol=0.001)
    assert clip.duration_s == pytest.approx(clean.duration_s, abs=0.002)
    midpoints = (clean.times[:-1] + clean.times[1:]) / 2
    assert [clip.index_at(t) for t in midpoints] == list(range(len(clean) - 1))
    for i in range(len(clip)):
        rgb = clip.rgb(i)
        assert rgb.dtype == np.uint8 and rgb.shape == (clip.height, clip.width, 3)
        assert np.abs(rgb.astype(int) - clean.rgb(i)).mean() < levels, f"frame {i}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_awkward_video_reads_like_its_clean_twin(case, tmp_path):
    pix_fmt = "yuv444p" if case.clean[0].shape[0] % 2 else "yuv420p"
    clean = read_clip(encode(tmp_path / "clean.mp4", case.clean, case.clean_times, pix_fmt=pix_fmt))
    assert (clean.height, clean.width) == case.clean[0].shape[:2]
    assert_same(read_clip(case.write(tmp_path)), clean, case.levels)


def test_clean_twin_shows_what_was_filmed(tmp_path):
    clip = read_clip(encode(tmp_path / "a.mp4", SCENE, UNEVEN))
    np.testing.assert_allclose(clip.times, UNEVEN, atol=1e-4)
    for i in range(COUNT):
        assert np.abs(clip.rgb(i).astype(int) - picture(i / FPS)).mean() < 1.5


@pytest.mark.parametrize("name", NAMES)
def test_any_file_name_will_do(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = encode(tmp_path / "clean.mp4", SCENE)
    Path(name).write_bytes(clean.read_bytes())
    assert_same(read_clip(name), read_clip(clean))
