"""Finds the videos in a folder, and names what it passes over."""

import logging
import mimetypes
import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from cricshot.errors import VideoError
from cricshot.wording import counted, listed, printable

SUFFIXES = frozenset(
    """.264 .265 .3g2 .3gp .asf .avi .dif .divx .dv .f4v .flv .gif .h264 .h265 .hevc .m1v .m2t .m2ts
    .m2v .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogg .ogv .qt .ts .vob .webm .wmv""".split()  # noqa: SIM905
)
"""A file so named is meant as a video, so it is an error if it cannot be read."""
# Cameras' small copies of their own videos, and downloads that are under way.
_NEVER_READ = (".lrv", ".lrf", ".part", ".partial", ".crdownload")
_LOG = logging.getLogger(__name__)


def videos_under(folder: Path, tell: Callable[[str], object] | None = _LOG.warning) -> list[Path]:
    """The videos at any depth, sorted. `tell` is given a sentence that names all the rest.

    A file with an unknown suffix is tried. Hidden files, such as macOS's `._a.mp4`, do not count.
    """
    found: list[Path] = []
    entered: set[Path] = set()
    closed: list[OSError] = []
    for place, folders, files in os.walk(folder, onerror=closed.append, followlinks=True):
        # A link may lead back to a folder above it.
        entered.add(Path(place).resolve())
        shown = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [name for name in shown if Path(place, name).resolve() not in entered]
        found += [Path(place, name) for name in files if not name.startswith(".")]
    videos = sorted(filter(_is_video, found))
    if tell:
        for error in closed:
            tell(printable(f"Passed over the folder {error.filename} ({error.strerror})."))
        # Pictures and documents come last, so that they crowd no doubtful file out of the list.
        rest = sorted({*found} - {*videos}, key=lambda path: (_is_other_kind(path), path))
        if names := [path.relative_to(folder).as_posix() for path in rest]:
            what = f"{counted(len(names), 'file')} in {printable(str(folder))}"
            tell(f"Passed over {what} that cannot be read as video: {listed(names)}.")
    return videos


def _is_video(path: Path) -> bool:
    # Path.is_file raises for a file that is out of reach.
    if not os.path.isfile(path) or path.suffix.lower() in _NEVER_READ:  # noqa: PTH113
        return False
    return path.suffix.lower() in SUFFIXES or (not _is_other_kind(path) and _plays(path))


def _is_other_kind(path: Path) -> bool:
    kind = mimetypes.guess_type(f"file{path.suffix}")[0] or ""
    return kind.startswith(("image/", "text/", "application/json", "application/pdf"))


def _plays(path: Path) -> bool:
    from cricshot.video.source import open_source  # Only here, so that `--help` stays quick.

    try:
        with open_source(path) as source:
            return len(list(islice(source.frames(), 2))) == 2
    except VideoError:
        return False
