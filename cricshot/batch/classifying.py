"""Names the shot in each of many clips, and keeps the answers so that a stopped run can resume."""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cricshot.analysis import Analysis
from cricshot.batch.executor import Executor
from cricshot.batch.worker import ModelInfo, SharedFile, Worker
from cricshot.errors import ArgumentError, CricShotError, ModelError, VideoError
from cricshot.files import content_id, digest, read_retrying, write_atomic
from cricshot.models.registry import Classifier
from cricshot.pipeline import as_stroke_finder
from cricshot.reports.explanation import draw_explanation, write_explanation
from cricshot.video.clip import Clip
from cricshot.video.files import videos_under
from cricshot.video.reader import read_clip
from cricshot.vision.stroke import Overrides, Stroke
from cricshot.workspace import workspace_folder

_AHEAD = 4
"""Answers wait in memory for their turn, with their overlays, and are lost if the run stops."""
_LARGEST_CACHED_BYTES = 2**30
"""A larger file is most likely too long, and is refused sooner than it could be hashed."""


class ResultCache:
    """The answers that `classify` has given, as a JSON file each. It is safe to delete.

    Answers matter more than resuming, so a cache that cannot be written says so once and stops.
    """

    def __init__(self) -> None:
        self._folder, self._is_writable = workspace_folder("cache") / "answers", True

    def get(self, key: str, file: str) -> Analysis | None:
        """Return the answer under the name `file`, unless its explanation has been changed."""
        try:
            kept = json.loads(read_retrying(self._folder / f"{key}.json"))
            if any(content_id(Path(path)) != sha for path, sha in kept["explanation"].items()):
                return None
        except (OSError, ValueError):
            return None
        return _restored(kept["analysis"], file)

    def put(self, key: str, analysis: Analysis, explanation: Path | None) -> None:
        """Keep an answer that has no evidence, and the digests of its explanation's files."""
        if not self._is_writable:
            return
        try:
            files = explanation.absolute().iterdir() if explanation else ()
            digests = {str(path): content_id(path) for path in files}
            kept = {"analysis": asdict(analysis, dict_factory=_stored), "explanation": digests}
            write_atomic(self._folder / f"{key}.json", json.dumps(kept))
        except OSError as error:
            self._is_writable = False
            logging.getLogger(__name__).warning("This run cannot be resumed: %s", error)


def _stored(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: v for name, v in fields if name not in ("file", "embedding", "key_frames")}


def _restored(fields: dict[str, Any], file: str) -> Analysis:
    parts: dict[str, Any] = {
        "stroke": fields["stroke"] and Stroke(**fields["stroke"]),
        "notes": tuple(fields["notes"]),
        "one_of": tuple(fields["one_of"]),
        "strokes": tuple(_restored(stroke, file) for stroke in fields["strokes"]),
    }
    return Analysis(file, **fields | parts)


@dataclass(frozen=True)
class _Answer:
    analysis: Analysis
    explanation: Mapping[str, bytes] | None = None
    cache_key: str | None = None
    """None if the answer is in the cache already, or must not go there."""


def check_overrides(given: Overrides, model: ModelInfo, clips: int) -> None:
    """Refuse, before any clip is read, what the model cannot be told of so many clips."""
    if given != Overrides() and not model.scan_id:
        raise ModelError(
            f"{model.name} reads a whole clip and finds no stroke, so it takes no contact, hand, "
            "view or slowdown. Use a model that does, such as cricshot."
        )
    if given.contact_s is not None and clips > 1:
        raise ArgumentError(f"A contact is a moment of one clip, and {clips} clips were given.")


def analyse(classifier: Classifier, clip: Clip, file: str, given: Overrides) -> Analysis:
    """Answer a clip with any model, given overrides that `check_overrides` has passed."""
    pipeline = as_stroke_finder(classifier)
    return pipeline.analyse(clip, file, given) if pipeline else classifier.analyse(clip, file)


def classify_all(
    executor: Executor, paths: Sequence[str], explain: Path | None, given: Overrides = Overrides()
) -> Iterator[Analysis]:
    """Yield an answer without evidence for each video, in order. An error is an answer too.

    A folder stands for its videos. With `explain`, each gets a folder of pictures there.
    """
    files = [file for path in paths for file in _files(path)]
    cache, model = ResultCache(), executor.model
    check_overrides(given, model, len(files))

    def job(worker: Worker, file: str) -> _Answer:
        if os.path.isdir(file):  # noqa: PTH112
            raise VideoError("The folder holds no videos.")
        shared = SharedFile.of(file)
        if len(files) == 1 or not (content := worker.run(_content, shared)):
            return worker.run(_analyse, shared, file, given, bool(explain))
        # An explanation holds the file's name, so a copy of the clip needs one of its own.
        where = (str(explain.resolve()), file) if explain else ()
        key = digest(content, model.fingerprint, repr(given), *where)
        if cached := cache.get(key, file):
            return _Answer(cached)
        answer = worker.run(_analyse, shared, file, given, bool(explain))
        is_unchanged = worker.run(_content, shared) == content
        return replace(answer, cache_key=key if is_unchanged else None)

    for file, answer in zip(files, executor.map(job, files, _AHEAD), strict=True):
        if isinstance(answer, CricShotError):
            yield Analysis.failure(file, model.name, answer)
        else:
            yield _save(answer, explain, cache)


def _files(path: str) -> list[str]:
    # Path.is_dir raises for a name that is too long or out of reach; the reader names the cause.
    videos = videos_under(Path(path)) if os.path.isdir(path) else []  # noqa: PTH112
    return list(map(str, videos)) or [path]


def _save(answer: _Answer, explain: Path | None, cache: ResultCache) -> Analysis:
    """Write in the files' order, which decides whose folder is ``a`` and whose is ``a-2``."""
    analysis, folder = answer.analysis, None
    if explain and answer.explanation:
        try:
            folder = write_explanation(explain, analysis.file, answer.explanation)
        except OSError as error:
            return _unexplained(analysis, error)
    if answer.cache_key and analysis.status != "error" and not analysis.unchecked_note:
        cache.put(answer.cache_key, analysis, folder)
    return analysis


def _unexplained(analysis: Analysis, error: OSError) -> Analysis:
    cause = f"The explanation could not be written ({error.strerror})."
    return replace(analysis, status="error", error=cause)


def _content(classifier: Classifier, file: SharedFile) -> str | None:
    try:
        return content_id(file.here()) if 0 < (file.size or 0) <= _LARGEST_CACHED_BYTES else None
    except OSError:
        return None


def _analyse(
    classifier: Classifier, file: SharedFile, name: str, given: Overrides, explaining: bool
) -> _Answer:
    clip = read_clip(file.here())
    analysis = analyse(classifier, clip, name, given)
    bare = analysis.bare()
    try:
        return _Answer(bare, draw_explanation(clip, analysis) if explaining else None)
    except OSError as error:
        return _Answer(_unexplained(bare, error))
