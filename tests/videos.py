"""Makes small videos for tests, so that the repository needs no footage.

path = encode(tmp_path / "a.mp4", scene())
"""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition

from cricshot.video.clip import Clip
from cricshot.video.picture import scaled, window

WIDTH, HEIGHT, FPS, COUNT = 160, 96, 25, 12

# Near lossless, so that a difference between two videos is the reader's doing.
CODEC_OPTIONS = {
    "libx264": {"crf": "8", "preset": "veryfast"},
    "libx265": {"crf": "8", "preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "libvpx-vp9": {"crf": "8", "b": "0", "deadline": "realtime", "cpu-used": "8"},
    "mpeg4": {"qmin": "1", "qmax": "2"},
    "mpeg2video": {"qmin": "1", "qmax": "2"},
    "mjpeg": {"qmin": "1", "qmax": "2"},
}
# FFmpeg's number for each colour matrix, and PyAV's name for it.
MATRICES = {"bt601": (6, "ITU601"), "bt709": (1, "ITU709"), "bt2020": (9, "BT2020")}


def picture(t, width=WIDTH, height=HEIGHT):
    """(H, W, 3) RGB at `t` seconds: a ball crossing a field that has no symmetry, at any size."""
    y, x = np.meshgrid(
        (np.arange(height) + 0.5) / height, (np.arange(width) + 0.5) / width, indexing="ij"
    )
    field = np.stack([40 + 170 * x, 190 - 140 * y, 50 + 110 * x * y], axis=-1)
    distance = np.hypot(x - 0.15 - (1.5 * t) % 0.7, y - 0.4)
    ball = np.clip((0.16 - distance) / 0.05, 0, 1)[..., None]
    return (field * (1 - ball) + 225 * ball).round().astype(np.uint8)


def scene(count=COUNT, width=WIDTH, height=HEIGHT, fps=FPS):
    """A list of `count` pictures, `fps` to the second."""
    return [picture(i / fps, width, height) for i in range(count)]


@dataclass(frozen=True, eq=False)
class RgbFrame:
    """Stands in for a `Picture`, and holds RGB pixels exactly, where YUV would round them."""

    pixels: np.ndarray

    @property
    def size(self):
        return self.pixels.shape[1::-1]

    def rgb(self):
        return self.pixels.copy()

    def rgb_of(self, box):
        return window(self.pixels, box).copy()

    def rgb_at(self, width, height):
        return scaled(self.pixels, (width, height))


def clip_of(frames, times):
    """A clip of exactly these (H, W, 3) uint8 frames."""
    return Clip([RgbFrame(np.array(frame, order="C")) for frame in frames], times)


def with_bars(frames, rows=0, columns=0):
    """The frames with that many black rows above and below, and columns on each side."""
    return [np.pad(frame, ((rows, rows), (columns, columns), (0, 0))) for frame in frames]


def encode(
    path,
    frames,
    times=None,
    *,
    fps=FPS,
    codec="libx264",
    format=None,
    pix_fmt="yuv420p",
    options=None,
    container_options=None,
    matrix=None,
    full_range=False,
    tags=None,
    rotation=None,
    pixel_aspect=None,
    sound_s=0,
    beeps_s=None,
    cover=False,
):
    """Write RGB frames (uint8 or uint16) to `path`, and return it.

    `times` are seconds (default: `fps` a second from 0). `rotation` is the arguments of PyAV's
    `set_display_rotation`; `tags` are attributes of the codec context, such as `color_trc`.
    """
    times = np.arange(len(frames)) / float(fps) if times is None else times
    # AVI and the MPEG codecs count in frames; the others can take any time.
    whole = codec.startswith("mpeg") or (format or Path(path).suffix[1:]) == "avi"
    time_base = 1 / Fraction(fps) if whole else Fraction(1, 90_000)
    with av.open(f"file:{path}", "w", format, container_options=container_options) as container:
        art = _add_cover(container) if cover else None
        stream = container.add_stream(codec, fps, CODEC_OPTIONS.get(codec, {}) | (options or {}))
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.time_base, context.thread_count = pix_fmt, time_base, 1
        conversion = {"format": pix_fmt, "threads": 1}
        if matrix:
            context.colorspace, conversion["dst_colorspace"] = MATRICES[matrix]
        if pix_fmt.startswith("yuv"):
            context.color_range = conversion["dst_color_range"] = 2 if full_range else 1
        for name, value in (tags or {}).items():
            setattr(context, name, value)
        if rotation:
            stream.set_display_rotation(*rotation)
        if pixel_aspect:
            context.sample_aspect_ratio = pixel_aspect
        sound_s = sound_s if beeps_s is None else times[-1]
        rate = 8000 if beeps_s is None else 44_100
        sound = container.add_stream("aac", rate, layout="mono") if sound_s else None

        if art:
            _mux_cover(container, art)
        if beeps_s is not None:
            _mux_beeps(container, sound, times[0], sound_s, beeps_s)
        for rgb, time in zip(frames, times, strict=True):
            source = "rgb24" if rgb.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), source)
            frame = frame.reformat(**conversion)
            frame.pts, frame.time_base = round(time / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound and beeps_s is None:
            _mux_silence(container, sound, sound_s)
    return Path(path)


def encode_sound(path, codec="aac", cover=False):
    """Write half a second of sound with no video, and return the path."""
    with av.open(f"file:{path}", "w") as container:
        sound = container.add_stream(codec, 8000, layout="mono")
        if cover:
            _mux_cover(container, _add_cover(container))
        _mux_silence(container, sound, 0.5)
    return Path(path)


def joined(path, *parts):
    """Write MPEG-TS recordings end to end; each part is a dict of arguments for `encode`."""
    data = b"".join(encode(path, format="mpegts", **part).read_bytes() for part in parts)
    Path(path).write_bytes(data)
    return Path(path)


def _add_cover(container):
    stream = container.add_stream("mjpeg", 1)
    stream.width, stream.height, stream.pix_fmt = 320, 320, "yuvj420p"
    stream.disposition = Disposition.attached_pic
    return stream


def _mux_cover(container, stream):
    frame = av.VideoFrame.from_ndarray(np.full((320, 320, 3), 200, np.uint8), "rgb24")
    container.mux([*stream.encode(frame), *stream.encode()])


def _mux_silence(container, stream, seconds):
    frame = av.AudioFrame.from_ndarray(np.zeros((1, int(8000 * seconds)), np.int16), "s16", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux([*stream.encode(frame), *stream.encode()])


def _mux_beeps(container, stream, start_s, end_s, beeps_s):
    times = np.arange(start_s, end_s, 1 / stream.rate)
    sounding = sum((times >= beep) & (times < beep + 0.1) for beep in beeps_s)
    samples = (20_000 * sounding * np.sin(2 * np.pi * 880 * times)).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
    frame.sample_rate, frame.pts = stream.rate, round(start_s * stream.rate)
    frame.time_base = Fraction(1, stream.rate)
    container.mux([*stream.encode(frame), *stream.encode()])


def flashes(path):
    """When a video's white frames are shown."""
    with av.open(path) as container:
        frames = container.decode(video=0)
        return [frame.time for frame in frames if frame.to_ndarray(format="gray").mean() > 200]


def beeps(path):
    """When each loud sound starts."""
    with av.open(path) as container:
        loud = np.concatenate(
            [
                frame.time + np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.15) / frame.rate
                for frame in container.decode(audio=0)
            ]
        )
    return loud[np.diff(loud, prepend=-1) > 0.2].tolist()


def distinct(path, seed, count=COUNT, fps=FPS, **options):
    """A small video that is like no other seed's: blotches that change."""
    rng = np.random.default_rng(seed)
    ground, *moves = rng.integers(0, 128, (count + 1, 6, 10, 3), np.uint8)
    frames = [np.kron(ground + move, np.ones((16, 16, 1), np.uint8)) for move in moves]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return encode(path, frames, fps=fps, **options)


def numbered(count, width=WIDTH, height=HEIGHT):
    """Frames that show their own number, as eight black or white bars."""
    bits = np.unpackbits(np.arange(count, dtype=np.uint8)[:, None], axis=1) * 255
    return [np.kron(row[None, :, None], np.ones((height, width // 8, 3), np.uint8)) for row in bits]


def number_shown(frame):
    row = frame[len(frame) // 2, :, 0]
    return int(np.packbits(row[((np.arange(8) + 0.5) * len(row) / 8).astype(int)] > 127)[0])
