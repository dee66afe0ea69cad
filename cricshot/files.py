"""Writing a file so that a crash leaves the old one or the new one, and never a part."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from cricshot.errors import DataError

_PARTIAL = ".partial"


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the target's name only if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid4().hex}{_PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(target: Path, text: str) -> None:
    with replacing(target) as partial:
        partial.write_text(text, encoding="utf-8")


def content_id(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or {*folder.iterdir()} - {folder / _PARTIAL}):
        raise DataError(f"{folder} is not an empty folder; choose a new one, so nothing is lost.")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """As `replacing`, for a folder that must be new or empty."""
    check_unused(target)
    # One that is there may be a mount point, so it is filled and not replaced.
    filling = target.exists()
    partial = target / _PARTIAL if filling else target.with_name(f".{target.name}{_PARTIAL}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)
        raise
    if filling:
        for child in list(partial.iterdir()):
            child.rename(target / child.name)
        partial.rmdir()
    else:
        partial.rename(target)
