"""Writes a shot list's exports into a folder, and never over a file that is not an export."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from cricshot.errors import DataError
from cricshot.files import content_id, disk_full_errors, move, read_retrying, write_atomic
from cricshot.innings.view import ShotListView
from cricshot.progress import Progress
from cricshot.reports.innings import (
    write_captions,
    write_clips,
    write_csv,
    write_json,
    write_reel,
    write_report,
    write_sportscode,
)

CSV, CLIPS = "shots.csv", "clips"
REEL, REEL_CAPTIONS = "highlights.mp4", "highlights.vtt"
LISTS: dict[str, Callable[[Path, ShotListView], None]] = {
    CSV: write_csv,
    "shots.json": write_json,
    "shots.xml": write_sportscode,
    "shots.vtt": write_captions,
    "report.html": write_report,
}
_MANIFEST = ".cricshot-exports.json"


class ExportFolder:
    """A folder of exports, which keeps their hashes so that it overwrites only its own."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        """Check now, before the long work, that files or folders of these names can be written."""
        if folder.exists() and not folder.is_dir():
            raise DataError(f"{folder} is a file, and --out needs a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._names = folder, names
        self._old_files()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a place to write in. What it then holds takes over from the earlier exports."""
        with (
            disk_full_errors(self._folder),
            TemporaryDirectory(dir=self._folder, prefix=".partial-") as place,
        ):
            yield Path(place)
            files = [path for path in Path(place).rglob("*") if path.is_file()]
            new = {path.relative_to(place).as_posix(): content_id(path) for path in files}
            old, manifest = self._old_files(), _read_manifest(self._folder)
            # Both versions are recorded first, so that a crash leaves no file unaccounted for.
            manifest |= {name: [*manifest.get(name, ())[-1:], sha] for name, sha in new.items()}
            write_atomic(self._folder / _MANIFEST, json.dumps(manifest))
            for path in old:
                path.unlink()
            for name in new:
                (self._folder / name).parent.mkdir(exist_ok=True)
                move(Path(place, name), self._folder / name)

    def _old_files(self) -> list[Path]:
        manifest, places = _read_manifest(self._folder), map(self._folder.joinpath, self._names)
        paths = (path for place in places for path in (place, *place.rglob("[!.]*")))
        files = [path for path in paths if path.is_file()]
        for path in files:
            if content_id(path) not in manifest.get(path.relative_to(self._folder).as_posix(), ()):
                raise DataError(
                    f"{path} has been edited, or is not a scan's. Move it, or choose another "
                    "--out, so that nothing is lost."
                )
        return files


def export_names(clips: bool, reel: bool) -> list[str]:
    """List the files and folders that a scan exports, with or without the clips and the reel."""
    return [*LISTS, *[CLIPS] * clips, *[REEL, REEL_CAPTIONS] * reel]


def write_exports(folder: Path, names: list[str], view: ShotListView, progress: Progress) -> None:
    with ExportFolder(folder, names).writing() as place:
        for name, write in LISTS.items():
            write(place / name, view)
        if CLIPS in names and view.entries:
            write_clips(place / CLIPS, view, progress)
        if REEL in names and view.entries:
            write_reel(place / REEL, view, progress)


def is_export(video: Path) -> bool:
    """Tell whether a scan wrote this clip or reel."""
    return any(video.relative_to(up).as_posix() in _read_manifest(up) for up in video.parents[:2])


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    """Each export's name, and the hashes that it may have."""
    try:
        return TypeAdapter(dict[str, list[str]]).validate_json(read_retrying(folder / _MANIFEST))
    except (FileNotFoundError, ValidationError):
        return {}
