"""Opens a file with FFmpeg and streams its pictures or its sound, from any time."""

import errno
import math
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from cricshot.errors import VideoError
from cricshot.video import timing
from cricshot.video.limits import MAX_LONG_SIDE, SCAN_LIMITS, Limits, check_size
from cricshot.video.picture import Orientation, Picture

StrPath = str | os.PathLike[str]
TimedPicture = tuple[float, Picture]
"""A picture, after its time in seconds from the video's first frame."""
T = TypeVar("T")
_Packet: TypeAlias = "av.Packet[Any]"

# In formats that can be joined end to end, a longer gap is a join. FFmpeg uses the same figure.
_JOINABLE_FORMATS = ("mpegts", "mpeg", "ogg")
_MAX_BROADCAST_GAP_S = 10.0
# These have an index and a clock that never restarts. Any other is read through, undecoded.
_INDEXED_FORMATS = ("mov", "matroska", "avi")
# A browser shows the timestamps of these as they are, even where every stream starts late.
_BROWSER_FORMATS = ("mov", "matroska")
_RUN_UP_S = 1.0
"""Decoding starts this far ahead, for reordered frames and for sound that is stored early."""
_SOUND_LAG_S = 10.0
"""Sound is not looked for further behind its picture, or a lost one would cost the whole file."""
_OPENING_PACKETS = 3000

_BROKEN = "The file is damaged or is not a video."
_SOUND_ONLY = "The file has sound but no video."
_STILL = "The file is a single still picture, not a video."
_UNKNOWN_COLOURS = "The video uses a colour format that cannot be converted."
_DECODER_OPTIONS = {"max_pixels": str(MAX_LONG_SIDE**2)}
"""Opening a file decodes a frame, and a stream may change its size: neither takes more memory."""
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat", b"[playlist]")
_ARCHIVE_STARTS = (b"PK\3\4", b"PK\5\6", b"Rar!\x1a", b"7z\xbc\xaf", b"\x1f\x8b\x08")
_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails
_IMAGE_CODECS = ("mjpeg", "png", "bmp", "webp")


def read_pictures(
    path: StrPath, every: bool = False, from_s: float = 0, limits: Limits = SCAN_LIMITS
) -> Iterator[TimedPicture]:
    """Yield the pictures from a time on: at most about 30 a second, or `every` one.

    Pictures are upright, have square pixels and all have the size of the first. They keep their
    full size and any black bars, since only the whole of a clip shows what is a bar.
    """
    orientation: Orientation | None = None
    size: tuple[int, int] | None = None
    with open_source(path, limits) as source:
        frames = source.frames(from_s, every)
        if not every:
            frames = timing.downsample(timing.align_to_downsampling(frames, source.step_s))
        for time, frame in frames:
            # Only once: reading side data ties a frame into a cycle that delays freeing it.
            orientation = orientation or Orientation.of(frame)
            try:
                picture = Picture.of(frame)
            except av.FFmpegError as error:
                raise VideoError(_UNKNOWN_COLOURS) from error
            width = max(1, round(frame.width * source.pixel_aspect(frame)))
            if width != frame.width:
                picture = picture.resized(width, frame.height)
            picture = picture.upright(orientation)
            size = size or picture.size
            yield time, picture.fitted(*size)


@contextmanager
def open_source(path: StrPath, limits: Limits = SCAN_LIMITS) -> Iterator["Source"]:
    """Open a video by its content, whatever its name. Raises `VideoError` if it is none."""
    with open_container(Path(path), limits) as container:
        yield Source(container, limits)


