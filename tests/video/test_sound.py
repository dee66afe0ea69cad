import pickle

import av
import numpy as np
import pytest

from cricshot.video.excerpts import Span, read_excerpt
from cricshot.video.reader import read_clip, read_frames
from cricshot.video.sound import SAMPLES_PER_S, Soundtrack
from cricshot.video.source import Source
from tests.videos import encode, numbered

FRAMES = numbered(125, 32, 16)


def beeping(path, start_s=0):
    """Five seconds of video, with beeps 1 and 4 seconds after its first frame."""
    times, beeps_s = start_s + np.arange(125) / 25, [start_s + 1, start_s + 4]
    return encode(path, FRAMES, times, beeps_s=beeps_s, options={"g": "12", "bf": "2"})


def beep_s(clip, from_s, to_s):
    samples = clip.sound(from_s, to_s)
    assert samples.shape == (round((to_s - from_s) * SAMPLES_PER_S),)
    return from_s + np.argmax(np.abs(samples) > 0.15) / SAMPLES_PER_S


@pytest.mark.parametrize(("name", "start_s"), [("a.mp4", 0), ("a.mkv", 2), ("a.ts", 5)])
def test_clips_and_excerpts_are_heard_on_their_own_clocks(name, start_s, tmp_path, monkeypatch):
    clip = read_clip(path := beeping(tmp_path / name, start_s))
    excerpt, first_s = read_excerpt(path, Span(3.5, 4.5))
    monkeypatch.delattr(Source, "_decode")
    assert beep_s(clip, -1, 2) == pytest.approx(1, abs=0.003)
    assert beep_s(clip, 3.5, 7) == pytest.approx(4, abs=0.003)
    assert beep_s(excerpt, 0, 1) == pytest.approx(4 - first_s, abs=0.003)
    assert beep_s(excerpt, -3, 0) == pytest.approx(1 - first_s, abs=0.003)


def test_a_picture_that_starts_after_its_sound_is_heard_in_step(tmp_path):
    with av.open(beeping(tmp_path / "a.mp4")) as a, av.open(late := tmp_path / "b.mp4", "w") as b:
        streams = [b.add_stream_from_template(stream) for stream in a.streams]
        for packet in filter(lambda packet: packet.size, a.demux()):
            delay = round(2 / packet.time_base) * (packet.stream.type == "video")
            packet.pts, packet.dts = packet.pts + delay, packet.dts + delay
            packet.stream = streams[packet.stream_index]
            b.mux(packet)
    clip = read_clip(late)
    assert clip.start_s == pytest.approx(2)
    assert beep_s(clip, 0, 3) == pytest.approx(2, abs=0.003)
    assert beep_s(clip, -2, 0) == pytest.approx(-1, abs=0.003)


def test_there_is_no_sound_in_memory_or_in_a_silent_file(tmp_path):
    assert read_frames(FRAMES[:5], 25).sound(0, 1) is None
    assert read_clip(encode(tmp_path / "a.mp4", FRAMES[:5])).sound(0, 1) is None
    assert read_clip(encode(tmp_path / "b.mp4", FRAMES[:5], sound_s=1)).sound(0, 1) is None


def test_a_damaged_soundtrack_or_a_lost_file_gives_none(tmp_path):
    data = bytearray((path := beeping(tmp_path / "a.mp4")).read_bytes())
    with av.open(path) as container:
        for packet in filter(lambda packet: packet.size, container.demux(audio=0)):
            data[packet.pos : packet.pos + packet.size] = b"\x55" * packet.size
    whole = read_clip(path)
    path.write_bytes(data)
    assert len(damaged := read_clip(path)) == 125
    assert damaged.sound(0, 5) is None
    path.unlink()
    assert whole.sound(0, 5) is None


def test_sound_outlasts_a_change_of_folder_and_of_process(tmp_path, monkeypatch):
    beeping(tmp_path / "a.mp4")
    monkeypatch.chdir(tmp_path)
    sound = pickle.dumps(Soundtrack("a.mp4", 0))
    monkeypatch.chdir(tmp_path.parent)
    assert np.abs(pickle.loads(sound)(1.02, 1.08)).max() > 0.3


@pytest.mark.parametrize(("name", "is_heard"), [("a.mp4", True), ("a.ts", False)])
def test_only_the_start_of_a_file_with_no_index_is_heard(name, is_heard, tmp_path, monkeypatch):
    monkeypatch.setattr("cricshot.video.sound.MAX_DURATION_S", 2)
    assert (read_clip(beeping(tmp_path / name)).sound(3.5, 4.5) is not None) == is_heard
