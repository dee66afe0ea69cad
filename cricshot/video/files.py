"""Finds the videos in a folder."""

import os
from pathlib import Path

SUFFIXES = frozenset(
    ".3gp .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogg .ogv .ts .webm .wmv".split()  # noqa: SIM905
)


def videos_under(folder: Path) -> list[Path]:
    """By suffix, at any depth, sorted. Hidden files, such as macOS's `._a.mp4`, are left out."""
    found: list[Path] = []
    entered: set[Path] = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        # A link may lead back to a folder above it.
        entered.add(Path(place).resolve())
        shown = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [name for name in shown if Path(place, name).resolve() not in entered]
        found += [Path(place, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES and path.is_file())
