"""Scores `classify` and `scan` on footage like users' own, against model-labelled marks.

python benchmarks/own_footage.py DATA [--model M]

``cricshot/dataset/marks/wild.csv`` has a row for each stroke, or one row for a clip with none:

- ``clip`` is a path in DATA, and ``set`` is own, nets, broadcast or not_batting.
- ``twin`` is the clip of ``clips.csv`` that shows the same ball as a wild clip, and gives it its
  fold. Any other wild clip lies in its repository's fold. The model without a clip's fold answers.
- ``contact_s`` and ``frame`` count from the first frame. ``kind`` is hit, miss, pad, shadow or
  leave. For all but a hit, the contact is when the bat or the ball passes the other's line.
- ``backlift_s`` and ``finish_s`` are the top of the backlift and the end of the follow-through.
- ``hand`` is that of the stance as it is pictured. ``view`` is front, side or behind.
- ``slowdown`` is an estimate, and 1 is life speed. ``shot`` and ``family`` are empty if unclear.
- ``replay`` says whether an earlier stroke of the clip is shown again.
- ``box`` is the striker at contact, without the bat: left, top, right and bottom, in pixels.
- ``sure`` is no where the contact or the pace is doubtful. Such marks are scored like the rest.
"""

import argparse
import csv
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from tqdm import tqdm

import cricshot
from cricshot.dataset.examples import MARKS, NOT_BATTING, load_corpus, load_wild
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.models.bundle import find_bundle, save_bundle
from cricshot.reports.scores import markdown_table
from cricshot.shots import shot_named

CONTACT_S = 0.15
"""How near to a marked contact the clearest stroke's must be, in the file's time."""
MATCH_S = 0.5
"""How near a scan's find must be to count as that stroke, in the batter's own time."""
SIDE_ON, OTHER_SCENES = "side-on", "other scenes"
COLUMNS = ("own", SIDE_ON, "nets", "broadcast", NOT_BATTING, OTHER_SCENES)
MEASURES = (
    *("contact", "hand", "pace", "view", "shot", "family", "not turned away"),
    *("sure of the shot or family", "of those, right"),
    *("scan: strokes found", "scan: finds that are real"),
    *("no stroke: not `shot`", "no stroke: `no_shot`"),
)


@dataclass(frozen=True)
class MarkedStroke:
    """What is scored of one row of the marks."""

    contact_s: float
    hand: str
    view: str
    slowdown: float
    shot: str
    family: str
    replay: bool


@dataclass
class MarkedClip:
    """A clip with its strokes. A leave is no stroke."""

    file: str
    set: str
    fold: int
    sure: bool = True
    strokes: list[MarkedStroke] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The columns of the table that it counts in."""
        return [self.set] + [SIDE_ON] * any(stroke.view == "side" for stroke in self.strokes)


class Check(NamedTuple):
    """One case of a measure, and what to say if it failed."""

    measure: str
    passed: bool
    fault: str


def load_clips(data: Path) -> list[MarkedClip]:
    """Read the marked clips, and add the data folder's own scenes without batting."""
    clips, corpus = dict[str, MarkedClip](), load_corpus(data)
    folds = {example.id: example.fold for example in (*corpus, *load_wild(data))}
    for row in csv.DictReader((MARKS / "wild.csv").read_text(encoding="utf-8").splitlines()):
        fold = folds[row["twin"] or Path(row["clip"]).stem]
        clip = clips.setdefault(row["clip"], MarkedClip(row["clip"], row["set"], fold))
        clip.sure &= row["sure"] == "yes"
        if row["kind"] not in ("", "leave"):
            clip.strokes.append(
                MarkedStroke(
                    contact_s=float(row["contact_s"]),
                    slowdown=float(row["slowdown"]),
                    replay=row["replay"] == "yes",
                    **{name: row[name] for name in ("hand", "view", "shot", "family")},
                )
            )
    return [*clips.values()] + [
        MarkedClip(example.path.relative_to(data).as_posix(), OTHER_SCENES, example.fold)
        for example in corpus
        if example.source == NOT_BATTING
    ]


def load_models(source: str, scratch: Path) -> dict[int, cricshot.Model]:
    """Load, under each fold, the model that left it out."""
    folder, models = find_bundle(source), {}
    for fold, pipeline in enumerate(fold_pipelines(folder)):
        # A fold model is stored without its parent's finder, and `load` needs a whole bundle.
        save_bundle(pipeline.bundle, whole := scratch / f"fold-{fold}")
        models[fold] = cricshot.load(whole)
    return models


def check_answer(clip: MarkedClip, answer: dict[str, Any], start_s: float) -> Iterator[Check]:
    """Compare ``classify``'s answer with the marked stroke that is nearest to its contact."""
    status = answer["status"]
    if not clip.strokes:
        fault = f"no stroke, but {status} ({answer['shot']})"
        yield Check("no stroke: not `shot`", status != "shot", fault)
        yield Check("no stroke: `no_shot`", status == "no_shot", fault)
        return
    refusal = "" if answer["stroke"] else f"turned away ({' '.join(answer['notes'])})"
    yield Check("not turned away", not refusal, refusal)
    contact_s = float("inf") if refusal else answer["stroke"]["contact_s"] - start_s
    marked = min(clip.strokes, key=lambda stroke: abs(stroke.contact_s - contact_s))
    fault = f"contact at {contact_s:.2f} s for {marked.contact_s:.2f} s"
    yield Check("contact", abs(contact_s - marked.contact_s) <= CONTACT_S, refusal or fault)
    pairs = {
        "hand": (answer["hand"], marked.hand),
        "view": (answer["view"], marked.view),
        "pace": (_pace((answer["slowdown"] or 1) > 1), _pace(marked.slowdown > 1)),
        "shot": (answer["shot"], marked.shot),
        "family": (answer["shot"] and shot_named(answer["shot"]).family, marked.family),
    }
    for measure, (given, right) in pairs.items():
        if right:
            fault = refusal or f"{measure} {given} for {right}"
            yield Check(measure, not refusal and given == right, fault)
    named = [answer["shot"]] if status == "shot" else answer["one_of"]
    yield Check("sure of the shot or family", bool(named), "")
    if named and marked.family:
        is_right = marked.shot in named if marked.shot else pairs["family"][0] == marked.family
        yield Check("of those, right", is_right, f"sure of {' or '.join(named)}")


def check_scan(clip: MarkedClip, finds_s: Sequence[float]) -> Iterator[Check]:
    """Pair each marked stroke with at most one find. A replay that is counted is a false find."""
    left = list(finds_s)
    for stroke in clip.strokes:
        if stroke.replay:
            continue
        gaps = {find_s: abs(find_s - stroke.contact_s) for find_s in left}
        nearest = min(left, key=gaps.__getitem__, default=None)
        if nearest is not None and gaps[nearest] <= MATCH_S * stroke.slowdown:
            left.remove(nearest)
            yield Check("scan: strokes found", True, "")
            yield Check("scan: finds that are real", True, "")
        else:
            yield Check("scan: strokes found", False, f"scan misses {stroke.contact_s:.2f} s")
    for find_s in left:
        yield Check("scan: finds that are real", False, f"scan has a false find at {find_s:.2f} s")


def check_clip(model: cricshot.Model, data: Path, clip: MarkedClip) -> list[Check]:
    """Classify and scan one file, as a user would."""
    answer = model.classify(data / clip.file, explain=False).to_dict()
    scan = model.scan(data / clip.file).to_dict()
    # Answers are in a player's time, and the marks count from the first frame.
    start_s = scan["first_frame_s"]
    finds_s = [stroke["contact_s"] - start_s for stroke in scan["strokes"]]
    return [*check_answer(clip, answer, start_s), *check_scan(clip, finds_s)]


def report(results: Sequence[tuple[MarkedClip, list[Check]]]) -> str:
    """Write the table of shares, and then a line for each clip that failed in anything."""
    passes, failures = defaultdict[tuple[str, str], list[bool]](list), []
    for clip, checks in results:
        for check in checks:
            for column in clip.columns:
                passes[check.measure, column].append(check.passed)
        if faults := dict.fromkeys(
            check.fault for check in checks if not check.passed and check.fault
        ):
            doubt = "" if clip.sure else " (a doubtful mark)"
            failures.append(f"- {clip.file}{doubt}: {'; '.join(faults)}")
    rows = [[m, *(_share(passes[m, column]) for column in COLUMNS)] for m in MEASURES]
    table = markdown_table(["", *COLUMNS], [row for row in rows if any(row[1:])])
    return "\n".join([table, "", *failures])


def _pace(is_slow: bool) -> str:
    return "slow motion" if is_slow else "life speed"


def _share(passes: Sequence[bool]) -> str:
    return f"{sum(passes)} of {len(passes)} ({sum(passes) / len(passes):.0%})" if passes else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--model", default="cricshot", help="a name or folder, with its folds/")
    arguments = parser.parse_args()
    clips = load_clips(arguments.data)
    with TemporaryDirectory() as scratch:
        models = load_models(arguments.model, Path(scratch))
        # Scans are saved and resumed, so in the user's workspace an old one would be scored.
        os.environ["CRICSHOT_HOME"] = scratch
        results = [
            (clip, check_clip(models[clip.fold], arguments.data, clip))
            for clip in tqdm(clips, "clips", mininterval=10)
        ]
    print(report(results))


if __name__ == "__main__":
    main()
