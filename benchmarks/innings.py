"""Scans spliced reels of held-out folds, each with the twin that never saw that fold.

python benchmarks/innings.py DATA OUT [FOLD...]
"""

import json
import sys
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from cricshot.training.traces import Tracer
from reels import fillers_of, running_order, splice, strokes_of

from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.innings.scanner import scan
from cricshot.innings.shot_list import Library
from cricshot.models.bundle import find_bundle
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip

LENGTH_S, REPLAY_SHARE = 600, 0.12
SCORED_FOLDS = (0, 1, 4)
"""The scan's thresholds were set on the other two."""
MATCH_S = 0.5
"""A find is of a stroke if their contacts are this close, in the batter's own time."""


def reel_of(data, out, fold):
    path = out / f"fold-{fold}.mp4"
    if not path.with_suffix(".json").is_file():
        examples = [example for example in load_corpus(data) if example.fold == fold]
        rng, fillers = np.random.default_rng(fold), fillers_of(examples, data)
        splice(running_order(strokes_of(examples), fillers, LENGTH_S, rng, REPLAY_SHARE), path, rng)
    return path, json.loads(path.with_suffix(".json").read_text())


def matched(truth, entries):
    """Each true stroke with its find or None, and the finds that are left over."""
    left, pairs = list(entries), []
    for stroke in truth:
        gaps = {entry.id: abs(entry.contact_s - stroke["time_s"]) for entry in left}
        best = min(left, key=lambda entry: gaps[entry.id], default=None)
        if best and gaps[best.id] <= MATCH_S * stroke["slowdown"]:
            left.remove(best)
            pairs.append((stroke, best))
        else:
            pairs.append((stroke, None))
    return pairs, left


def alone(pipeline, path):
    clip, traces = read_clip(path), Tracer(pipeline.bundle.finder).trace(path).traces
    return pipeline.classify(clip, pipeline.bundle.spotter.spot(traces), "").shot


def tally(pairs, false, pipeline):
    """A stroke that is flagged as a replay is missed, and a replay that is counted is false."""
    counts = {"all": Counter(counted=sum(entry.kind == "stroke" for entry in false))}
    for stroke, entry in pairs:
        is_counted = bool(entry and entry.kind == "stroke")
        if stroke["kind"] == "replay":
            counts["all"].update(replays=1, counted=is_counted, doubled=is_counted)
            counts["all"].update(flagged=bool(entry) and not is_counted)
            continue
        seen = Counter(strokes=1, found=is_counted, counted=is_counted)
        seen.update(misflagged=bool(entry) and not is_counted)
        seen.update(on_time=is_counted and abs(entry.contact_s - stroke["time_s"]) <= 0.1201)
        if stroke["label"] in pipeline.labels and not stroke["again"]:
            right_alone = alone(pipeline, Path(stroke["path"])) == stroke["label"]
            seen.update(labelled=1, right=is_counted and entry.shot == stroke["label"])
            seen.update(right_alone=right_alone)
            seen.update(labelled_found=is_counted, found_right_alone=is_counted and right_alone)
        soft = stroke["join"] != "cut"
        for group in ("all", stroke["kind"], *["after a dissolve or wipe"] * soft):
            counts.setdefault(group, Counter()).update(seen)
    return counts


def row(name, c, whole=True):
    """Each accuracy is followed by that of the same strokes as single clips."""

    def accuracy(alone, among):
        total = max(c[among], 1)
        return f"{c['right'] / total:.1%} ({c[alone] / total:.1%}) of {c[among]:d}"

    return [
        name,
        c["strokes"],
        f"{c['found'] / c['strokes']:.1%}",
        f"{c['found'] / c['counted']:.1%}" if whole else "",
        accuracy("found_right_alone", "labelled_found"),
        accuracy("right_alone", "labelled"),
    ]


def main(data, out, folds):
    out.mkdir(parents=True, exist_ok=True)
    pipelines, rows, totals = fold_pipelines(find_bundle("cricshot")), [], {}
    for fold in folds:
        path, truth = reel_of(data, out, fold)
        shots = Library(Path(mkdtemp(dir=out))).open(path)
        for _ in scan(shots, pipelines[fold]):
            pass
        counts = tally(*matched(truth, shots.entries()), pipelines[fold])
        rows.append(row(f"fold {fold}, {shots.state().duration_s / 60:.1f} min", counts["all"]))
        print(*rows[-1], dict(counts["all"]), file=sys.stderr)
        for group, seen in counts.items():
            totals.setdefault(group, Counter()).update(seen)
    every = totals.pop("all")
    rows += [row("**all**", every), *(row(name, c, False) for name, c in sorted(totals.items()))]
    header = [
        "reel",
        "strokes",
        "found",
        "finds that are real",
        "shot right, of those found",
        "of all",
    ]
    print(markdown_table(header, rows))
    print({key: every[key] for key in ("replays", "flagged", "doubled", "misflagged", "on_time")})
    real = every["found"] / (every["counted"] - every["doubled"])
    print(f"Leaving the replays out, {real:.1%} of the finds are real.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), [*map(int, sys.argv[3:])] or SCORED_FOLDS)
