"""Numbers and users' text in sentences."""

import unicodedata


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold a terminal's escape code, or bytes that are not text."""
    return "".join("?" if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
