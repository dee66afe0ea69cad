"""Picks the reader for what the user named, and unpacks a zip file for it."""

import lzma
import os
import shutil
import stat
import zlib
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from cricshot.dataset.importers import ImportBatch, ImportRecord, match_in_name
from cricshot.dataset.importers.folders import read_lines, read_tree
from cricshot.dataset.importers.tables import VideoLocator, read_csv_list
from cricshot.dataset.label_studio import read_export
from cricshot.dataset.labels import Vocabulary
from cricshot.errors import DataError, DiskFullError
from cricshot.files import disk_full_errors
from cricshot.hub import fetch_data_set, is_hub_id
from cricshot.wording import printable

MAX_MEMBERS = 200_000
MAX_GROWTH, ANY_GROWTH_BYTES = 100, 2**28
"""Video barely shrinks in a zip, so one that grows more than this holds something else."""
_ENCRYPTED, _UTF8 = 0x1, 0x800
_UNIX = 3
_UNPACK_IT = "Unpack it yourself, and import the folder."
_DAMAGE = (BadZipFile, EOFError, OSError, ValueError, lzma.LZMAError, zlib.error)


def read_source(
    source: str,
    stored: Container[str],
    vocabulary: Vocabulary,
    clips: Path | None,
    labelled: bool,
    scratch: Path,
) -> ImportBatch:
    """Read a folder, a file or a Hub data set, without writing to the store.

    `stored` holds the ids of the store's clips. `clips` is where a list's videos are, if not beside
    it. A zip is unpacked into `scratch`.
    """
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110
        if not is_hub_id(source):
            raise DataError(f"{source} is not a file, a folder or a Hub data set.")
        return replace(read_tree(fetch_data_set(source), vocabulary, labelled), source=source)
    if path.is_dir():
        return read_tree(path, vocabulary, labelled)
    folder = clips or path.parent
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_csv_list(path, VideoLocator(folder, anywhere=True))
        case ".jsonl":
            return read_lines(path, VideoLocator(folder, anywhere=False))
        case ".json":
            return read_export(path, VideoLocator(folder, anywhere=False), stored)
        case ".zip":
            return _read_zip(path, scratch, vocabulary, labelled)
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            raise DataError(
                f'{path} is a workbook. Save the sheet as "CSV UTF-8", and import that.'
            )
    record = ImportRecord(path.name, path, group=match_in_name(path))
    return ImportBatch(path.resolve().parent.name, [record], restores=True)


def _read_zip(path: Path, scratch: Path, vocabulary: Vocabulary, labelled: bool) -> ImportBatch:
    """Read a zip as the folder that it was made of: the one at its top, or one of its own name."""
    (top := scratch / (path.stem.strip(". ") or "zip")).mkdir()
    problems = unpack(path, top)
    shown = [item for item in top.iterdir() if not item.name.startswith((".", "__MACOSX"))]
    wrapped = len(shown) == 1 and shown[0].is_dir() and not vocabulary.find(shown[0].name)

    def in_zip(text: str) -> str:
        return text.replace(str(top), str(path))

    try:
        batch = read_tree(shown[0] if wrapped else top, vocabulary, labelled)
    except DataError as error:
        left_out = [f"Left out {problem.rstrip('.')}." for problem in problems]
        raise DataError(printable(" ".join([in_zip(str(error)), *left_out]))) from error
    batch.problems = [*problems, *map(in_zip, batch.problems)]
    return replace(batch, source=path.stem, notes=list(map(in_zip, batch.notes)))


def unpack(path: Path, folder: Path) -> list[str]:
    """Unpack into an empty folder, and return what is wrong with each member that is left out."""
    try:
        archive = ZipFile(path)
    except (*_DAMAGE, NotImplementedError) as error:
        raise DataError(f"{path} is damaged or is not a zip file ({error}).") from error
    with archive:
        members = archive.infolist()
        _check_size(path, members, folder)
        problems = []
        for member in members:
            member.filename = _name(member)
            if not member.is_dir() and (cause := _extract(archive, member, folder)):
                problems.append(f"{member.filename}: {cause}")
        return problems


def _check_size(path: Path, members: list[ZipInfo], folder: Path) -> None:
    """A member is never unpacked beyond the size that it states."""
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS:
        raise DataError(f"{path} holds more than the limit of {MAX_MEMBERS:,} files. {_UNPACK_IT}")
    if size > max(ANY_GROWTH_BYTES, MAX_GROWTH * path.stat().st_size):
        raise DataError(f"{path} would grow to over {MAX_GROWTH} times its size. {_UNPACK_IT}")
    if size > shutil.disk_usage(folder).free:
        raise DataError(
            f"{path} needs {size / 1e9:,.1f} GB in the temporary folder, which has less free. "
            f"{_UNPACK_IT}"
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise DataError(f"{path} needs a password. {_UNPACK_IT}")


def _name(member: ZipInfo) -> str:
    """macOS writes UTF-8 and does not flag it, and PowerShell writes backslashes."""
    name = member.filename
    if member.create_system == _UNIX and not member.flag_bits & _UTF8:
        name = member.orig_filename.encode("cp437").decode(errors="replace")
    return name.replace("\\", "/") or "."


def _extract(archive: ZipFile, member: ZipInfo, folder: Path) -> str | None:
    """Extract one member, or return why it is left out."""
    name, target = PureWindowsPath(member.filename), folder / member.filename
    if name.anchor or ".." in name.parts:
        return "its name leads out of the zip"
    if stat.S_ISLNK(member.external_attr >> 16):
        return "it is a link, not a file"
    try:
        if target.exists():
            return "the zip has another file of that name"
        with disk_full_errors(folder):
            archive.extract(member, folder)
    except NotImplementedError:
        return f"it is packed in a way that cannot be read. {_UNPACK_IT}"
    except DiskFullError:
        raise
    except _DAMAGE as error:
        with suppress(OSError, ValueError):
            target.unlink()  # What there is of it might pass for a shorter video.
        return f"it cannot be unpacked ({getattr(error, 'strerror', None) or error})"
    return None
