"""A CSV file that lists clips."""

from pathlib import Path

from cricshot.dataset.importers.locate import Locator
from cricshot.dataset.importers.offer import Found
from cricshot.dataset.importers.rows import columns_of, offer_of
from cricshot.dataset.importers.table import read_sheet
from cricshot.errors import DataError


def read_table(path: Path, locator: Locator) -> Found:
    sheet = read_sheet(path, lambda cells: len(known := columns_of(cells)) * ("file" in known))
    if not sheet:
        raise DataError(f"{path} needs a header line with a column called file, and one for label.")
    (_, header), *rows = sheet
    found, columns = Found(path.stem), columns_of(header)
    for line, cells in rows:
        if cells != header:
            _add_row(found, f"line {line}", cells, header, columns, locator)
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
