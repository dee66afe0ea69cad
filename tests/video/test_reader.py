import os
import random
import socket
import struct

import cv2
import numpy as np
import pytest

from cricshot.errors import VideoError
from cricshot.video import reader
from cricshot.video.picture import Picture
from cricshot.video.reader import read_clip
from cricshot.video.source import Source
from tests.videos import FPS, HEIGHT, WIDTH, encode, encode_sound, picture, scene, with_bars

Y, X = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]


def holding(data):
    return lambda path: path.write_bytes(data)


def image(path):
    cv2.imwrite(str(path), picture(0))


def without_index(path):
    data = encode(path, scene()).read_bytes()
    path.write_bytes(data[: data.index(b"moov")])


def unknown_codec(path):
    data = encode(path, scene(), codec="mpeg4").read_bytes()
    path.write_bytes(data.replace(b"FMP4", b"ZZZZ"))


REFUSALS = {
    "missing.mp4": (lambda path: None, "does not exist"),
    "empty.mp4": (holding(b""), "empty"),
    "directory.mp4": (lambda path: path.mkdir(), "folder"),
    "fifo.mp4": (lambda path: os.mkfifo(path), "pipe"),
    "noise.mp4": (holding(random.Random(0).randbytes(5000)), "damaged"),
    "zeros.mp4": (holding(bytes(5000)), "damaged"),
    "notes.txt": (holding(b"Pitched up, and driven for four.\n" * 200), "not a video"),
    "no_index.mp4": (without_index, "damaged"),
    "unknown.avi": (unknown_codec, "codec"),
    "sound.m4a": (encode_sound, "sound but no video"),
    "sound.wav": (lambda path: encode_sound(path, "pcm_s16le"), "sound but no video"),
    "cover.mp4": (lambda path: encode_sound(path, cover=True), "sound but no video"),
    "cover.mp3": (lambda path: encode_sound(path, "mp3", cover=True), "sound but no video"),
    "cover.mkv": (lambda path: encode_sound(path, cover=True), "sound but no video"),
    "photo.jpg": (image, "still picture"),
    "photo.png": (image, "still picture"),
    "photo.webp": (image, "still picture"),
    "photo.gif": (lambda path: encode(path, scene(1), codec="gif", pix_fmt="rgb8"), "still"),
    "photo.mp4": (lambda path: encode(path, scene(1)), "still picture"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal_is_one_sentence_naming_the_cause(name, tmp_path):
    make, cause = REFUSALS[name]
    make(tmp_path / name)
    with pytest.raises(VideoError, match=cause) as caught:
        read_clip(tmp_path / name)
    sentence = str(caught.value)
    assert sentence.endswith(".") and sentence.count(".") == 1 and os.sep not in sentence


@pytest.mark.parametrize("recognised", [True, False], ids=["recognised", "left_to_ffmpeg"])
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat"])
def test_playlist_opens_no_other_file_or_address(name, recognised, tmp_path, monkeypatch):
    if not recognised:
        monkeypatch.setattr("cricshot.video.source._PLAYLIST_STARTS", ())
    monkeypatch.chdir(tmp_path)
    other = encode(tmp_path / "other.ts", scene())
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        for text in (
            "ffconcat version 1.0\nfile other.ts\n",
            hls.format(other),
            hls.format(address),
        ):
            (tmp_path / name).write_text(text)
            with pytest.raises(VideoError, match="playlist" if recognised else "not a video"):
                read_clip(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("counted", [True, False], ids=["counted_first", "miscounted"])
@pytest.mark.parametrize("bars", [0, 16])
def test_a_long_clip_is_packed_and_keeps_its_size(counted, bars, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CLIP_BYTES", 200_000)
    if not counted:
        monkeypatch.setattr(Source, "packets", lambda _: iter(()))
    clip = read_clip(encode(tmp_path / "a.mp4", with_bars(scene(40), rows=bars)))
    assert (len(clip), clip.width, clip.height) == (40, 160, 96)
    assert sum(map(len, clip[39].planes)) <= 200_000 / 40
    assert np.abs(clip.rgb(39).astype(int) - picture(39 / FPS)).mean() < 3


def test_long_soundtrack_does_not_pack_a_short_clip(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CLIP_BYTES", 400_000)
    assert isinstance(read_clip(encode(tmp_path / "a.mkv", scene(), sound_s=30))[0], Picture)


def test_metadata_in_another_encoding_is_ignored(tmp_path):
    path = encode(tmp_path / "a.mp4", scene())
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xff\xfe\xe9"))
    assert len(read_clip(path)) == 12


def test_display_matrix_of_zeros_is_ignored(tmp_path):
    path = encode(tmp_path / "a.mp4", scene())
    identity = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    path.write_bytes(path.read_bytes().replace(identity, bytes(36)))
    assert np.abs(read_clip(path).rgb(0).astype(int) - picture(0)).mean() < 3


DAMAGEABLE = {
    "a.mp4": {"container_options": {"movflags": "+faststart"}, "options": {"g": "8"}},
    "a.mkv": {"options": {"g": "8"}},
    "a.ts": {"options": {"g": "8"}},
    "a.avi": {"codec": "mpeg4"},
    "a.webm": {"codec": "libvpx-vp9"},
    "a.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}


@pytest.mark.parametrize("name", DAMAGEABLE)
def test_truncated_file_gives_the_frames_that_decode(name, tmp_path):
    path = encode(tmp_path / name, scene(30), **DAMAGEABLE[name])
    whole, data = read_clip(path), path.read_bytes()
    counts = []
    for length in [*sorted(random.Random(name).sample(range(1, len(data)), 12)), len(data) - 200]:
        path.write_bytes(data[:length])
        try:
            clip = read_clip(path)
        except VideoError:
            assert not counts, "A shorter cut of the file was read."
            continue
        counts.append(len(clip))
        assert np.array_equal(clip.rgb(0), whole.rgb(0)) or len(clip) == 1
        np.testing.assert_allclose(clip.times * FPS, (clip.times * FPS).round(), atol=0.01)
    assert counts[-1] >= 28 and counts[0] < 20


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi"])
def test_reading_goes_on_after_damage(name, tmp_path):
    path = encode(tmp_path / name, scene(40), **DAMAGEABLE[name])
    whole, data = read_clip(path), bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 600] = random.Random(0).randbytes(600)
    path.write_bytes(data)
    clip = read_clip(path)
    assert len(clip) >= 30
    assert np.array_equal(clip.rgb(len(clip) - 1), whole.rgb(39))


def test_every_public_test_video_is_read(data_dir):
    shapes = {}
    for path in sorted((data_dir / "formats").iterdir()):
        clip = read_clip(path)
        assert clip.rgb(len(clip) - 1).shape == (clip.height, clip.width, 3), path.name
        assert len(clip) >= 10, path.name
        shapes[path.name] = len(clip), clip.width, clip.height
    assert shapes["nasa_13013_rotated.mp4"] == (17, 270, 480)
    assert shapes["discard_first_keyframe.mp4"] == (25, 64, 64)
    assert shapes["testsrc2_odd_height_and_width_vp9.mp4"] == (25, 321, 241)
    assert shapes["video_sample.ogg"] == shapes["video_sample.avi"] == (150, 480, 270)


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
