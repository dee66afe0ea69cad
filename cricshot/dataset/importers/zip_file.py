"""A zip file, unpacked for the time of an import so that it is read as a folder."""

import lzma
import shutil
import stat
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from cricshot.errors import DataError, DiskFullError
from cricshot.files import naming_a_full_disk

MOST_MEMBERS = 200_000
LARGEST_GROWTH, ANY_GROWTH_BYTES = 100, 2**28
"""Video barely shrinks in a zip, so one that grows more than this holds something else."""
_ENCRYPTED, _UTF8 = 0x1, 0x800
_UNIX = 3
_UNPACK_IT = "Unpack it yourself, and import the folder."
_DAMAGE = (BadZipFile, EOFError, OSError, ValueError, lzma.LZMAError, zlib.error)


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
    if len(members) > MOST_MEMBERS:
        raise DataError(f"{path} holds more than the limit of {MOST_MEMBERS:,} files. {_UNPACK_IT}")
    if size > max(ANY_GROWTH_BYTES, LARGEST_GROWTH * path.stat().st_size):
        raise DataError(f"{path} would grow to over {LARGEST_GROWTH} times its size. {_UNPACK_IT}")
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
    """Returns the cause, if the member is left out."""
    name, target = PureWindowsPath(member.filename), folder / member.filename
    if name.anchor or ".." in name.parts:
        return "its name leads out of the zip"
    if stat.S_ISLNK(member.external_attr >> 16):
        return "it is a link, not a file"
    try:
        if target.exists():
            return "the zip has another file of that name"
        with naming_a_full_disk(folder):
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
