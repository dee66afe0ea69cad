"""Scans each of many videos into its shot list.

A worker scans into a scratch copy of the list, and each change is passed back and made to the real
one. So a run resumes where it stopped on whichever worker, and corrections made meanwhile stay.
"""

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cricshot.batch.executor import Executor
from cricshot.batch.worker import SharedFile, Worker
from cricshot.errors import CricShotError, ModelError, VideoError
from cricshot.innings.scanner import scan
from cricshot.innings.shot_list import (
    DATABASE,
    Identity,
    Library,
    ShotList,
    State,
    StrokeRecord,
    identify,
    stamp_of,
)
from cricshot.pipeline import Pipeline
from cricshot.reports.innings import is_export
from cricshot.video.files import videos_under

Watch = Callable[[State, float], AbstractContextManager[Callable[[State], None]]]
"""Watches one scan, given the list's state and the time to start from. It yields a callback for
each save."""
_Change = tuple[Sequence[StrokeRecord] | None, dict[str, Any]]
"""The arguments of `ShotList.record`, or with None those of `update`."""


def export_folders(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Find the videos, and choose the folder that each is exported to."""
    # Path.is_dir raises for a name that is too long or out of reach; the reader names the cause.
    folders = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112
    if len(paths) == 1 and not folders:
        return {paths[0]: out}
    videos = []
    for path in paths:
        found = [v for v in videos_under(path) if not is_export(v)] if path in folders else [path]
        if not found:
            raise VideoError(f"The folder {path} holds no videos. Name one that does, or a video.")
        videos += found
    names: dict[str, tuple[Path, Path]] = {}
    for video in {video.resolve(): video for video in videos}.values():
        tries = (f"{video.stem}-{number}" for number in range(2, len(videos) + 2))
        name = next(n for n in chain([video.stem], tries) if n.casefold() not in names)
        names[name.casefold()] = video, out / name
    return dict(names.values())


def scan_all(
    executor: Executor,
    videos: Sequence[Path],
    watch: Watch,
    check: Callable[[Path], object] = lambda video: None,
) -> Iterator[ShotList | CricShotError]:
    """Yield each video's finished list, or its error, in order.

    `check` is called with each readable video before its scan, and may raise to refuse it.
    """
    library, scan_id = Library(), executor.model.scan_id
    if not scan_id:
        raise ModelError(executor.model.why_no_scan)
    turns: dict[str, threading.Lock] = {}

    def job(worker: Worker, video: Path) -> Identity:
        shared = SharedFile.of(video)
        identity = worker.run(_identify, shared)
        check(video)
        # Two copies of one video have one list.
        with turns.setdefault(identity.id, threading.Lock()):
            shots = ShotList(library.folder / identity.id)
            if shots.is_new() or not _is_scanned(shots.state(), scan_id):
                state = library.open(video, identity=identity).state()
                from_s = state.scanned_s if state.model_id == scan_id else 0
                with shots.scanning(), watch(state, from_s) as tell:
                    changes = worker.stream(_scan_copy, shots.copy(), shared, identity)
                    _follow(shots, changes, tell)
        return identity

    # A day's play must not hold up the short videos behind it.
    for video, result in zip(videos, executor.map(job, videos, sys.maxsize), strict=True):
        try:
            yield result if isinstance(result, CricShotError) else _opened(library, video, result)
        except CricShotError as error:
            yield error


def _is_scanned(state: State, scan_id: str) -> bool:
    return state.finished and state.model_id == scan_id


def _opened(library: Library, video: Path, identity: Identity) -> ShotList:
    """Each copy of a video in turn gives the list its name and place, which the exports show."""
    _check_unchanged(video, identity)
    return library.open(video, identity=identity)


def _follow(shots: ShotList, changes: Generator[_Change], tell: Callable[[State], None]) -> None:
    with closing(changes):
        for records, state in changes:
            if records is None:
                shots.update(**state)
            else:
                shots.record(records, **state)
                tell(shots.state())


def _check_unchanged(video: Path, identity: Identity) -> None:
    if not video.is_file() or stamp_of(video) != identity.stamp:
        raise VideoError("The file changed during the scan. Scan it again once it is whole.")


def _identify(pipeline: Pipeline, file: SharedFile) -> Identity:
    return identify(file.here())


class _ScratchList(ShotList):
    def __init__(self, folder: Path, video: Path) -> None:
        self._video = video
        self.changes: list[_Change] = []
        super().__init__(folder)

    def video(self) -> Path:
        return self._video

    def update(self, **changes: Any) -> None:
        super().update(**changes)
        self.changes.append((None, changes))

    def record(self, records: Sequence[StrokeRecord], **changes: Any) -> None:
        super().record(records, **changes)
        self.changes.append((records, changes))


def _scan_copy(
    pipeline: Pipeline, content: bytes, file: SharedFile, identity: Identity
) -> Iterator[_Change]:
    with TemporaryDirectory() as scratch:
        Path(scratch, DATABASE).write_bytes(content)
        shots = _ScratchList(Path(scratch), file.here())
        with closing(scan(shots, pipeline)) as saves:
            # The last change is made after the last share is told.
            for _ in chain(saves, [1.0]):
                _check_unchanged(file.path, identity)
                while shots.changes:
                    yield shots.changes.pop(0)
