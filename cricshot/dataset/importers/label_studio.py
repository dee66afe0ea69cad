"""Label Studio's JSON export. It names videos and holds none, and no address in it is fetched."""

import json
import re
from collections.abc import Container
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from cricshot.dataset.importers.locate import Locator
from cricshot.dataset.importers.offer import Found, Offer, match_in_name
from cricshot.dataset.importers.table import read_text
from cricshot.dataset.studio_format import CLIP, MARKS, VIDEO, Task, parsed
from cricshot.errors import DataError
from cricshot.video.files import SUFFIXES, listed
from cricshot.wording import counted

_UPLOAD = re.compile(r".*/upload/\d+/[0-9a-f]{8}-")


def read_export(path: Path, locator: Locator, stored: Container[str]) -> Found:
    try:
        tasks = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON ({error}).") from error
    tasks = tasks if isinstance(tasks, list) else [tasks]
    if not any(isinstance(task, dict) and "annotations" in task for task in tasks):
        raise DataError(f"{path} is not a Label Studio export. Export as JSON, not as JSON-MIN.")
    found, without_rate, unread = Found(path.stem), [], set[str]()
    for place, fields in enumerate(tasks, 1):
        where = f"task {fields.get('id', place) if isinstance(fields, dict) else place}"
        try:
            task = parsed(Task, fields)
            found.offers.append(_offer(where, task, locator, stored, path.stem))
        except DataError as error:
            found.problems.append(f"{where}: {error}")
            continue
        if task.marks() and not task.fps:
            without_rate.append(where)
        unread |= task.marks() - {*MARKS}
    if unread:
        names = ", ".join(map(repr, sorted(unread)))
        found.notes.append(f"Marks not read: {names}. Only {', '.join(MARKS)} are.")
    if without_rate:
        count = counted(len(without_rate), "task")
        found.notes.append(
            f"Timeline marks were left out of {count} with no fps: {listed(without_rate)}."
        )
    return found


def _offer(where: str, task: Task, locator: Locator, stored: Container[str], team: str) -> Offer:
    if (clip_id := str(task.data.get(CLIP))) in stored:
        return Offer(where, None, clip_id, history=tuple(task.labels()))
    file = locator.find(_file_name(task))
    history = tuple(task.labels(team))
    return Offer(where, file, group=match_in_name(file), history=history, player_clock=True)


def _file_name(task: Task) -> str:
    for value in (task.data.get(VIDEO), *task.data.values()):
        try:
            address = urlsplit(str(value))
        except ValueError:
            continue
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        if Path(name).suffix.lower() in SUFFIXES:
            return _UPLOAD.sub("", name)
    raise DataError("it names no video")
