"""Name the shot in each video."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model
from cricshot.errors import VideoError
from cricshot.shots import percent, title
from cricshot.video.files import videos_under
from cricshot.wording import printable

if TYPE_CHECKING:
    from cricshot.analysis import Analysis
    from cricshot.classifier import Classifier


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a video, or a folder of them")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument(
        "--explain",
        type=Path,
        metavar="DIR",
        help="write each clip's overlay video, key frames and attention to a folder under DIR",
    )
    add_model(parser)


def run(options: Namespace) -> int:
    from cricshot.classifier import load_classifier

    if options.explain:
        options.explain.mkdir(parents=True, exist_ok=True)
    classifier = load_classifier(options.model)
    failed = False
    for path in options.paths:
        for analysis in _analyses(classifier, path, options.explain):
            print(json.dumps(analysis.to_dict()) if options.json else _text(analysis), flush=True)
            failed |= analysis.status == "error"
    return int(failed)


def _analyses(classifier: "Classifier", path: str, explain: Path | None) -> Iterator["Analysis"]:
    from cricshot.analysis import Analysis
    from cricshot.reports.explanation import write_explanation
    from cricshot.video.reader import read_clip

    # Path.is_dir raises for a name that is too long or out of reach; the reader names the cause.
    is_folder = os.path.isdir(path)  # noqa: PTH112
    files = list(map(str, videos_under(Path(path)))) if is_folder else [path]
    if not files:
        yield Analysis.failure(path, classifier.name, VideoError("The folder holds no videos."))
    for file in files:
        try:
            clip = read_clip(file)
        except VideoError as error:
            yield Analysis.failure(file, classifier.name, error)
            continue
        analysis = classifier.analyse(clip, file)
        if explain:
            try:
                write_explanation(explain, clip, analysis)
            except OSError as error:
                cause = f"The explanation could not be written ({error.strerror})."
                analysis = replace(analysis, status="error", error=cause)
        yield analysis


def _text(analysis: "Analysis") -> str:
    if analysis.shot and not analysis.error:
        doubt = "not sure, best guess " if analysis.status == "uncertain" else ""
        contact = f", contact at {analysis.stroke.contact_s:.2f} s" if analysis.stroke else ""
        share = percent(analysis.probabilities[analysis.shot])
        verdict = f"{doubt}{printable(title(analysis.shot))} ({share}){contact}"
    else:
        verdict = f"error: {analysis.error}" if analysis.error else "no shot"
    # A name may hold a line break, a terminal's escape code, or bytes that are not text.
    name = analysis.file if analysis.file.isprintable() else ascii(analysis.file)
    return "\n  ".join([f"{name}: {verdict}", *analysis.notes])
