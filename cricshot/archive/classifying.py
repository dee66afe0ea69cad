"""Names the shot in each of many clips."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cricshot.analysis import Analysis
from cricshot.archive.crew import Crew, SharedFile, Worker
from cricshot.archive.ledger import Kept, Ledger, hashes_in, question
from cricshot.classifier import Classifier
from cricshot.errors import CricShotError, VideoError
from cricshot.files import content_id
from cricshot.reports.explanation import draw_explanation, write_explanation
from cricshot.video.files import videos_under
from cricshot.video.reader import read_clip
from cricshot.vision.stroke import Stroke

_AHEAD = 4
"""Answers wait in memory for their turn, with their overlays, and are lost if the run stops."""
_LARGEST_KEPT_BYTES = 2**30
"""A larger file is most likely too long, and is refused sooner than it could be hashed."""


@dataclass(frozen=True)
class _Answer:
    analysis: Analysis
    explanation: Mapping[str, bytes] | None = None
    question: str | None = None
    """Under which to keep it; None if it is kept already, or must not be."""


def classify_all(crew: Crew, paths: Sequence[str], explain: Path | None) -> Iterator[Analysis]:
    """In order, without evidence. A folder stands for its videos, and a fault is an answer too."""
    files = [file for path in paths for file in _files(path)]
    ledger = Ledger() if len(files) > 1 else None
    facts = crew.facts

    def job(worker: Worker, file: str) -> _Answer:
        if os.path.isdir(file):  # noqa: PTH112
            raise VideoError("The folder holds no videos.")
        shared = SharedFile.of(file)
        if not ledger or not (content := worker.run(_content, shared)):
            return worker.run(_analyse, shared, file, bool(explain))
        # An explanation holds the file's name, so a copy of the clip needs one of its own.
        where = (str(explain.resolve()), file) if explain else ()
        asked = question(content, facts.fingerprint, *where)
        if kept := ledger.get(asked):
            return _Answer(_restored(file, kept))
        answer = worker.run(_analyse, shared, file, bool(explain))
        unchanged = worker.run(_content, shared) == content
        return replace(answer, question=asked if unchanged else None)

    for file, answer in zip(files, crew.map(job, files, _AHEAD), strict=True):
        if isinstance(answer, CricShotError):
            yield Analysis.failure(file, facts.name, answer)
        else:
            yield _finished(answer, explain, ledger)


def _files(path: str) -> list[str]:
    # Path.is_dir raises for a name that is too long or out of reach; the reader names the cause.
    videos = videos_under(Path(path)) if os.path.isdir(path) else []  # noqa: PTH112
    return list(map(str, videos)) or [path]


def _finished(answer: _Answer, explain: Path | None, ledger: Ledger | None) -> Analysis:
    """In the files' order, which decides who gets ``a`` and who ``a-2``."""
    analysis, written = answer.analysis, {}
    if explain and answer.explanation:
        try:
            written = hashes_in(write_explanation(explain, analysis.file, answer.explanation))
        except OSError as error:
            return _unexplained(analysis, error)
    if ledger and answer.question and analysis.status != "error":
        fields = {name: value for name, value in asdict(analysis).items() if name != "file"}
        ledger.put(answer.question, Kept(fields=fields, explanation=written))
    return analysis


def _restored(file: str, kept: Kept) -> Analysis:
    analysis, stroke = Analysis(file, **kept.fields), kept.fields["stroke"]
    return replace(analysis, stroke=stroke and Stroke(**stroke), notes=tuple(analysis.notes))


def _unexplained(analysis: Analysis, error: OSError) -> Analysis:
    cause = f"The explanation could not be written ({error.strerror})."
    return replace(analysis, status="error", error=cause)


def _content(classifier: Classifier, file: SharedFile) -> str | None:
    try:
        return content_id(file.here()) if 0 < (file.size or 0) <= _LARGEST_KEPT_BYTES else None
    except OSError:
        return None


def _analyse(classifier: Classifier, file: SharedFile, name: str, explaining: bool) -> _Answer:
    clip = read_clip(file.here())
    analysis = classifier.analyse(clip, name)
    bare = replace(analysis, evidence=None)
    try:
        return _Answer(bare, draw_explanation(clip, analysis) if explaining else None)
    except OSError as error:
        return _Answer(_unexplained(bare, error))
