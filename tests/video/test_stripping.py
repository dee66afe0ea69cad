from fractions import Fraction

import av
import numpy as np
import pytest

from cricshot.video.reader import read_clip
from cricshot.video.stripping import write_stripped
from tests import videos

SECRET = "Filmed at Chepauk"
UNEVEN = 2 + np.cumsum([0, *[0.04, 0.04, 0.08] * 3, 0.04, 0.04])
HLG = {"color_trc": 18, "color_primaries": 9}


def pictures(clip):
    return np.stack([clip.rgb(i) for i in range(len(clip))])


def tagged(source, target, note):
    """A copy with the secret in its tags, and with a `note` before each frame."""
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        new.metadata["title"] = stream.metadata["handler_name"] = SECRET
        for packet in (packet for packet in old.demux(video=0) if packet.size):
            noted = av.Packet(note + bytes(packet))
            for name in ("pts", "dts", "time_base", "duration", "is_keyframe"):
                setattr(noted, name, getattr(packet, name))
            noted.stream = stream
            new.mux(noted)
    return target


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"times": UNEVEN, "sound_s": 3, "cover": True, "rotation": (90, True)}),
        ("a.mov", {"codec": "libx265", "pix_fmt": "yuv420p10le", "tags": HLG}),
        ("a.mov", {"codec": "prores", "pix_fmt": "yuv422p10le"}),
        ("a.mkv", {"pixel_aspect": Fraction(4, 3), "rotation": (180,)}),
        ("a.webm", {"codec": "libvpx-vp9"}),
        ("a.ts", {"sound_s": 1}),
        ("a.flv", {}),
        ("a.h264", {}),
        ("a.avi", {"codec": "mpeg4", "options": {"bf": "2"}}),
        ("a.mxf", {"codec": "mpeg2video"}),
    ],
)
def test_the_very_same_pictures_are_kept_and_no_other_track(tmp_path, name, options):
    source = videos.encode(tmp_path / name, videos.scene(), **options)
    copy = write_stripped(source, tmp_path / "copy")
    before, after = read_clip(source), read_clip(copy)
    assert np.array_equal(pictures(after), pictures(before))
    assert after.times + after.start_s == pytest.approx(before.times + before.start_s, abs=0.001)
    with av.open(copy) as container:
        assert [stream.type for stream in container.streams] == ["video"]
    assert b"x264" not in copy.read_bytes()
    assert b"x265" not in copy.read_bytes()


_MESSAGE = bytes([5, 16 + len(SECRET)]) + b"u" * 16 + SECRET.encode() + b"\x80"


def sized(unit):
    return len(unit).to_bytes(4) + unit


@pytest.mark.parametrize(
    ("codec", "note"),
    [
        ("libx264", sized(b"\x06" + _MESSAGE)),
        ("libx264", sized(b"\x06\x06\x01\xc4" + _MESSAGE)),
        ("libx265", sized(b"\x4e\x01" + _MESSAGE)),
        ("mpeg4", b"\0\0\1\xb2" + SECRET.encode()),
    ],
    ids=["H.264", "behind a recovery point", "HEVC", "MPEG-4"],
)
def test_tags_and_notes_among_the_frames_go(tmp_path, codec, note):
    plain = videos.encode(tmp_path / "plain.mp4", videos.scene(), codec=codec)
    source = tagged(plain, tmp_path / "a.mp4", note=note)
    assert source.read_bytes().count(SECRET.encode()) == 2 + videos.COUNT
    copy = write_stripped(source, tmp_path / "copy")
    assert SECRET.encode() not in copy.read_bytes()
    assert np.array_equal(pictures(read_clip(copy)), pictures(read_clip(plain)))


def test_what_cannot_be_copied_safely_is_encoded_again(tmp_path):
    options = {"codec": "mjpeg", "pix_fmt": "yuvj420p", "rotation": (90,)}
    source = videos.encode(tmp_path / "a.mov", videos.scene(), UNEVEN, **options)
    joined = videos.joined(tmp_path / "b.ts", *[{"frames": videos.scene()}] * 2)
    for path in (source, joined):
        before, after = read_clip(path), read_clip(write_stripped(path, tmp_path / "copy"))
        assert np.abs(pictures(after).astype(int) - pictures(before)).mean() < 3
        assert [after.start_s, *after.times] == pytest.approx([before.start_s, *before.times])
