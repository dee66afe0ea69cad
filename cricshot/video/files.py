"""Finds the videos in a folder."""

from pathlib import Path

SUFFIXES = frozenset(
    ".3gp .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogg .ogv .ts .webm .wmv".split()  # noqa: SIM905
)


def videos_under(folder: Path) -> list[Path]:
    """By suffix, at any depth, sorted. Hidden files, such as macOS's `._a.mp4`, are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
