"""Measures how strokes are joined to the balls of Cricsheet's score files.

python benchmarks/score.py simulated CRICSHEET [FIRST_SEED LAST_SEED]
python benchmarks/score.py spliced CRICSHEET DATA OUT [SEED]

The first makes up timelines of three innings, on which the join was designed. The second splices a
video of another innings, and scans it with a model that never saw its clips. OUT keeps both, so
give each seed its own.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator
from reels import FPS, Piece, fillers_of, strokes_of

from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.innings.entries import UNSCORED, Edits, Entry, Filter, Prediction
from cricshot.innings.joining import joined
from cricshot.innings.scanner import scan
from cricshot.innings.score import Ball, Score
from cricshot.innings.score_file import read_score
from cricshot.innings.shot_list import Library, ShotList
from cricshot.models.bundle import find_bundle
from cricshot.reports.scores import markdown_table
from cricshot.video.picture import scaled
from cricshot.video.writer import open_writer
from cricshot.vision.stroke import Hand

DESIGNED_ON = (("335982.csv", 1), ("335982.csv", 2), ("1252666.csv", 1))
SCORED_ON, FOLD, SEED = ("1216517.csv", 2), 1, 2027
"""The finder never saw that fold. The join's design has seen seeds 2020, 2021 and 2023."""
ANCHORINGS = 10
"""How many times the spliced innings' anchors are drawn."""
SIZE, STILL_S = (640, 360), 3.0
MISSING, LEFT_ALONE, WIDES_PLAYED = 0.1, 0.12, 0.25
"""The shares of the strokes that are left out, and of dot balls and wides with and without one."""
GUIDED = "where it is in doubt"
Style = Literal["broadcast", "club", "breaks cut", "balls only"]


@dataclass(frozen=True)
class Event:
    """Something in a video that may be taken for a stroke."""

    time_s: float
    kind: Literal["stroke", "replay", "other"]
    ball: str
    """The key of the ball that was bowled last."""
    hand: Hand


def timeline(balls: Sequence[Ball], style: Style, rng: Generator) -> list[Event]:
    """Play an innings as a sum of the things that take time, which is not the join's model."""
    names = sorted({ball.batter for ball in balls})
    hands: dict[str, Hand] = {name: "left" if rng.random() < 0.3 else "right" for name in names}
    walks = {
        name: rng.uniform(15, 23) if rng.random() < 0.4 else rng.uniform(26, 38)
        for name in sorted({ball.bowler for ball in balls})
    }
    chances = [
        WIDES_PLAYED if b.extra == "wide" else 1 if b.runs or b.wicket else 1 - LEFT_ALONE
        for b in balls
    ]
    played = np.flatnonzero(rng.random(len(balls)) < chances)
    shown = set(rng.choice(played, round(len(played) * (1 - MISSING)), replace=False))
    events, time_s, urgency = list[Event](), 20.0, 1.0
    for place, (ball, coming) in enumerate(zip(balls, [*balls[1:], balls[-1]], strict=True)):
        urgency = float(np.clip(urgency + rng.normal(0, 0.02), 0.8, 1.3))
        is_boundary, is_over = ball.runs in (4, 6), coming.over != ball.over
        gap_s = walks[coming.bowler] * urgency + rng.gamma(2, 2)
        gap_s += rng.uniform(4, 35 if style == "club" else 20) if is_boundary else 2.5 * ball.runs
        gap_s += rng.uniform(2, 12) * (hands[coming.batter] != hands[ball.batter])
        gap_s += rng.uniform(8, 35) * (rng.random() < 0.1)  # The field is changed.
        pause_s = rng.uniform(45, 130) * bool(ball.wicket)
        pause_s += rng.uniform(60, 240) * (rng.random() < 0.015)  # A review, or a lost ball.
        if is_over:
            keeps_end = len(balls) < 110 and ball.name.endswith(".5") and ball.over % 2 == 0
            pause_s += rng.uniform(0, 15) if keeps_end else rng.uniform(20, 55)
            pause_s += 150 * (ball.over in (7, 13) and style == "broadcast")
        gap_s += min(pause_s, rng.uniform(0, 10)) if style == "breaks cut" else pause_s
        if style == "balls only":
            gap_s = rng.uniform(8, 14) + rng.uniform(3, 9) * (is_boundary or bool(ball.wicket))
        if place in shown:
            events.append(Event(time_s, "stroke", ball.key, hands[ball.batter]))
        replays = rng.binomial(2, 0.55 if is_boundary or ball.wicket else 0.04) * (style != "club")
        others = int(rng.random() < 0.4)
        slots = np.arange(5.0, min(gap_s - 4, 45), 5)
        kinds = (["replay"] * replays * (place in played) + ["other"] * others)[: len(slots)]
        for kind, lag_s in zip(kinds, rng.permutation(slots), strict=False):
            at_s = time_s + lag_s + rng.uniform(-0.5, 0.5)
            events.append(Event(at_s, kind, ball.key, hands[ball.batter]))  # type: ignore[arg-type]
        time_s += gap_s
    return sorted(events, key=lambda event: event.time_s)


