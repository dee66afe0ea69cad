"""Measure the technique of a stroke, or compare it with another."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model
from cricshot.errors import CricShotError, VideoError
from cricshot.files import atomic_file

if TYPE_CHECKING:
    from cricshot.arrays import Image
    from cricshot.pipeline import Pipeline
    from cricshot.technique.pipeline import Overrides
    from cricshot.technique.result import Technique


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("clip", metavar="CLIP", help="a video of one stroke")
    parser.add_argument("--against", metavar="CLIP", help="another stroke, to compare with it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--strip", type=Path, metavar="FILE.png", help="draw the key frames with their skeletons"
    )
    add_model(parser)
    group = parser.add_argument_group(
        "what you know", "By default each is worked out, but a view is never taken for side-on."
    )
    group.add_argument("--shot", help="the shot whose training strokes to set it among")
    for prefix, clip in (("--", "the clip"), ("--against-", "the other clip")):
        add = group.add_argument
        add(f"{prefix}hand", choices=("right", "left"), help=f"the batter's hand in {clip}")
        add(
            f"{prefix}slowdown", type=float, metavar="N", help=f"{clip} is N times slower than life"
        )
        add(
            f"{prefix}view",
            choices=("front", "side"),
            help=f"{clip} is from the bowler's end, or side-on",
        )


def run(options: Namespace) -> int:
    from cricshot.batch.worker import LocalWorker
    from cricshot.pipeline import stroke_finder
    from cricshot.reports.technique import as_text
    from cricshot.technique.pipeline import Overrides
    from cricshot.technique.result import Comparison

    if options.strip and options.strip.suffix.lower() != ".png":
        raise CricShotError("The file for --strip must end in .png.")
    asked = [(options.clip, Overrides(None, options.hand, options.slowdown, options.view))]
    other = (options.against_hand, options.against_slowdown, options.against_view)
    if options.against is not None:
        asked.append((options.against, Overrides(None, *other)))
    elif any(fact is not None for fact in other):
        raise CricShotError("The options for the other clip need --against.")
    loaded = LocalWorker.load(options.model)
    pipeline = stroke_finder(loaded.classifier)
    shot = None if options.shot is None else loaded.model.find_label(options.shot)

    strokes: list[Technique] = []
    strips: list[Image] = []
    for file, overrides in asked:
        beside = strokes[0] if strokes else None
        technique, strip = _measure(pipeline, file, replace(overrides, shot=shot), beside)
        strokes.append(technique)
        strips += [] if strip is None else [strip]
    result = strokes[0] if len(strokes) == 1 else Comparison(*strokes)
    print(json.dumps(result.to_dict()) if options.json else as_text(result), flush=True)
    if options.strip:
        _save(strips, options.strip)
    return int(any(stroke.analysis.status == "error" for stroke in strokes))


def _measure(
    pipeline: "Pipeline", file: str, overrides: "Overrides", beside: "Technique | None"
) -> tuple["Technique", "Image | None"]:
    """With its key frames, so that only one decoded clip is held at a time."""
    from cricshot.analysis import Analysis
    from cricshot.technique.drawing import strip
    from cricshot.technique.pipeline import measure_technique
    from cricshot.technique.result import Comparison, Technique
    from cricshot.video.reader import read_clip

    try:
        clip = read_clip(file)
    except VideoError as error:
        return Technique.unmeasured(Analysis.failure(file, pipeline.name, error)), None
    technique = measure_technique(pipeline, clip, file, overrides)
    mirrored = beside is not None and Comparison(beside, technique).mirrors_second
    return technique, strip(clip, technique, mirrored) if technique.frames else None


def _save(strips: "list[Image]", path: Path) -> None:
    import numpy as np
    from PIL import Image as Pictures

    if not strips:
        raise CricShotError(f"There are no key frames, so {path} was not written.")
    with atomic_file(path) as partial:
        Pictures.fromarray(np.vstack(strips)).save(partial, "PNG")
