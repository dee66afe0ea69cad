"""Clips to try: the user's own folder, or five public ones fetched when they are asked for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from cricshot.downloads import fetch, has_sha256
from cricshot.errors import CricShotError
from cricshot.video.files import videos_under

Examples = dict[str, Callable[[], Path]]
"""What each example is called, and how to get its file."""

ORIGIN = "https://raw.githubusercontent.com"
#PUBLIC


def public_examples(origin: str = ORIGIN) -> Examples:
    return {
        name: partial(
            fetch, f"{origin}/{quote(path)}", PurePosixPath(path).name, has_sha256(sha256)
        )
        for name, (path, sha256) in PUBLIC.items()
    }


def folder_examples(folder: Path) -> Examples:
    if not folder.is_dir():
        raise CricShotError(f"There is no folder of examples at {folder}.")
    paths = videos_under(folder)
    if not paths:
        raise CricShotError(f"There are no videos in {folder}.")
    return {path.relative_to(folder).as_posix(): path.absolute for path in paths}
