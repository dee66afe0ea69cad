"""Find and name every stroke of an innings or a net session."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model, add_workers, executor_of, positive
from cricshot.cli.players import how_to_file
from cricshot.errors import ArgumentError, CricShotError, DataError
from cricshot.progress import ProgressPrinter
from cricshot.wording import clock, counted, listed, printable, read_clock

if TYPE_CHECKING:
    from cricshot.innings.entries import Filter
    from cricshot.innings.score import Score
    from cricshot.innings.shot_list import ShotList, State
    from cricshot.innings.view import ShotListView
    from cricshot.reports.reel import Reel


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO", help="or a folder of them")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets shots.csv, .json, .xml and .vtt, and report.html; a folder for each of several",
    )
    add_model(parser)
    parser.add_argument(
        "--batter", metavar="NAME", help="who is batting; with a score, whose strokes to export"
    )
    add = parser.add_argument_group("the score", "It is kept with the shot list.").add_argument
    add("--score", type=Path, metavar="FILE", help="Cricsheet's CSV, or a scorer's CSV or .xlsx")
    add(
        "--anchor",
        type=_anchor,
        action="extend",
        nargs="+",
        default=[],
        metavar="TIME=INNINGS/BALL",
        help="12:05=2/3.4 says that the stroke near 12:05 is that ball; one an over is best",
    )
    group = parser.add_argument_group("what is exported")
    group.add_argument("--clips", action="store_true", help="also a clip of each stroke")
    group.add_argument("--reel", action="store_true", help="also a highlight reel")
    group.add_argument("--shot", action="append", default=[], help="only this; may be repeated")
    group.add_argument("--min-confidence", type=_share, default=0, metavar="P", help="from 0 to 1")
    group.add_argument("--replays", action="store_true", help="likely replays too")
    add = parser.add_argument_group("what is exported, with a score").add_argument
    add("--bowler", action="append", default=[], metavar="NAME", help="may be repeated")
    add("--innings", type=positive, action="append", default=[], metavar="N", help="the same")
    add("--overs", default="", metavar="A-B", help="as the score numbers them, such as 0-5,19")
    add(
        "--runs",
        type=_runs,
        action="append",
        default=[],
        metavar="N",
        help="off the bat; may be repeated",
    )
    add("--wickets", action="store_true", help="wickets; with --runs, those balls too")
    add = parser.add_argument_group("the reel", "Each of these implies --reel.").add_argument
    add("--best", type=positive, metavar="N", help="only the best N strokes")
    add("--portrait", action="store_true", help="upright, following the batter")
    add("--max-mb", type=_megabytes, metavar="MB", help="no larger than this, such as 16")
    add("--no-captions", action="store_true", help="no name, shot or runs on the picture")
    add_workers(parser)


def run(options: Namespace) -> int:
    from cricshot.batch.scanning import export_folders, scan_all
    from cricshot.innings.entries import Filter, read_overs
    from cricshot.innings.names import clean_name
    from cricshot.reports.innings import (
        CSV,
        REEL,
        REEL_CAPTIONS,
        ExportFolder,
        export_names,
        write_exports,
    )
    from cricshot.reports.shot_lists import write_csv

    folders, views = export_folders(options.videos, options.out), []
    score, overs = _read_score(options, len(folders)), read_overs(options.overs)
    clean_name(options.batter or "")
    has_reel = any(
        getattr(options, o) for o in ("reel", "best", "portrait", "max_mb", "no_captions")
    )
    names, shared = export_names(options.clips, has_reel), [CSV, *[REEL, REEL_CAPTIONS] * has_reel]
    together = None if options.out in folders.values() else ExportFolder(options.out, shared)
    with executor_of(options) as (executor, results):
        chosen = Filter(
            [executor.model.find_label(text) for text in options.shot],
            least_confidence=options.min_confidence,
            kinds=("stroke", "replay") if options.replays else ("stroke",),
            overs=overs,
            **{name: getattr(options, name) for name in ("innings", "runs", "wickets")},
        )
        reel, watch = _reel(options), partial(_watch, alone=not (options.workers or options.ray))
        scanned = scan_all(executor, [*folders], watch, lambda v: ExportFolder(folders[v], names))
        for (video, folder), shots in zip(folders.items(), scanned, strict=True):
            try:
                if isinstance(shots, CricShotError):
                    raise shots
                view = _view(shots, score, chosen, options, alone=len(folders) == 1)
                _tell(write_exports(folder, names, view, ProgressPrinter(), reel))
            except CricShotError as error:
                print(printable(f"cricshot: {video}: {error}"), file=sys.stderr)
            else:
                views.append(view)
                line = f"{video}: {_totals(view)}; written to {folder}"
                if (options.clips or has_reel) and not view.entries:
                    line += ", with no clip or reel, as there is no stroke to cut"
                print(printable(line), file=results, flush=True)
    if together and views:
        with together.writing() as place:
            write_csv(place / CSV, *views)
            if has_reel and any(view.entries for view in views):
                _tell(reel.write(place / REEL, views, ProgressPrinter()))
    # A score may spell the name otherwise than it was typed.
    if options.batter and (named := {e.batter for view in views for e in view.counted} - {""}):
        _tell([how_to_file(named.pop() if len(named) == 1 else options.batter, *options.videos)])
    return int(len(views) < len(folders))


def _read_score(options: Namespace, videos: int) -> "Score | None":
    """Check the score and its anchors before the long work."""
    from cricshot.innings.joining import read_anchors
    from cricshot.innings.score_file import read_score

    if videos > 1 and (options.score or options.anchor):
        raise ArgumentError("Join one video to its score at a time. Each then keeps its own.")
    if not options.score:
        return None
    read_anchors(score := read_score(options.score), options.anchor)
    _tell([f"{score.name}: columns not read: {listed(score.unread)}."] * bool(score.unread))
    return score


def _view(
    shots: "ShotList", score: "Score | None", chosen: "Filter", options: Namespace, alone: bool
) -> "ShotListView":
    """Give a list what the options say of it, and filter it.

    A name is an error only for a video that is `alone`: one of several need not have that player.
    """
    from cricshot.innings.joining import choose_batter, join_score
    from cricshot.innings.names import find_name
    from cricshot.innings.view import ShotListView

    def names(find: Callable[[str], list[str]], typed: list[str]) -> Iterator[str]:
        for name in typed:
            try:
                yield from find(name)
            except DataError:
                if alone:
                    raise
                yield name

    if score or options.anchor:
        join_score(shots, score, options.anchor)
    kept = shots.score()
    known = kept.bowlers if kept else []
    if alone and not kept and (options.bowler or chosen.is_by_ball):
        raise DataError("The list has no score to filter by. Give it one with --score.")
    if alone and kept and (absent := sorted({*options.innings} - {*kept.innings})):
        raise DataError(
            f"{kept.name} has no innings {listed(absent)}. Its innings are {listed(kept.innings)}."
        )
    typed = [] if options.batter is None else [options.batter]
    batters = [*names(partial(choose_batter, shots), typed)]
    bowlers = [*names(lambda name: [find_name(name, known, "bowler")], options.bowler)]
    return ShotListView.of(shots, replace(chosen, batters=batters, bowlers=bowlers))


def _reel(options: Namespace) -> "Reel":
    from cricshot.models.registry import load_model
    from cricshot.pipeline import stroke_finder
    from cricshot.reports.reel import Reel

    follower = stroke_finder(load_model(options.model)) if options.portrait else None
    return Reel(options.best, options.max_mb, follower, not options.no_captions)


def _tell(notes: list[str]) -> None:
    for note in notes:
        print(printable(note), file=sys.stderr)


@contextmanager
def _watch(state: "State", from_s: float, alone: bool) -> Iterator[Callable[["State"], None]]:
    """Several workers' bars need a terminal."""
    from tqdm import tqdm

    if from_s:
        tqdm.write(f"{state.name}: going on from {clock(state.player_time(from_s), 0)}", sys.stderr)
    total_s, reached_s = max(state.duration_s, from_s, 1), from_s
    bar = tqdm(
        desc=state.name,
        initial=from_s,
        total=total_s,
        bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} to go",
        mininterval=0.1 if sys.stderr.isatty() else 10,
        leave=alone,
        disable=False if alone else None,
    )

    def tell(saved: "State") -> None:
        nonlocal reached_s
        reached_s = saved.scanned_s
        bar.update((total_s if saved.finished else min(reached_s, total_s)) - bar.n)

    try:
        with bar:
            yield tell
    except KeyboardInterrupt:
        reached = clock(state.player_time(reached_s), 0)
        print(f"Stopped at {reached}. The same command goes on from there.", file=sys.stderr)
        raise