def splice(events: Sequence[Event], data: Path, path: Path, rng: Generator) -> None:
    """Write each event at its time, with a still picture between, and the events beside the file.

    A clip is mirrored to suit the batter. A third of the replays are another clip, as if from
    another camera, and the rest are the stroke's own, enlarged and often slowed.
    """
    examples = {e.path: e for e in load_corpus(data) if e.fold == FOLD}
    marks = {file: example.marks for file, example in examples.items() if example.marks}
    pool = [
        piece
        for piece in strokes_of(examples.values())
        if len(piece.contacts_s) == 1 and marks[piece.path].hand
        if (marks[piece.path].slowdown or 1) < 2
    ]
    fillers, order = (
        fillers_of(examples.values(), data)[0],
        iter(np.tile(rng.permutation(len(pool)), 3)),
    )
    still, written_s = np.full((*SIZE[::-1], 3), (70, 110, 60), np.uint8), 0.0
    own: dict[str, Piece] = {}
    with open_writer(path, SIZE, 1 / FPS) as writer:
        for event in events:
            if event.kind == "other":
                piece = fillers[rng.integers(len(fillers))]
                piece, middle_s = replace(piece, mirrored=rng.random() < 0.5), piece.start_s
            else:
                if event.ball not in own or rng.random() < 1 / 3:
                    piece = pool[next(order)]
                    piece = replace(piece, mirrored=marks[piece.path].hand != event.hand)
                    own.setdefault(event.ball, piece)
                else:
                    piece = replace(own[event.ball], zoom=1.15)
                if event.kind == "replay":
                    piece = replace(piece, slowdown=int(rng.choice([1, 2, 3])))
                middle_s = piece.contacts_s[0]
            reach_s = 1.8 / piece.slowdown
            start_s, end_s = max(piece.start_s, middle_s - reach_s), middle_s + reach_s
            piece = replace(piece, start_s=start_s, end_s=min(piece.end_s, end_s))
            first_s = event.time_s - (middle_s - start_s) * piece.slowdown
            for time_s in np.arange(written_s, first_s - 1 / FPS, STILL_S):
                writer.write_frame(still, time_s)
            for number in range(piece.count):
                writer.write_frame(scaled(piece.frame(number), SIZE), first_s + number / FPS)
            written_s = first_s + piece.count / FPS
        writer.write_frame(still, written_s)
    path.with_suffix(".json").write_text(json.dumps([*map(asdict, events)]))


def scanned(cricsheet: Path, data: Path, out: Path, seed: int) -> tuple[ShotList, list[Event]]:
    path, (name, innings) = out / "innings.mp4", SCORED_ON
    if not path.with_suffix(".json").is_file():
        out.mkdir(parents=True, exist_ok=True)
        balls = [ball for ball in read_score(cricsheet / name).balls if ball.innings == innings]
        rng = np.random.default_rng(seed)
        splice(timeline(balls, "broadcast", rng), data, path, rng)
    shots = Library(out / "scans").open(path)
    if not shots.state().finished:
        list(scan(shots, fold_pipelines(find_bundle("cricshot"))[FOLD]))
    return shots, [Event(**event) for event in json.loads(path.with_suffix(".json").read_text())]


Found = list[tuple[Entry, Event | None]]
"""Each entry of a shot list, with the event that it shows."""


def simulated_scan(events: Sequence[Event], rng: Generator) -> Found:
    """Find events about as well as a scan does, but let more replays through."""
    found: Found = []
    strokes_s: dict[str, float] = {}
    for event in events:
        if rng.random() < {"stroke": 0.94, "replay": 0.85, "other": 0.12}[event.kind]:
            is_replay = event.kind == "replay"
            if event.kind == "stroke":
                strokes_s[event.ball] = event.time_s
            is_left = (event.hand == "left") != (rng.random() < 0.04)
            prediction = Prediction(
                model_id="",
                probabilities={"stroke": 1},
                start_s=event.time_s,
                contact_s=event.time_s,
                end_s=event.time_s,
                sure=rng.random() < (0.2 if event.kind == "other" else 0.6),
                stroke_score=0.5 if rng.random() < (0.7 if event.kind == "other" else 0.08) else 1,
                hand="left"
                if (rng.random() < 0.3 if event.kind == "other" else is_left)
                else "right",
                seems_slow=rng.random() < (0.4 if is_replay else 0.02),
                replay_of_s=strokes_s.get(event.ball)
                if is_replay and rng.random() < 0.65
                else None,
                maybe_replay_of_s=0 if rng.random() < (0.3 if is_replay else 0.02) else None,
            )
            found.append((Entry(len(found), prediction, Edits()), event))
    return found


def real_scan(shots: ShotList, events: Sequence[Event]) -> Found:
    found: Found = []
    for entry in shots.entries():
        event = min(events, key=lambda event: abs(event.time_s - entry.contact_s))
        is_it = abs(event.time_s - entry.contact_s) < (0.5 if event.kind == "stroke" else 2)
        found.append((entry, event if is_it else None))
    return found


