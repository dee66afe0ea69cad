"""Atomic writes: a crash leaves the old file or the new one, and never a part."""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from cricshot.errors import DataError, DiskFullError

Result = TypeVar("Result")

BUSY_S = 5.0
"""How long to wait for a file that another program has open."""
_PARTIAL = ".partial"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def disk_full_errors(folder: Path | None = None) -> Iterator[None]:
    """Raise `DiskFullError` for a full disk, however a library has wrapped the error."""
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        if number := _no_room(error):
            raise DiskFullError(number, os.strerror(number), folder and str(folder)) from error
        raise


def _no_room(error: BaseException | None) -> int | None:
    while error:
        for number in _NO_ROOM:
            # safetensors and the Hub's transfers are in Rust, and pass on only its words.
            if getattr(error, "errno", None) == number or f"(os error {number})" in str(error):
                return number
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the target's name only if the block succeeds."""
    partial = target.with_name(f".{uuid4().hex}{_PARTIAL}")
    with disk_full_errors(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            move(partial, target)
        finally:
            partial.unlink(missing_ok=True)


def write_atomic(target: Path, text: str) -> None:
    """Write text in UTF-8, so that a reader finds the old file or all of the new one."""
    with atomic_file(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def read_retrying(path: Path) -> bytes:
    """Read a file that another process may be replacing at this moment."""
    return _retried(path, path.read_bytes)


def move(source: Path, target: Path) -> None:
    """Rename in one step, over a file that somebody may be reading."""
    _retried(target, lambda: source.replace(target))


def _retried(path: Path, action: Callable[[], Result]) -> Result:
    """Windows refuses to replace a file that is open, and to open one that is being replaced."""
    deadline = time.monotonic() + BUSY_S
    while True:
        try:
            return action()
        except PermissionError as error:
            if time.monotonic() > deadline:
                cause = "Permission denied, or another program has it open"
                raise PermissionError(error.errno, cause, str(path)) from error
            time.sleep(0.02)


def digest(*parts: bytes | str) -> str:
    """A short name that differs for any two lists of parts."""
    encoded = (p.encode(errors="surrogatepass") if isinstance(p, str) else p for p in parts)
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in encoded)).hexdigest()[:32]


@cache
def source_digest() -> str:
    """Changes with any file of the package. It keys what is cheap to lose, such as a checkpoint."""
    package = Path(__file__).parent
    files = (path.relative_to(package) for path in sorted(package.rglob("*")) if path.is_file())
    kept = (path for path in files if not {"__pycache__", "weights"} & {*path.parts})
    return digest(*(content_id(package / path) for path in kept))


def content_id(file: Path) -> str:
    """Return a file's SHA-256, in hexadecimal."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def check_unused(folder: Path) -> None:
    """Raise DataError unless the folder is empty or does not exist."""
    if folder.exists() and (not folder.is_dir() or {*folder.iterdir()} - {folder / _PARTIAL}):
        raise DataError(f"{folder} is not an empty folder; choose a new one, so nothing is lost.")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes the new or empty target only if the block succeeds."""
    check_unused(target)
    # One that is there may be a mount point, so it is filled and not replaced.
    filling = target.exists()
    partial = target / _PARTIAL if filling else target.with_name(f".{target.name}{_PARTIAL}")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        with disk_full_errors(target.parent):
            partial.mkdir(parents=True)
            yield partial
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)
        raise
    if filling:
        for child in list(partial.iterdir()):
            move(child, target / child.name)
        partial.rmdir()
    else:
        move(partial, target)
