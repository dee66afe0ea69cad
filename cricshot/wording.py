"""Numbers and users' text in sentences."""

import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def first_fault(error: "ValidationError") -> str:
    """To follow "is wrong": where, and how."""
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    return f"{f' at {place}' if place else ''}: {fault['msg'].removeprefix('Value error, ')}"


def printable(text: str) -> str:
    """A file's name may hold a terminal's escape code, or bytes that are not text."""
    return "".join("?" if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
