"""Finds the video that a list names, though the list was written on another machine."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from cricshot.errors import DataError
from cricshot.shots import find_shot
from cricshot.video.files import videos_under


class Locator:
    def __init__(self, folder: Path, anywhere: bool) -> None:
        """Unless `anywhere`, no name leads out of the folder: the list may be a stranger's."""
        self._folder, self._anywhere = folder, anywhere

    def find(self, text: str) -> Path:
        """As written, or else the one video under the folder whose path ends most like it."""
        written = _from_windows(text)
        inside = not written.anchor and ".." not in written.parts
        # Path.is_file raises for a name that is too long.
        if (inside or self._anywhere) and os.path.isfile(self._folder / written):  # noqa: PTH113
            return self._folder / written
        parts = _parts(written)
        namesakes = self._by_name.get(parts[0], []) if parts else []
        shared = {file: self._shared(parts, file) for file in namesakes}
        best = [file for file, count in shared.items() if count and count == max(shared.values())]
        if len(best) != 1:
            cause = f"could be any of {len(best)} videos" if best else "is not"
            raise DataError(f"{text!r} {cause} in {self._folder}")
        return best[0]

    def _shared(self, written: list[str], file: Path) -> int:
        """0 where they disagree: ``hook/1.mp4`` does not stand for ``pull/1.mp4``."""
        folders = list(zip(written[1:], _parts(file.relative_to(self._folder))[1:], strict=False))
        shots = {find_shot(name) for name in (*written[1:2], file.absolute().parent.name)}
        if len(shots - {None}) > 1:
            return 0
        return len(folders) + 1 if all(a == b for a, b in folders) else 0

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """With and without the suffix."""
        files = defaultdict(list)
        for file in videos_under(self._folder, tell=None):
            as_listed = _from_windows(file.name)
            for name in {as_listed.name, as_listed.stem}:
                files[_folded(name)].append(file)
        return files


def _from_windows(text: str) -> Path:
    return Path(text.replace("\\", "/"))


def _parts(path: Path) -> list[str]:
    """A backslash in a real name is read as a list's is, so that the two still match."""
    return [_folded(part) for part in reversed(_from_windows(str(path)).parts)]


def _folded(text: str) -> str:
    """Label Studio turns an upload's spaces into underscores, and reading changes line ends."""
    return re.sub(r"\r\n|[\r\n ]", "_", unicodedata.normalize("NFC", text).casefold())