def _totals(view: "ShotListView") -> str:
    split = f"{len(view.named)} sure, " * bool(view.unsure) + f"{len(view.unsure)} not sure"
    whole = f" of {len(view.numbers)}" * (len(view.counted) < len(view.numbers))
    replays = f", and {counted(len(view.replays), 'likely replay')}" * bool(view.replays)
    unread_s = view.state.unread_s
    short = f"; {clock(unread_s, 0)} is missing from the end of the file" * bool(unread_s)
    return f"{counted(len(view.counted), 'stroke')}{whole} ({split}){replays}{short}{_joins(view)}"


def _joins(view: "ShotListView") -> str:
    """Over the whole list, since a filter by the ball hides the strokes that are in doubt."""
    if view.score is None:
        return ""
    joins = Counter(entry.join.status for entry in view.everything if entry.join)
    if not joins["anchored"]:
        return "; none is joined to the score until you give an --anchor"
    absent = f", {joins['unscored']} not in it" * bool(joins["unscored"])
    joined = joins["anchored"] + joins["aligned"]
    return f"; {joined} joined to the score, {joins['doubtful']} in doubt{absent}"


def _anchor(text: str) -> tuple[float, str]:
    time, _, ball = text.partition("=")
    with suppress(DataError):
        if ball:
            return read_clock(time), ball
    raise ArgumentTypeError(f"{text!r} is not a time and a ball, such as 12:05=2/3.4")


def _runs(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of runs, such as 0 or 4")
    return int(text)


def _megabytes(text: str) -> float:
    with suppress(ValueError):
        if 0 < (size := float(text)) < 10**6:
            return size
    raise ArgumentTypeError(f"{text!r} is not a number of megabytes, such as 16")


def _share(text: str) -> float:
    try:
        if 0 <= (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.7")
