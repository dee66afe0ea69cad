"""Opens a file with FFmpeg, by its content alone, and picks the stream that is the video."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from cricshot.errors import VideoError
from cricshot.video.limits import MAX_LONG_SIDE, Limits

BROKEN = "The file is damaged or is not a video."
SOUND_ONLY = "The file has sound but no video."
STILL = "The file is a single still picture, not a video."
DECODER_OPTIONS = {"max_pixels": str(MAX_LONG_SIDE**2)}
"""Opening a file decodes a frame, and a stream may change its size: neither takes more memory."""
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat", b"[playlist]")
_ARCHIVE_STARTS = (b"PK\3\4", b"PK\5\6", b"Rar!\x1a", b"7z\xbc\xaf", b"\x1f\x8b\x08")
_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails
_IMAGE_CODECS = ("mjpeg", "png", "bmp", "webp")


@contextmanager
def open_container(path: Path, limits: Limits) -> Iterator[InputContainer]:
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
                options=DECODER_OPTIONS,
                metadata_errors="replace",
            )
        except (av.FFmpegError, OSError) as error:
            raise VideoError(BROKEN) from error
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
    if container.format.name.endswith("_pipe"):  # FFmpeg's readers of image files.
        raise VideoError(STILL)
    streams = [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]
    if not streams:
        heard = any(
            s.codec_context and s.codec_context.sample_rate for s in container.streams.audio
        )
        raise VideoError(SOUND_ONLY if heard else BROKEN)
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
