"""The rows of a CSV file, as spreadsheets and people save it."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from cricshot.errors import DataError

LARGEST_LIST_BYTES = 200 * 2**20
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20

Row = tuple[int, list[str]]
"""Its line number, and its cells without the spaces round them."""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_LIST_BYTES:
            raise DataError(f"{path} is larger than the limit of {LARGEST_LIST_BYTES // 2**20} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise DataError(f'{path} is not UTF-8. Save it again as "CSV UTF-8" or UTF-8.') from error


def read_sheet(path: Path, known_columns: Callable[[list[str]], int]) -> list[Row]:
    """The header, and the rows under it that are not empty; nothing if no line is a header.

    The header is the early line with most known columns, under whichever delimiter.
    """
    text = read_text(path)
    try:
        tried = [
            (known_columns(cells), -place, delimiter)
            for delimiter in _DELIMITERS
            for place, (_, cells) in enumerate(islice(_rows(text, delimiter, False), _TITLE_ROWS))
        ]
        count, place, delimiter = max(tried, key=lambda found: found[:2], default=(0, 0, ""))
        return list(islice(_rows(text, delimiter, strict=True), -place, None)) if count else []
    except csv.Error as error:
        raise DataError(f"{path} cannot be read as a CSV file ({error}).") from error


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """`strict` refuses an unclosed quote."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells
