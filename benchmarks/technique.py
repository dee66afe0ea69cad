"""Are the measures of technique true, and do the rules find faults and leave sound strokes alone?

python benchmarks/technique.py errors             the errors to state, from rendered files
python benchmarks/technique.py simulated          those errors and the rules, scored on other files
python benchmarks/technique.py real DATA [CARDS]  real clips, whose cards go into CARDS

The first two take `--seeds FIRST END` for other strokes, and `--keep FOLDER` to render each once.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from cricshot.analysis import Analysis
from cricshot.dataset.examples import MARKS, load_corpus
from cricshot.models.history import DEFAULT_MODEL
from cricshot.pipeline import load_pipeline
from cricshot.reports.feedback_card import FeedbackCard
from cricshot.reports.scores import markdown_table
from cricshot.shots import SOUND, shot_named
from cricshot.simulation.coaching import FAULTS, KnownStroke, exact_measures
from cricshot.technique.body import Body
from cricshot.technique.cues import Cue, judge
from cricshot.technique.measures import DEGREES, HEIGHT, METRICS, SPEED, metric_named
from cricshot.technique.pipeline import build_body, measure_technique
from cricshot.technique.poses import estimate_poses
from cricshot.technique.result import Technique
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.vision.pose import load_pose_estimator

SEEDS = {"errors": (30000, 30520), "simulated": (50000, 50336)}
VIEWS = ("front", "side")
STATED_PERCENTILE = 95
"""An error that nine values in ten must meet on other strokes is stated with room to spare."""
LARGEST = {HEIGHT: 12, DEGREES: 20, SPEED: 2.5}
"""A measure whose error is larger than this is withheld in that view."""
CUED_BY = {
    "head_falling": ("head_outside_line",),
    "low_elbow": ("elbow_lift",),
    "no_stride": ("stride",),
    "bat_away": ("bat_from_head",),
}
"""The measures whose cue names each fault."""
CONTACT_S = 0.15
_MISJUDGED = "sound, by another shot's rule"


def rendered(seeds: range, keep: Path | None) -> Iterator[tuple[KnownStroke, Clip]]:
    """Each stroke that a view can show, written to a video file and read back."""
    strokes = [*filter(can_show, map(KnownStroke.draw, seeds))]
    with TemporaryDirectory() as scratch:
        (folder := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for stroke in tqdm(strokes, "strokes", mininterval=30):
            if not (path := folder / f"{stroke.seed}.mp4").exists():
                stroke.write(path)
            yield stroke, read_clip(path)


def read_bodies(
    clips: Iterable[tuple[KnownStroke, Clip]],
) -> Iterator[tuple[KnownStroke, Analysis, Body | None]]:
    pipeline, estimator = load_pipeline(DEFAULT_MODEL), load_pose_estimator()
    for stroke, clip in clips:
        if (found := pipeline.analyse(clip, "")).view:
            estimates = estimate_poses(clip, found, estimator, pipeline.extractor.keypoints)
            yield stroke, *build_body(found, estimates)


def errors(bodies: Iterable[tuple[KnownStroke, Analysis, Body | None]]) -> str:
    """Tabulate each error, beside that of giving the median stroke's value without looking."""
    pairs = defaultdict[tuple[str, str | None], list[tuple[float, float]]](list)
    for stroke, found, body in bodies:
        truth = exact_measures(stroke.motion)
        for metric in METRICS:
            if body and not body.is_too_small and metric.phases <= body.estimates.phases.keys():
                pairs[metric.name, found.view].append(
                    (metric.value_of(body.skeleton), truth[metric.name])
                )

    def cell(name: str, view: str) -> str:
        value, truth = np.transpose(pairs[name, view])
        misses = np.abs([value - truth, np.median(truth) - truth])
        error, blind = np.nanpercentile(misses, STATED_PERCENTILE, axis=1)
        is_given = error <= min(LARGEST[metric_named(name).unit], 0.8 * blind)
        return f"{error:.1f} ({blind:.1f}){'' if is_given else ' withhold'}"

    rows = [(metric.name, *(cell(metric.name, view) for view in VIEWS)) for metric in METRICS]
    return markdown_table(("measure", *VIEWS), rows)


def can_show(stroke: KnownStroke) -> bool:
    """Whether the stroke is sound, or is filmed from a view that gives its fault's measure."""
    names = CUED_BY[stroke.fault] if stroke.fault else ()
    return all(stroke.camera.view in metric_named(name).errors for name in names)


def measure_rendered(
    clips: Iterable[tuple[KnownStroke, Clip]],
) -> Iterator[tuple[KnownStroke, Technique]]:
    pipeline = load_pipeline(DEFAULT_MODEL)
    for stroke, clip in clips:
        yield stroke, measure_technique(pipeline, clip, "")


def simulated(results: Iterable[tuple[KnownStroke, Technique]]) -> str:
    """Tabulate the values within their stated errors, and the strokes that get a cue."""
    tally = defaultdict[tuple[object, ...], list[bool]](list)
    for stroke, technique in results:
        truth = exact_measures(stroke.motion)
        for measure in technique.measures:
            if measure.value is not None and measure.error:
                is_within = abs(measure.value - truth[measure.name]) <= measure.error
                for row in (measure.name, "all"):
                    tally[row, technique.view].append(is_within)
        for told, cues in enumerate(
            (technique.cues, judge(technique.measures, {stroke.shot: 1}).cues)
        ):
            named = (not stroke.fault or cue.measure in CUED_BY[stroke.fault] for cue in cues)
            is_cued = any(named)
            for row in (stroke.fault, "any fault") if stroke.fault else ("sound",):
                tally[row, told].append(is_cued)
            if not stroke.fault:
                tally[_MISJUDGED, told].append(_is_misjudged(cues, stroke.shot))
    within = [
        (name, *(_share(tally[name, view]) for view in VIEWS))
        for name in (*(metric.name for metric in METRICS), "all")
    ]
    header = ("shot found", "shot given")
    cued = [
        (row, _share(tally[row, 0]), _share(tally[row, 1]))
        for row in (*FAULTS, "any fault", "sound", _MISJUDGED)
    ]
    tables = markdown_table(("within", *VIEWS), within), markdown_table(("cued", *header), cued)
    return "\n\n".join(tables)


def real(data: Path, cards: Path | None) -> str:
    """Score the own footage that has a stroke, and the professionals' strokes marked as good."""
    pipeline, tally = load_pipeline(DEFAULT_MODEL), defaultdict[str, list[bool]](list)
    contacts, sets = defaultdict[Path, list[float]](list), dict[Path, str]()
    for row in csv.DictReader((MARKS / "wild.csv").read_text(encoding="utf-8").splitlines()):
        if row["set"] in ("own", "nets") and row["kind"] not in ("", "leave"):
            contacts[data / row["clip"]].append(float(row["contact_s"]))
            sets[data / row["clip"]] = row["set"]
    corpus = load_corpus(data)
    good, labels = [e.path for e in corpus if e.fault == SOUND], {e.path: e.label for e in corpus}
    for path in tqdm([*dict.fromkeys([*sets, *good])], "clips", mininterval=30):
        found = measure_technique(pipeline, clip := read_clip(path), path.name)
        if cards and found.frames:
            FeedbackCard.of(clip, found).save(cards / f"{sets.get(path, SOUND)}-{path.stem}.png")
        if label := labels.get(path):
            tally["labelled: a cue by another shot's rule"].append(_is_misjudged(found.cues, label))
        if path not in sets:
            tally["professionals' good strokes with a cue"].append(bool(found.cues))
            tally["and with a strength"].append(bool(found.strengths))
            continue
        gaps = np.subtract(contacts[path], (found.analysis.contact_s or np.inf) - clip.start_s)
        count = sum(measure.value is not None for measure in found.measures)
        is_served = count >= 10 and bool(found.cues or found.strengths)
        tally[f"{sets[path]}: ten measures, and a strength or a cue"].append(is_served)
        is_timely = np.abs(gaps).min() <= CONTACT_S
        tally[f"{sets[path]}: the same, at the marked contact"].append(is_served and is_timely)
        tally[f"{sets[path]}: a cue"].append(bool(found.cues))
    return "\n".join(f"{name}: {_share(passes)}" for name, passes in tally.items())


def _is_misjudged(cues: Iterable[Cue], shot: str) -> bool:
    return any(not cue.rule.is_for(shot_named(shot)) for cue in cues)


def _share(passes: Sequence[bool]) -> str:
    return f"{sum(passes)} of {len(passes)} ({np.mean(passes):.0%})" if passes else ""


def main() -> str:
    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, prog="technique.py")
    for name, seeds in SEEDS.items():
        command = commands.add_parser(name)
        command.add_argument("--seeds", type=int, nargs=2, default=seeds)
        command.add_argument("--keep", type=Path)
    command = commands.add_parser("real")
    command.add_argument("data", type=Path)
    command.add_argument("cards", type=Path, nargs="?")
    given = parser.parse_args()
    if given.command == "real":
        return real(given.data, given.cards)
    clips = rendered(range(*given.seeds), given.keep)
    if given.command == "errors":
        return errors(read_bodies(clips))
    return simulated(measure_rendered(clips))


if __name__ == "__main__":
    print(main())
