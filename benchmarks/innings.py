"""Scans spliced reels of held-out folds, each with the model that never saw that fold.

python benchmarks/innings.py DATA OUT [FOLD...]
"""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from reels import fillers_of, running_order, splice, strokes_of

from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.features.cache import CachedClip
from cricshot.innings.entries import Entry
from cricshot.innings.scanner import scan
from cricshot.innings.shot_list import Library
from cricshot.models.bundle import find_bundle
from cricshot.pipeline import Pipeline
from cricshot.reports.scores import markdown_table

LENGTH_S, REPLAY_SHARE = 600, 0.12
SCORED_FOLDS = (0, 1, 4)
"""The scan's thresholds were set on the other two."""
MATCH_S = 0.5
"""An entry is of a stroke if their contacts are this close, in the batter's own time."""
Truth = dict[str, Any]
"""One stroke of a reel, as `splice` records it."""
Pair = tuple[Truth, Entry | None]


def reel_of(data: Path, out: Path, fold: int) -> tuple[Path, list[Truth]]:
    path = out / f"fold-{fold}.mp4"
    if not path.with_suffix(".json").is_file():
        examples = [example for example in load_corpus(data) if example.fold == fold]
        rng, fillers = np.random.default_rng(fold), fillers_of(examples, data)
        splice(running_order(strokes_of(examples), fillers, LENGTH_S, rng, REPLAY_SHARE), path, rng)
    return path, json.loads(path.with_suffix(".json").read_text())


def matched(truth: Iterable[Truth], entries: Iterable[Entry]) -> tuple[list[Pair], list[Entry]]:
    """Each true stroke with its entry or None, and the entries that are left over."""
    left, pairs = list(entries), list[Pair]()
    for stroke in truth:
        gaps = {entry.id: abs(entry.contact_s - stroke["time_s"]) for entry in left}
        best = min(left, key=lambda entry: gaps[entry.id], default=None)
        if best and gaps[best.id] <= MATCH_S * stroke["slowdown"]:
            left.remove(best)
            pairs.append((stroke, best))
        else:
            pairs.append((stroke, None))
    return pairs, left


def alone(pipeline: Pipeline, path: Path) -> str | None:
    return pipeline.analyse(CachedClip(path), "").shot


def tally(pairs: list[Pair], false: list[Entry], pipeline: Pipeline) -> dict[str, Counter[str]]:
    """A stroke that is flagged as a replay is missed, and a replay that is counted is false."""
    counts = {"all": Counter(counted=sum(entry.kind == "stroke" for entry in false))}
    for stroke, entry in pairs:
        counted = entry if entry and entry.kind == "stroke" else None
        is_counted = counted is not None
        if stroke["kind"] == "replay":
            counts["all"].update(replays=1, counted=is_counted, doubled=is_counted)
            counts["all"].update(flagged=bool(entry) and not is_counted)
            continue
        seen = Counter(strokes=1, found=is_counted, counted=is_counted)
        seen.update(misflagged=bool(entry) and not is_counted)
        seen.update(
            on_time=abs(counted.contact_s - stroke["time_s"]) <= 0.1201 if counted else False
        )
        if stroke["label"] in pipeline.labels and not stroke["again"]:
            right_alone = alone(pipeline, Path(stroke["path"])) == stroke["label"]
            seen.update(labelled=1, right=bool(counted and counted.shot == stroke["label"]))
            seen.update(right_alone=right_alone)
            seen.update(labelled_found=is_counted, found_right_alone=is_counted and right_alone)
        soft = stroke["join"] != "cut"
        for group in ("all", stroke["kind"], *["after a dissolve or wipe"] * soft):
            counts.setdefault(group, Counter()).update(seen)
    return counts


def row(name: str, c: Counter[str], whole: bool = True) -> list[object]:
    """Each accuracy is followed by that of the same strokes as single clips."""

    def accuracy(alone: str, among: str) -> str:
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


def main(data: Path, out: Path, folds: Sequence[int]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    pipelines, rows, totals = fold_pipelines(find_bundle("cricshot")), [], dict[str, Counter[str]]()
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
