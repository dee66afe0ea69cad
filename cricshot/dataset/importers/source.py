"""Picks the reader for what the user named."""

import os
from dataclasses import replace
from pathlib import Path

from cricshot.dataset.importers.csv_list import read_table
from cricshot.dataset.importers.folder import read_folder
from cricshot.dataset.importers.label_studio import read_export
from cricshot.dataset.importers.locate import Locator
from cricshot.dataset.importers.offer import Found, Offer, match_in_name
from cricshot.dataset.importers.video_folder import metadata_files, read_lines, read_video_folder
from cricshot.dataset.importers.zip_file import unpack
from cricshot.dataset.store import Store
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError
from cricshot.hub import fetch_data_set, is_hub_id
from cricshot.wording import printable


def read_source(
    source: str,
    store: Store,
    vocabulary: Vocabulary,
    clips: Path | None,
    labelled: bool,
    scratch: Path,
) -> Found:
    """`clips` is where a list's videos are, if not beside it. A zip is unpacked into `scratch`."""
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110
        if not is_hub_id(source):
            raise DataError(f"{source} is not a file, a folder or a Hub data set.")
        return replace(_read_folder(fetch_data_set(source), vocabulary, labelled), source=source)
    if path.is_dir():
        return _read_folder(path, vocabulary, labelled)
    folder = clips or path.parent
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_table(path, Locator(folder, anywhere=True))
        case ".jsonl":
            return read_lines(path, Locator(folder, anywhere=False))
        case ".json":
            stored = {clip.id for clip in store.clips()}
            return read_export(path, Locator(folder, anywhere=False), stored)
        case ".zip":
            return _read_zip(path, scratch, vocabulary, labelled)
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            raise DataError(
                f'{path} is a workbook. Save the sheet as "CSV UTF-8", and import that.'
            )
    offer = Offer(path.name, path, group=match_in_name(path))
    return Found(path.resolve().parent.name, [offer], restores=True)


def _read_zip(path: Path, scratch: Path, vocabulary: Vocabulary, labelled: bool) -> Found:
    """As the folder that it was made of: the one at its top, or else one of its own name."""
    (top := scratch / (path.stem.strip(". ") or "zip")).mkdir()
    problems = unpack(path, top)
    shown = [item for item in top.iterdir() if not item.name.startswith((".", "__MACOSX"))]
    wrapped = len(shown) == 1 and shown[0].is_dir() and not vocabulary.find(shown[0].name)

    def in_zip(text: str) -> str:
        return text.replace(str(top), str(path))

    try:
        found = _read_folder(shown[0] if wrapped else top, vocabulary, labelled)
    except DataError as error:
        left_out = [f"Left out {problem.rstrip('.')}." for problem in problems]
        raise DataError(printable(" ".join([in_zip(str(error)), *left_out]))) from error
    found.problems = [*problems, *map(in_zip, found.problems)]
    return replace(found, source=path.stem, notes=list(map(in_zip, found.notes)))


def _read_folder(root: Path, vocabulary: Vocabulary, labelled: bool) -> Found:
    lists = metadata_files(root)
    if not lists and any(root.glob("**/metadata.parquet")):
        raise DataError("Its labels are in metadata.parquet, and only CSV and JSON Lines are read.")
    return read_video_folder(root, lists) if lists else read_folder(root, vocabulary, labelled)
