"""The library of shot lists, in which a video is known by its content and not by its name."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

from cricshot.errors import DataError
from cricshot.files import atomic_file, content_id, move
from cricshot.innings.shot_list import DATABASE, ShotList, State, stamp_of
from cricshot.video.reader import read_start_s
from cricshot.video.source import open_source
from cricshot.wording import printable
from cricshot.workspace import workspace_folder

_KEPT, _TRASH = "video", ".trash"
_TRASH_KEPT_S = 24 * 3600


@dataclass(frozen=True)
class Identity:
    """What has to be read from a video before its list can be opened."""

    id: str
    start_s: float
    duration_s: float
    stamp: tuple[int, int]


def identify(video: Path) -> Identity:
    """Read a video's `Identity`, or raise `VideoError` for a file that cannot be scanned."""
    start_s = read_start_s(video)
    with open_source(video) as source:
        duration_s = source.duration_s(start_s)
    with open_source(video) as source:
        next(source.frames())
    stamp = stamp_of(video)
    return Identity(content_id(video), start_s, duration_s, stamp)


class Library:
    """A folder that holds one shot list for each video, and the lists that were just deleted."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or workspace_folder("scans")

    def open(self, video: Path, keep: bool = False, identity: Identity | None = None) -> ShotList:
        """The video's list, which is empty at first. With `keep`, the list holds on to a copy.

        Give the `identity` if another process has read the video. Raises `VideoError`, and makes
        no list, for a file that cannot be scanned.
        """
        identity = identity or identify(video)
        shots = ShotList(self.folder / identity.id)
        kept = shots.folder / _KEPT
        if keep and not kept.is_file():
            with atomic_file(kept) as partial:
                shutil.copyfile(video, partial)
        held = Path(_KEPT) if kept.is_file() else video.resolve()
        place = {"address": quote(os.fsencode(held)), "stamp": stamp_of(shots.folder / held)}
        length = {"duration_s": identity.duration_s} if shots.is_new() else {}
        shots.update(name=printable(video.name), start_s=identity.start_s, **place, **length)
        return shots

    def get(self, list_id: str | None) -> ShotList | None:
        return next((ShotList(f) for f in self._folders() if f.name == list_id), None)

    def lists(self) -> dict[str, State]:
        """Return each list's state by its id, the latest changed first, but no unreadable one."""
        states = {}
        # Opening a list may upgrade it, which changes its file. So the oldest goes first.
        for folder in reversed(self._folders()):
            with suppress(DataError):
                if not (shots := ShotList(folder)).is_new():
                    states[shots.id] = shots.state()
        return dict(reversed(states.items()))

    def trash(self, shots: ShotList) -> Path:
        """Take a list out of the library, and return the place that `restore` can bring it from."""
        place = self.folder / _TRASH / uuid4().hex
        place.mkdir(parents=True)
        move(shots.folder, trashed := place / shots.id)
        return trashed

    def restore(self, trashed: Path) -> None:
        """Put a list back. The library must hold no other list of its video."""
        move(trashed, self.folder / trashed.name)
        trashed.parent.rmdir()

    def empty_trash(self, *trashed: Path) -> None:
        """Erase these, and any that a page which was killed left there a day ago or more."""
        for place in self.folder.glob(f"{_TRASH}/*"):
            with suppress(OSError):
                is_old = place.stat().st_mtime < time.time() - _TRASH_KEPT_S
                if is_old or any(folder.parent == place for folder in trashed):
                    shutil.rmtree(place)

    def _folders(self) -> list[Path]:
        files = sorted(self.folder.glob(f"*/{DATABASE}"), key=lambda file: -file.stat().st_mtime)
        return [file.parent for file in files]