def anchorings(found: Found, score: Score, rng: Generator) -> Iterator[tuple[str, set[int]]]:
    """Yield each way to anchor, with the ids of the strokes that it anchors."""
    overs: dict[int, list[int]] = {}
    for entry, event in found:
        if event and event.kind == entry.kind == "stroke":
            overs.setdefault(score.find(event.ball).over, []).append(entry.id)
    chosen = [int(rng.choice(ids)) for ids in overs.values()]
    yield "any one an over", set(chosen)
    yield "the first of each over", {ids[0] for ids in overs.values()}
    yield "one in five overs", set(chosen[2::5])
    yield "one in all", {chosen[0]}


def guided(found: Found, score: Score) -> set[int]:
    """Anchor the first stroke, and then the first that is in doubt, up to once for each over."""
    strokes = [(e, event) for e, event in found if event and event.kind == e.kind == "stroke"]
    anchored, overs = {strokes[0][0].id}, {score.find(event.ball).over for _, event in strokes}
    while len(anchored) < len(overs):
        doubtful = Filter(doubtful_only=True)(joined_with(found, score, anchored))
        if not doubtful:
            break
        anchored.add(doubtful[0].id)
    return anchored


def joined_with(found: Found, score: Score, anchored: set[int]) -> list[Entry]:
    keys = {
        e.id: event.ball if event and event.kind == "stroke" else UNSCORED for e, event in found
    }
    entries = [
        replace(e, edits=Edits(ball=keys[e.id])) if e.id in anchored else e for e, _ in found
    ]
    return joined(entries, score)


def tally(found: Found, score: Score, anchored: set[int]) -> Counter[str]:
    """An anchored stroke is not counted. A replay that is joined to its own ball is not wrong."""
    counts = Counter(runs=1, anchors=len(anchored))
    for entry, (_, event) in zip(joined_with(found, score, anchored), found, strict=True):
        if entry.join and entry.id not in anchored:
            is_own = bool(
                event and event.kind != "other" and entry.ball and entry.ball.key == event.ball
            )
            if event and event.kind == "stroke":
                is_doubtful = entry.join.status == "doubtful"
                counts.update(
                    ["strokes", "right" if is_own else "doubtful" if is_doubtful else "wrong"]
                )
            else:
                counts.update(strays=1, strays_joined=bool(entry.ball and not is_own))
    return counts


def print_table(totals: dict[tuple[str, str], Counter[str]]) -> None:
    rows = [
        [*names, f"{c['anchors'] / c['runs']:.0f}", c["strokes"]]
        + [f"{c[outcome] / c['strokes']:.1%}" for outcome in ("right", "wrong", "doubtful")]
        + [f"{c['strays_joined']:d} of {c['strays']}"]
        for names, c in totals.items()
    ]
    header = [
        "video",
        "anchors",
        "how many",
        "strokes",
        "right",
        "wrong",
        "doubtful",
        "strays given a wrong ball",
    ]
    print(markdown_table(header, rows))


def simulated(cricsheet: Path, seeds: range) -> None:
    totals: dict[tuple[str, str], Counter[str]] = {}
    for style, (name, innings), seed in product(get_args(Style), DESIGNED_ON, seeds):
        score, rng = read_score(cricsheet / name), np.random.default_rng([seed, innings, len(name)])
        balls = [ball for ball in score.balls if ball.innings == innings]
        found = simulated_scan(timeline(balls, style, rng), rng)
        for way, anchored in anchorings(found, score, rng):
            totals.setdefault((style, way), Counter()).update(tally(found, score, anchored))
        if style == "broadcast":
            counts = tally(found, score, guided(found, score))
            totals.setdefault((style, GUIDED), Counter()).update(counts)
    print_table(totals)


def spliced(cricsheet: Path, data: Path, out: Path, seed: int) -> None:
    shots, events = scanned(cricsheet, data, out, seed)
    found, score = real_scan(shots, events), read_score(cricsheet / SCORED_ON[0])
    totals: dict[tuple[str, str], Counter[str]] = {}
    for draw in range(ANCHORINGS):
        for way, anchored in anchorings(found, score, np.random.default_rng(draw)):
            totals.setdefault(("spliced", way), Counter()).update(tally(found, score, anchored))
    totals["spliced", GUIDED] = tally(found, score, guided(found, score))
    print_table(totals)
    print(f"{shots.state().duration_s / 60:.0f} minutes:", dict(Counter(e.kind for e in events)))
    print("Found, and listed as:", dict(Counter((v and v.kind, e.kind) for e, v in found)))


if __name__ == "__main__":
    if sys.argv[1] == "spliced":
        cricsheet, data, out = map(Path, sys.argv[2:5])
        spliced(cricsheet, data, out, int(sys.argv[5]) if sys.argv[5:] else SEED)
    else:
        first, last = map(int, sys.argv[3:] or (100, 103))
        simulated(Path(sys.argv[2]), range(first, last + 1))
