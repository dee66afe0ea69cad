"""Scans spliced reels of held-out folds, each with the model that never saw that fold.

python benchmarks/innings.py DATA OUT [FOLD...]

The reels are kept in OUT. So are the scans, which resume until the code or the model changes.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from reels import FPS, fillers_of, running_order, splice, strokes_of

from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.features.cache import CachedClip
from cricshot.files import source_digest
from cricshot.innings.entries import Entry
from cricshot.innings.scanner import scan
from cricshot.innings.shot_list import Library
from cricshot.models.bundle import find_bundle
from cricshot.pipeline import Pipeline
from cricshot.reports.scores import markdown_table
from cricshot.wording import clock

LENGTH_S, REPLAY_SHARE = 600, 0.12
SCORED_FOLDS = (0, 1, 4)
"""The scan's thresholds were set on the other two."""
MATCH_S = 0.5
"""An entry is of a stroke if their contacts are this close, in the batter's own time."""
ALL, BROADCAST, NETS = "all", "broadcast", "nets"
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


def matched(truth: Sequence[Truth], entries: Iterable[Entry]) -> tuple[list[Pair], list[Entry]]:
    """Each true stroke with its entry or None, and the entries that are left over.

    The nearest are paired first, so that a slow stroke that was missed takes no neighbour's entry.
    """
    left, found = {entry.id: entry for entry in entries}, dict[int, Entry]()
    gaps = (
        (abs(entry.contact_s - stroke["time_s"]), number, entry.id)
        for number, stroke in enumerate(truth)
        for entry in left.values()
    )
    for gap_s, number, key in sorted(gaps):
        if gap_s <= MATCH_S * truth[number]["slowdown"] and number not in found and key in left:
            found[number] = left.pop(key)
    return [(stroke, found.get(number)) for number, stroke in enumerate(truth)], [*left.values()]


def alone(pipeline: Pipeline, path: Path) -> str | None:
    return pipeline.analyse(CachedClip(path), "").shot


def part_at(time_s: float, truth: Iterable[Truth]) -> str:
    """Whether a moment of a reel lies in the nets clips, or among the broadcast ones."""
    for stroke in truth:
        if stroke["kind"] == NETS and not stroke["again"]:
            begins_s = stroke["time_s"] - stroke["contacts_s"][0]
            if begins_s <= time_s <= begins_s + stroke["end_s"] + 1 / FPS:
                return NETS
    return BROADCAST


def tally(pairs: list[Pair], false: list[Entry], pipeline: Pipeline) -> dict[str, Counter[str]]:
    """A stroke that is dropped as a replay is missed, and a replay that is counted is false.

    One that only may be a replay is counted, as it is until somebody reviews it.
    """
    counts, truth = defaultdict[str, Counter[str]](Counter), [stroke for stroke, _ in pairs]
    for find in false:
        for group in (ALL, part_at(find.contact_s, truth)):
            counts[group].update(counted=find.kind == "stroke")
    for stroke, entry in pairs:
        counted = entry if entry and entry.kind == "stroke" else None
        is_counted, is_dropped = counted is not None, bool(entry and not counted)
        is_flagged = bool(entry and entry.maybe_replay_of_s is not None)
        groups = {ALL, NETS if stroke["kind"] == NETS else BROADCAST}
        seen = Counter(counted=int(is_counted))
        if stroke["kind"] == "replay":
            seen.update(replays=1, replays_dropped=is_dropped, replays_counted=is_counted)
            seen.update(replays_flagged=is_flagged)
        else:
            groups |= {stroke["kind"], *["after a dissolve or wipe"] * (stroke["join"] != "cut")}
            seen.update(strokes=1, found=is_counted, dropped=is_dropped, flagged=is_flagged)
            seen.update(
                on_time=bool(counted and abs(counted.contact_s - stroke["time_s"]) < 0.1201)
            )
        if seen["strokes"] and stroke["label"] in pipeline.labels and not stroke["again"]:
            right_alone = alone(pipeline, Path(stroke["path"])) == stroke["label"]
            seen.update(labelled=1, right=bool(counted and counted.shot == stroke["label"]))
            seen.update(right_alone=right_alone)
            seen.update(labelled_found=is_counted, found_right_alone=is_counted and right_alone)
        for group in groups:
            counts[group].update(seen)
    return counts


def taken_for_replays(pairs: list[Pair]) -> Iterator[str]:
    """Name each real stroke that was dropped or flagged, as a few public clips do share footage."""
    files = {entry.contact_s: Path(stroke["path"]).name for stroke, entry in pairs if entry}
    for stroke, entry in pairs:
        if entry and stroke["kind"] != "replay":
            outcomes = {"dropped": entry.replay_of_s, "flagged": entry.maybe_replay_of_s}
            for outcome, first_s in outcomes.items():
                if first_s is not None:
                    yield (
                        f"{files[entry.contact_s]} at {clock(entry.contact_s)} was {outcome} as a "
                        f"replay of {files.get(first_s, 'a false find')} at {clock(first_s)}."
                    )


def row(name: str, c: Counter[str], whole: bool = True) -> list[object]:
    """Each accuracy is followed by that of the same strokes as single clips."""

    def accuracy(alone: str, among: str) -> str:
        total = max(c[among], 1)
        return f"{c['right'] / total:.1%} ({c[alone] / total:.1%}) of {c[among]:d}"

    return [
        name,
        c["strokes"],
        f"{c['found'] / c['strokes']:.1%}",
        f"{c['found'] / max(c['counted'], 1):.1%}" if whole else "",
        c["dropped"],
        c["flagged"],
        accuracy("found_right_alone", "labelled_found"),
        accuracy("right_alone", "labelled"),
    ]


def main(data: Path, out: Path, folds: Sequence[int]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    pipelines, rows, totals = fold_pipelines(find_bundle("cricshot")), [], dict[str, Counter[str]]()
    mistaken = list[str]()
    for fold in folds:
        path, truth = reel_of(data, out, fold)
        shots = Library(out / f"scans-{source_digest()[:12]}").open(path)
        for _ in scan(shots, pipelines[fold]):
            pass
        pairs, false = matched(truth, shots.entries())
        counts = tally(pairs, false, pipelines[fold])
        mistaken += [f"Fold {fold}: {line}" for line in taken_for_replays(pairs)]
        rows.append(row(f"fold {fold}, {shots.state().duration_s / 60:.1f} min", counts[ALL]))
        print(*rows[-1], dict(counts[ALL]), file=sys.stderr)
        for group, seen in counts.items():
            totals.setdefault(group, Counter()).update(seen)
    every, parts = totals[ALL], (ALL, BROADCAST, NETS)
    rows += [row(f"**{name}**", totals.pop(name)) for name in parts if name in totals]
    rows += [row(name, seen, False) for name, seen in sorted(totals.items())]
    header = [
        "reel",
        "strokes",
        "found",
        "finds that are real",
        "dropped as replays",
        "flagged for review",
        "shot right, of those found",
        "of all",
    ]
    print(markdown_table(header, rows))
    dropped, counted, flagged = (every[f"replays_{k}"] for k in ("dropped", "counted", "flagged"))
    print(
        f"Of {every['replays']} replays, {dropped} were dropped and {counted} were counted, "
        f"{flagged} of those flagged for review. The scan saw no stroke in the rest."
    )
    real = every["found"] / (every["counted"] - counted)
    print(f"Leaving the replays out, {real:.1%} of the finds are real.")
    print(f"{every['on_time']} strokes were found within 0.12 s of contact.", *mistaken, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), [*map(int, sys.argv[3:])] or SCORED_FOLDS)
