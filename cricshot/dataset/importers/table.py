"""A CSV file, as spreadsheets and people save it."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cricshot.dataset.importers.locate import Locator
from cricshot.dataset.importers.offer import Found
from cricshot.dataset.importers.rows import columns_of, offer_of
from cricshot.errors import DataError

LARGEST_LIST_BYTES = 200 * 2**20
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_LIST_BYTES:
        raise DataError(f"{path} is larger than the limit of {LARGEST_LIST_BYTES // 2**20} MB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f'{path} is not UTF-8. Save it again as "CSV UTF-8" or UTF-8.') from error


def read_table(path: Path, locator: Locator) -> Found:
    found = Found(path.stem)
    try:
        rows = _from_header(read_text(path), path)
        _, header = next(rows)
        columns = columns_of(header)
        for line, cells in rows:
            if cells != header:
                _add_row(found, f"line {line}", cells, header, columns, locator)
    except csv.Error as error:
        raise DataError(f"{path} cannot be read as a CSV file ({error}).") from error
    if "label" not in columns:
        found.notes.append(f"{path.name} has no column called label or shot, so it labels nothing.")
    if unread := [name for i, name in enumerate(header) if name and i not in columns.values()]:
        found.notes.append(f"Columns not read: {', '.join(unread)}.")
    return found


def _add_row(
    found: Found,
    where: str,
    cells: list[str],
    header: list[str],
    columns: dict[str, int],
    locator: Locator,
) -> None:
    try:
        if any(cells[max(i for i, name in enumerate(header) if name) + 1 :]):
            raise DataError("it has more cells than the header; put quotes round any with a comma")
        row = {name: cells[i] for name, i in columns.items() if i < len(cells)}
        found.offers.append(offer_of(where, row, locator))
    except DataError as error:
        found.problems.append(f"{where}: {error}")


def _from_header(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The header is the early line with most columns that we know, under whichever delimiter."""
    tried = [
        (len(columns), -place, delimiter)
        for delimiter in _DELIMITERS
        for place, (_, cells) in enumerate(islice(_rows(text, delimiter, False), _TITLE_ROWS))
        if "file" in (columns := columns_of(cells))
    ]
    if not tried:
        raise DataError(f"{path} needs a header line with a column called file, and one for label.")
    _, place, delimiter = max(tried, key=lambda attempt: attempt[:2])
    return islice(_rows(text, delimiter, strict=True), -place, None)


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, with their line numbers. `strict` refuses an unclosed quote."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells
