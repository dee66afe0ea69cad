"""Opens one file, and nothing else, as a stream of decoded frames."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import TypeAlias

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from cricshot.errors import VideoError
from cricshot.video.timing import DEFAULT_STEP_S, in_order, rising

StrPath = str | os.PathLike[str]
_Packet: TypeAlias = "av.Packet[av.VideoStream]"

MAX_LONG_SIDE = 8192
MAX_SHORT_SIDE = 4320

_BROKEN = "The file is damaged or is not a video."
_SOUND_ONLY = "The file has sound but no video."
_STILL = "The file is a single still picture, not a video."
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat", b"[playlist]")
_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails
_IMAGE_CODECS = ("mjpeg", "png", "bmp", "webp")
# In formats that can be joined end to end, a longer gap is a join. FFmpeg uses the same figure.
_JOINABLE_FORMATS = ("mpegts", "mpeg", "ogg")
_MAX_BROADCAST_GAP_S = 10.0


@contextmanager
def open_source(path: StrPath) -> Iterator["Source"]:
    """Open a video by its content, whatever its name. Raises `VideoError` if it is none."""
    with _open_file(Path(path)) as file:
        try:
            if file.read(16).startswith(_PLAYLIST_STARTS):
                raise VideoError("The file is a playlist of other files, not a video.")
            file.seek(0)
            # FFmpeg would read a protocol, a numbered sequence or a format into the real name.
            file.name = "video"
            container = av.open(
                file,
                "r",
                # No protocol is called "none", so no format can open a file or an address.
                container_options={"protocol_whitelist": "none"},
                metadata_errors="replace",
            )
        except (av.FFmpegError, OSError) as error:
            raise VideoError(_BROKEN) from error
        with container:
            yield Source(container)


class Source:
    """The main video stream of an open file. It can be gone through once."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self._stream = _main_stream(container)
        self._codec = self._stream.codec_context
        self._header_size = self._codec.width, self._codec.height
        _check_size(*self._header_size)
        rate = self._stream.guessed_rate or self._stream.average_rate
        # With nothing to go on, FFmpeg reports the clock's rate, which is 1,000 or more.
        self._step_s = float(1 / rate) if rate and 0 < rate < 1000 else DEFAULT_STEP_S
        joinable = container.format.name in _JOINABLE_FORMATS
        self._max_gap_s = _MAX_BROADCAST_GAP_S if joinable else math.inf

    @property
    def stated_duration_s(self) -> float | None:
        """What the header says, which may count a late start or a longer soundtrack."""
        if self._stream.duration and self._stream.time_base:
            return float(self._stream.duration * self._stream.time_base)
        return self._container.duration / av.time_base if self._container.duration else None

    def packets(self) -> Iterator[tuple[float, _Packet]]:
        """The frames still compressed, with times close to those of `frames`, and far sooner."""
        stamped = (
            (self._seconds(packet.pts if packet.dts is None else packet.dts), packet)
            for packet in self._demuxed()
            if not packet.is_discard
        )
        return rising(in_order(stamped), self._step_s, self._max_gap_s)

    def pixel_aspect(self, frame: av.VideoFrame) -> float:
        """The width of one of this frame's pixels over its height."""
        # The container's ratio overrules the codec's, but describes only the opening size.
        opening = (frame.width, frame.height) == self._header_size
        ratio = (self._stream if opening else self._codec).sample_aspect_ratio
        return float(ratio) if ratio and 1 / 4 <= ratio <= 4 else 1.0

    def frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Every frame that decodes, with its time in seconds, strictly rising from 0."""
        count = 0
        for time, frame in rising(in_order(self._decoded()), self._step_s, self._max_gap_s):
            count += 1
            yield time, frame
        if count == 0:
            raise VideoError(_BROKEN)
        if count == 1 and self._stream.frames <= 1:
            raise VideoError(_SOUND_ONLY if self._container.streams.audio else _STILL)

    def _decoded(self) -> Iterator[tuple[float | None, av.VideoFrame]]:
        self._codec.thread_type = "AUTO"
        for packet in self._demuxed():
            yield from self._decode(packet)
        yield from self._decode(None)

    def _decode(self, packet: "_Packet | None") -> Iterator[tuple[float | None, av.VideoFrame]]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            return  # The decoder recovers at the next keyframe, if not before.
        for frame in frames:
            _check_size(frame.width, frame.height)
            yield self._seconds(frame.dts if frame.pts is None else frame.pts), frame

    def _demuxed(self) -> Iterator[_Packet]:
        """The stream's packets, as far as the file can be read."""
        for stream in self._container.streams:
            if stream.index != self._stream.index:
                stream.discard = Discard.all
        last = None
        # PyAV can end with an IndexError if a stream has appeared in the middle of the file.
        with suppress(av.FFmpegError, OSError, IndexError):
            for packet in self._container.demux(self._stream):
                # An empty packet repeats a picture, but a decoder would take it for the end.
                if packet.size:
                    if last is not None:
                        yield last
                    last = packet
        # Half a packet at the end would make the decoder drop the good frames that it still holds.
        if last is not None and not last.is_corrupt:
            yield last

    def _seconds(self, ticks: int | None) -> float | None:
        time_base = self._stream.time_base
        return None if ticks is None or time_base is None else float(ticks * time_base)


def _open_file(path: Path) -> FileIO:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise VideoError("That is a folder, not a video file.")
        if not stat.S_ISREG(status.st_mode):
            raise VideoError("That is a device or a pipe, not a video file.")
        if status.st_size == 0:
            raise VideoError("The file is empty.")
        return FileIO(path)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise VideoError("The file does not exist.") from error
    except OSError as error:
        raise VideoError(f"The file cannot be opened ({error.strerror}).") from error


def _main_stream(container: InputContainer) -> av.VideoStream:
    if container.format.name.endswith("_pipe"):  # FFmpeg's readers of image files.
        raise VideoError(_STILL)
    streams = [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]
    if not streams:
        heard = any(
            s.codec_context and s.codec_context.sample_rate for s in container.streams.audio
        )
        raise VideoError(_SOUND_ONLY if heard else _BROKEN)
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise VideoError("The video uses a codec that cannot be decoded.")
    # Cover art is not always flagged, and is often larger than the video.
    return max(
        streams,
        key=lambda stream: (
            stream.frames != 1,
            stream.codec_context.name not in _IMAGE_CODECS,
            bool(stream.disposition & Disposition.default),
            stream.codec_context.width * stream.codec_context.height,
        ),
    )


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_LONG_SIDE or min(width, height) > MAX_SHORT_SIDE:
        raise VideoError(
            f"The picture is {width}x{height} pixels, "
            f"beyond the limit of 8K ({MAX_LONG_SIDE}x{MAX_SHORT_SIDE})."
        )
