"""Copies a video's pictures, and nothing that says who or where: no sound, tag or other track."""

import re
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from cricshot.errors import VideoError
from cricshot.files import disk_full_errors
from cricshot.video.limits import SCAN_LIMITS
from cricshot.video.reader import read_start_s
from cricshot.video.source import main_stream, open_container, open_source, read_pictures
from cricshot.video.writer import open_writer

_START_CODE = b"\0\0\1"
_SAME_TIME_S = 0.001
# Recovery point, orientation, and HDR's display, light level and transfer: numbers, and no text.
_PICTURE_SEI = (6, 47, 137, 144, 147)
_MPEG_USER_DATA = 0xB2
# The decoder works round an encoder's bugs by its version.
_MPEG4_ENCODER = re.compile(rb"(XviD\d{1,4}|DivX\d{3}(b|Build)\d{1,4}p?|Lavc[\d.]{1,12})\0*")
# These hold no time at which to show a frame, which an MP4 file needs.
_UNTIMED_FORMATS = ("avi", "h264", "hevc")
_FORMAT_OF_CODEC = {"vp8": "webm", "prores": "mov"}
_FILTER_OF_CODEC = {
    "h264": "h264_mp4toannexb",
    "hevc": "hevc_mp4toannexb",
    "av1": "filter_units=pass_types=1-4|6-8",  # All but metadata and padding.
}


def write_stripped(source: Path, target: Path) -> Path:
    """Write the pictures alone, at their own times, and return `target` with a fitting suffix.

    The compressed frames are copied if their codec's metadata can be removed, and if the copy then
    decodes to the very same pictures. Any other video is encoded again, as upright H.264.
    """
    start_s = read_start_s(source)
    with open_container(source, SCAN_LIMITS) as container:
        codec, kind = main_stream(container).codec.canonical_name, container.format.name
    kind = kind if kind in _UNTIMED_FORMATS else _FORMAT_OF_CODEC.get(codec, "mp4")
    if codec in (*_KEEPS_UNIT, *_FILTER_OF_CODEC, *_FORMAT_OF_CODEC, "vp9"):
        copy = target.with_suffix(f".{kind}")
        with suppress(av.FFmpegError, ValueError, VideoError), disk_full_errors(target.parent):
            _remux(source, copy, kind, start_s)
            if _same_pictures(source, copy):
                return copy
        copy.unlink(missing_ok=True)
    _encode(source, copy := target.with_suffix(".mp4"), start_s)
    return copy


def _remux(source: Path, target: Path, kind: str, start_s: float) -> None:
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if kind == "mp4" else {})
    with (
        open_container(source, SCAN_LIMITS) as container,
        av.open(f"file:{target}", "w", kind, container_options=options) as out,
    ):
        stream = main_stream(container)
        codec, copy = stream.codec.canonical_name, out.add_stream_from_template(stream, opaque=True)
        bitstream = BitStreamFilterContext(_FILTER_OF_CODEC.get(codec, "null"), stream, copy)
        header, keeps = copy.codec_context.extradata or b"", _KEEPS_UNIT.get(codec)
        copy.codec_context.extradata = _filter_units(header, keeps) if keeps else None
        copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio or Fraction(0)
        if kind == "mp4":
            # Zeros let FFmpeg choose, and Apple's players do not know its choice for HEVC.
            copy.codec_context.codec_tag = "hvc1" if codec == "hevc" else "\0" * 4
        tick, shift = stream.time_base or Fraction(1), 0
        if kind not in _UNTIMED_FORMATS:
            shift = round(start_s / tick) - (stream.start_time or 0)
        step = round(1 / (tick * stream.guessed_rate)) if stream.guessed_rate else 0
        for whole in container.demux(stream):
            for packet in bitstream.filter(whole) if whole.size else ():
                # A new packet has none of the old one's side data.
                bare = av.Packet(_filter_units(bytes(packet), keeps) if keeps else bytes(packet))
                stamps = (packet.pts, packet.dts)
                bare.pts, bare.dts = (None if ticks is None else ticks + shift for ticks in stamps)
                bare.duration, bare.is_keyframe = packet.duration or step, packet.is_keyframe
                bare.stream, bare.time_base = copy, tick
                out.mux(bare)


def _filter_units(content: bytes, keeps: Callable[[bytes], bool]) -> bytes:
    """Keep those units of a bitstream, each after a start code, that `keeps` allows."""
    lead, *units = content.split(_START_CODE)
    kept = [unit for unit in units if unit and keeps(unit)]
    return _START_CODE.join([lead * (lead == b"\0"), *kept])


def _is_h264_picture(unit: bytes) -> bool:
    """Tell whether a unit is a slice, parameter set, delimiter or SEI on how to show them."""
    kind = unit[0] & 0x1F
    return _is_picture_sei(unit[1:]) if kind == 6 else 1 <= kind <= 11


def _is_hevc_picture(unit: bytes) -> bool:
    kind = unit[0] >> 1 & 0x3F
    return _is_picture_sei(unit[2:]) if kind == 39 else kind <= 37


def _is_picture_sei(payload: bytes) -> bool:
    """Tell whether SEI is one display message alone, as a second could hold anything.

    A message is its type, size and body, and a stop bit ends the unit.
    """
    plain = payload.rstrip(b"\0").replace(b"\0\0\3", b"\0\0")
    return len(plain) > 2 and plain[0] in _PICTURE_SEI and len(plain) == plain[1] + 3


def _is_mpeg_picture(unit: bytes) -> bool:
    return unit[0] != _MPEG_USER_DATA or bool(_MPEG4_ENCODER.fullmatch(unit[1:]))


_KEEPS_UNIT = {
    "h264": _is_h264_picture,
    "hevc": _is_hevc_picture,
    **dict.fromkeys(("mpeg1video", "mpeg2video", "mpeg4"), _is_mpeg_picture),
}


def _same_pictures(one: Path, other: Path) -> bool:
    for ours, theirs in zip_longest(*(read_pictures(path, every=True) for path in (one, other))):
        if not (ours and theirs) or abs(ours[0] - theirs[0]) > _SAME_TIME_S:
            return False
        a, b = ours[1], theirs[1]
        if a.colour != b.colour or not all(map(np.array_equal, (a.y, a.u, a.v), (b.y, b.u, b.v))):
            return False
    return True


def _encode(source: Path, target: Path, start_s: float) -> None:
    with open_source(source) as opened:
        step_s = opened.step_s
    with open_writer(target, next(read_pictures(source))[1].size, step_s) as writer:
        for time_s, picture in read_pictures(source, every=True):
            writer.write_frame(picture.rgb(), start_s + time_s)
