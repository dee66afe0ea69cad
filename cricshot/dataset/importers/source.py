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
from cricshot.dataset.store import Store
from cricshot.dataset.vocabulary import Vocabulary
from cricshot.errors import DataError
from cricshot.hub import fetch_data_set, is_hub_id


def read_source(
    source: str, store: Store, vocabulary: Vocabulary, clips: Path | None, labelled: bool
) -> Found:
    """`clips` is where a list's videos are, if not beside it."""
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
        case ".xlsx" | ".xls" | ".ods" | ".numbers":
            raise DataError(
                f'{path} is a workbook. Save the sheet as "CSV UTF-8", and import that.'
            )
    offer = Offer(path.name, path, group=match_in_name(path))
    return Found(path.resolve().parent.name, [offer], restores=True)


def _read_folder(root: Path, vocabulary: Vocabulary, labelled: bool) -> Found:
    lists = metadata_files(root)
    if not lists and any(root.glob("**/metadata.parquet")):
        raise DataError("Its labels are in metadata.parquet, and only CSV and JSON Lines are read.")
    return read_video_folder(root, lists) if lists else read_folder(root, vocabulary, labelled)
