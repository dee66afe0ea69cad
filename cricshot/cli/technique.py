"""Measure the technique of a stroke, or compare it with another."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model, add_overrides, overrides_of
from cricshot.errors import ArgumentError, CricShotError, VideoError
from cricshot.files import atomic_file

if TYPE_CHECKING:
    from cricshot.arrays import Image
    from cricshot.pipeline import Pipeline
    from cricshot.technique.result import Technique
    from cricshot.vision.stroke import Overrides


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("clip", metavar="CLIP", help="a video of a stroke")
    parser.add_argument("--against", metavar="CLIP", help="another stroke, to compare with it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--strip", type=Path, metavar="FILE.png", help="draw the key frames with their skeletons"
    )
    add_model(parser)
    group = add_overrides(parser, "what you know")
    group.add_argument("--shot", help="the shot whose training strokes to set it among")
    add_overrides(parser, "what you know of the other clip", "against-")


def run(options: Namespace) -> int:
    from cricshot.batch.worker import LocalWorker
    from cricshot.pipeline import stroke_finder
    from cricshot.reports.technique import as_text
    from cricshot.technique.result import Comparison
    from cricshot.vision.stroke import Overrides

    if options.strip and options.strip.suffix.lower() != ".png":
        raise CricShotError("The file for --strip must end in .png.")
    asked, other = [(options.clip, overrides_of(options))], overrides_of(options, "against-")
    if options.against is not None:
        asked.append((options.against, other))
    elif other != Overrides():
        raise CricShotError("The options for the other clip need --against.")
    loaded = LocalWorker.load(options.model)
    pipeline = stroke_finder(loaded.classifier)
    shot = None if options.shot is None else loaded.model.find_label(options.shot)

    strokes: list[Technique] = []
    strips: list[Image] = []
    for file, given in asked:
        beside = strokes[0] if strokes else None
        technique, strip = _measure(pipeline, file, given, shot, beside)
        strokes.append(technique)
        strips += [] if strip is None else [strip]
    result = strokes[0] if len(strokes) == 1 else Comparison(*strokes)
    print(json.dumps(result.to_dict()) if options.json else as_text(result), flush=True)
    if options.strip:
        _save(strips, options.strip)
    return int(any(stroke.analysis.status == "error" for stroke in strokes))


def _measure(
    pipeline: "Pipeline",
    file: str,
    given: "Overrides",
    shot: str | None,
    beside: "Technique | None",
) -> tuple["Technique", "Image | None"]:
    """With its key frames, so that only one decoded clip is held at a time."""
    from cricshot.analysis import Analysis
    from cricshot.technique.drawing import strip
    from cricshot.technique.pipeline import measure_technique
    from cricshot.technique.result import Comparison, Technique
    from cricshot.video.reader import read_clip

    try:
        technique = measure_technique(pipeline, clip := read_clip(file), file, given, shot)
    except (ArgumentError, VideoError) as error:
        return Technique.unmeasured(Analysis.failure(file, pipeline.name, error)), None
    mirrored = beside is not None and Comparison(beside, technique).mirrors_second
    return technique, strip(clip, technique, mirrored) if technique.frames else None


def _save(strips: "list[Image]", path: Path) -> None:
    import numpy as np
    from PIL import Image as Pictures

    if not strips:
        raise CricShotError(f"There are no key frames, so {path} was not written.")
    with atomic_file(path) as partial:
        Pictures.fromarray(np.vstack(strips)).save(partial, "PNG")
