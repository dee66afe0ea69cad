"""Name the shot in each video."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model, add_overrides, add_workers, executor_of, overrides_of
from cricshot.shots import title
from cricshot.wording import DOUBTS, percent, printable

if TYPE_CHECKING:
    from cricshot.analysis import Analysis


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
    add_overrides(parser, "what you know")
    add_workers(parser)


def run(options: Namespace) -> int:
    given = overrides_of(options)
    if options.explain:
        options.explain.mkdir(parents=True, exist_ok=True)
    failed = False
    with executor_of(options) as (executor, results):
        from cricshot.batch.classifying import classify_all

        for analysis in classify_all(executor, options.paths, options.explain, given):
            line = json.dumps(analysis.to_dict()) if options.json else _text(analysis)
            print(line, file=results, flush=True)
            failed |= analysis.status == "error"
    return int(failed)


def _text(analysis: "Analysis") -> str:
    """An unsure answer leads with its reason, and hides a probability that would belie it."""
    notes = list(analysis.notes)
    if analysis.shot and not analysis.error:
        doubt = f"{analysis.doubt} Best guess: " if analysis.status == "uncertain" else ""
        notes = [note for note in notes if note not in DOUBTS]
        contact = f", contact at {analysis.stroke.contact_s:.2f} s" if analysis.stroke else ""
        is_doubted = analysis.one_of or len(notes) < len(analysis.notes)
        share = "" if is_doubted else f" ({percent(analysis.probabilities[analysis.shot])})"
        verdict = f"{doubt}{printable(title(analysis.shot))}{share}{contact}"
        verdict = ", ".join([verdict, *analysis.filming()])
    else:
        verdict = f"error: {analysis.error}" if analysis.error else "no shot"
    # A name may hold a line break, a terminal's escape code, or bytes that are not text.
    name = analysis.file if analysis.file.isprintable() else ascii(analysis.file)
    return "\n  ".join([f"{name}: {verdict}", *notes, *analysis.stroke_lines()])