class Source:
    """The main video stream of an open file, which can be read through once."""

    def __init__(self, container: InputContainer, limits: Limits) -> None:
        self._container, self._limits = container, limits
        self._stream = main_stream(container)
        self._codec = self._stream.codec_context
        self._header_size = self._codec.width, self._codec.height
        check_size(*self._header_size)
        self._codec.options = dict(_DECODER_OPTIONS)
        rate = self._stream.guessed_rate or self._stream.average_rate
        # With nothing to go on, FFmpeg reports the clock's rate, which is 1,000 or more.
        self.step_s = float(1 / rate) if rate and 0 < rate < 1000 else timing.DEFAULT_STEP_S
        joinable = container.format.name in _JOINABLE_FORMATS
        self._max_gap_s = _MAX_BROADCAST_GAP_S if joinable else math.inf
        self.is_indexed = container.format.name.startswith(_INDEXED_FORMATS)

    @property
    def soundtrack(self) -> av.AudioStream | None:
        """The best stream of sound, if there is one that can be decoded."""
        best = self._container.streams.best("audio")
        return best if isinstance(best, av.AudioStream) and best.codec_context else None

    def packets(self) -> Iterator[tuple[float, _Packet]]:
        """The frames still compressed, with times close to those of `frames`, and far sooner."""
        return self._limits.within(self._timed_packets(self._demuxed()), self._header_size)

    def duration_s(self, start_s: float = 0) -> float:
        """Roughly how long the picture lasts, given when it starts on the player's clock.

        Headers overstate or say nothing, and then the packets are counted.
        """
        if self._stream.duration and self._stream.time_base:
            stated_s = float(self._stream.duration * self._stream.time_base)
        else:
            stated_s = (self._container.duration or 0) / av.time_base - start_s
        if 0 < stated_s <= self._limits.duration_s:
            self._limits.check_frames(self._stream.frames, self._header_size)
            return stated_s
        return max((time for time, _ in self.packets()), default=0)

    def start_s(self) -> float:
        """The time that a player shows at the first frame, from which `frames` counts.

        What no browser plays, such as MPEG-TS, other players count from its earliest stream.
        """
        name, packets = self._container.format.name, self._demuxed()
        # AVI counts frames, and FFmpeg stamps them late by the decoder's delay.
        first = next(map(self._stamp, packets), None) if name == "avi" else self._first(packets)
        return max(0.0, round((first or 0) - self._player_zero(), 6))

    def pixel_aspect(self, frame: av.VideoFrame) -> float:
        """The width of one of this frame's pixels over its height."""
        # The container's ratio overrules the codec's, but describes only the opening size.
        opening = (frame.width, frame.height) == self._header_size
        ratio = (self._stream if opening else self._codec).sample_aspect_ratio
        return float(ratio) if ratio and 1 / 4 <= ratio <= 4 else 1.0

    def frames(
        self, from_s: float = 0, every: bool = True
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """The frames that decode from that time on, with their seconds since the very first.

        Unless `every` one is wanted, some that `downsample` would drop are not even decoded.
        """
        self._codec.thread_type = "AUTO"
        origin, packets = self._skip_to(from_s) if from_s > _RUN_UP_S else (None, self._demuxed())
        dropper = timing.FrameDropper(self.step_s) if not every and self._can_skip() else None
        decoded = self._decoded(self._skipping(packets, origin) if dropper else packets)
        count = 0
        for time, frame in self._limits.within(self._timed(decoded, origin), self._header_size):
            count += 1
            if not (dropper and dropper.drops(time)) and time >= from_s:
                yield time, frame
        if count == 0 and origin is None:
            raise VideoError(_BROKEN)
        if count == 1 and origin is None and self._stream.frames <= 1:
            raise VideoError(_SOUND_ONLY if self._container.streams.audio else _STILL)

    def sounds(
        self, from_s: float, to_s: float, start_s: float
    ) -> Iterator[tuple[float, av.AudioFrame]]:
        """The soundtrack, from a little before one time to a little after another.

        Times are those of `frames`. It is told the video's `start_s`, and decodes no picture.
        """
        if (track := self.soundtrack) is None:
            return
        first = start_s + self._player_zero()
        origin, packets = self._packets_from(from_s, first, self._demuxed(track), track)

        def stamped() -> Iterator[tuple[float | None, av.AudioFrame]]:
            for packet in packets:
                if packet.stream_index == track.index:
                    with suppress(av.FFmpegError):
                        yield from ((_seconds(f.pts, track), f) for f in track.decode(packet))
                elif self.is_indexed and (self._stamp(packet) or 0) > first + to_s + _SOUND_LAG_S:
                    return

        yield from self._timed(stamped(), origin)

    def _player_zero(self) -> float:
        """The timestamp at which a player shows 0 s."""
        in_browser = self._container.format.name.startswith(_BROWSER_FORMATS)
        return 0 if in_browser else (self._container.start_time or 0) / av.time_base

    def _can_skip(self) -> bool:
        # In HEVC, a frame that is marked as no reference can be one for a higher layer.
        return (
            self._codec.name == "h264"
            and self._container.format.name.startswith(("mov", "matroska"))
            and abs(float(self._stream.average_rate or 0) * self.step_s - 1) < 0.01
        )

    def _skipping(self, packets: Iterable[_Packet], origin: float | None) -> Iterator[_Packet]:
        """Make the decoder skip the dropped B-frames on which no other frame depends."""
        dropper, latest = timing.FrameDropper(self.step_s), -math.inf
        for packet in packets:
            stamp, needless = _seconds(packet.pts, self._stream), False
            if stamp is not None and not packet.is_discard:
                origin = stamp if origin is None else origin
                # Only a file that shows a frame before an earlier packet's has true timestamps.
                needless = dropper.drops(stamp - origin) and stamp < latest
                latest = max(latest, stamp)
            self._codec.skip_frame = "NONREF" if needless else "DEFAULT"
            yield packet

    def _skip_to(self, time_s: float) -> tuple[float | None, Iterator[_Packet]]:
        opening, packets = tee(self._demuxed())
        first = self._first(opening)
        del opening  # Or every packet would be kept for it.
        self._codec.flush_buffers()
        return (None, packets) if first is None else self._packets_from(time_s, first, packets)

    def _packets_from(
        self, time_s: float, first: float, packets: Iterator[_Packet], *others: Stream
    ) -> tuple[float, Iterator[_Packet]]:
        """The packets from a keyframe before that time, and the timestamp there that means 0 s."""
        target_s, time_base = time_s - _RUN_UP_S, self._stream.time_base
        if time_base is None or target_s <= 0:
            return first, packets
        if self.is_indexed:
            with suppress(av.FFmpegError):
                self._container.seek(int((first + target_s) / time_base), stream=self._stream)
                return first, self._demuxed(*others)
        return self._read_through(packets, target_s, first)

    def _first(self, packets: Iterable[_Packet]) -> float | None:
        """The timestamp of the first frame that decodes."""
        return next((stamp for stamp, _ in self._decoded(islice(packets, _OPENING_PACKETS))), None)

    def _read_through(
        self, packets: Iterator[_Packet], target_s: float, first: float
    ) -> tuple[float, Iterator[_Packet]]:
        held: list[_Packet] = []

        def holding() -> Iterator[_Packet]:
            for packet in packets:
                held.append(packet)
                yield packet

        origin, lead = first, None
        for time, packet in self._timed_packets(holding()):
            if time > target_s:
                break
            if (stamp := self._stamp(packet)) is not None:
                # A frame is shown a little after it is decoded.
                lead = first - (stamp - time) if lead is None else lead
                if packet.is_keyframe:
                    del held[: held.index(packet)]
                    origin = stamp - time + lead
        return origin, chain(held, packets)

    def _timed_packets(self, packets: Iterable[_Packet]) -> Iterator[tuple[float, _Packet]]:
        shown = (p for p in packets if p.stream_index == self._stream.index and not p.is_discard)
        return self._timed(
            timing.sort_timestamps((self._stamp(packet), packet) for packet in shown)
        )

    def _timed(
        self, stamped: Iterable[tuple[float | None, T]], origin: float | None = None
    ) -> Iterator[tuple[float, T]]:
        return timing.monotonic_times(stamped, self.step_s, self._max_gap_s, origin)

    def _decoded(self, packets: Iterable[_Packet]) -> Iterator[tuple[float | None, av.VideoFrame]]:
        """The frames of the video's packets, with their timestamps in order."""
        own = (packet for packet in packets if packet.stream_index == self._stream.index)
        frames = chain.from_iterable(map(self._decode, chain(own, [None])))
        return timing.sort_timestamps(frames)

    def _decode(self, packet: "_Packet | None") -> Iterator[tuple[float | None, av.VideoFrame]]:
        # The decoder recovers at the next keyframe, if not before.
        with suppress(av.FFmpegError):
            for frame in self._codec.decode(packet):
                check_size(frame.width, frame.height)
                yield _seconds(frame.dts if frame.pts is None else frame.pts, self._stream), frame

    def _demuxed(self, *others: Stream) -> Iterator[_Packet]:
        """The packets of the video and of any other streams, as far as the file can be read."""
        wanted = [stream.index for stream in (self._stream, *others)]
        for stream in self._container.streams:
            if stream.index not in wanted:
                stream.discard = Discard.all
        last = None
        with _ending_at_damage():
            for packet in self._container.demux(*wanted):
                # An empty packet repeats a picture, but a decoder would take it for the end.
                if packet.size:
                    if last is not None:
                        yield last
                    last = packet
        # Half a packet at the end would make the decoder drop the good frames that it still holds.
        if last is not None and not last.is_corrupt:
            yield last

    def _stamp(self, packet: _Packet) -> float | None:
        return _seconds(packet.pts if packet.dts is None else packet.dts, self._stream)


@contextmanager
def _ending_at_damage() -> Iterator[None]:
    """A damaged file ends where it is damaged. A failing disk or share is no end."""
    try:
        # PyAV can end with an IndexError if a stream has appeared in the middle of the file.
        with suppress(av.FFmpegError, IndexError):
            yield
    except OSError as error:
        if error.errno != errno.EINVAL:  # A damaged index can point before the file's start.
            message = f"The file could not be read to its end ({error.strerror})."
            raise VideoError(message) from error


def _seconds(ticks: int | None, stream: Stream) -> float | None:
    return None if ticks is None or stream.time_base is None else float(ticks * stream.time_base)


@contextmanager
def open_container(path: Path, limits: Limits) -> Iterator[InputContainer]:
    """Open a file with FFmpeg by its content alone, so that it can reach no other file."""
    with _open_file(path, limits) as file:
        try:
            if (start := file.read(16)).startswith(_PLAYLIST_STARTS):
                raise VideoError("The file is a playlist of other files, not a video.")
            if start.startswith(_ARCHIVE_STARTS):
                raise VideoError("The file is an archive, such as a zip. Unpack it first.")
            file.seek(0)
            # FFmpeg would read a protocol, a numbered sequence or a format into the real name.
            file.name = "video"
            container = av.open(
                file,
                "r",
                # No protocol is called "none", so no format can open a file or an address.
                container_options={"protocol_whitelist": "none"},
                options=_DECODER_OPTIONS,
                metadata_errors="replace",
            )
        except (av.FFmpegError, OSError) as error:
            raise VideoError(_BROKEN) from error
        with container:
            yield container


def _open_file(path: Path, limits: Limits) -> FileIO:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise VideoError("That is a folder, not a video file.")
        if not stat.S_ISREG(status.st_mode):
            raise VideoError("That is a device or a pipe, not a video file.")
        if status.st_size == 0:
            raise VideoError("The file is empty.")
        limits.check_file(status.st_size)
        return FileIO(path)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise VideoError("The file does not exist.") from error
    except OSError as error:
        raise VideoError(f"The file cannot be opened ({error.strerror}).") from error


def main_stream(container: InputContainer) -> av.VideoStream:
    """Pick the stream that is the video, and not its cover art."""
    if container.format.name.endswith("_pipe"):  # FFmpeg's readers of image files.
        raise VideoError(_STILL)
    streams = [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]
    if not streams:
        codecs = (stream.codec_context for stream in container.streams.audio)
        heard = any(codec and codec.sample_rate for codec in codecs)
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
