"""Find and name every stroke of an innings or a net session."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model, add_workers, executor_of
from cricshot.errors import CricShotError
from cricshot.progress import ProgressPrinter
from cricshot.wording import clock, counted, printable

if TYPE_CHECKING:
    from cricshot.innings.shot_list import State
    from cricshot.innings.view import ShotListView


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
    group = parser.add_argument_group("what is exported")
    group.add_argument("--clips", action="store_true", help="also a clip of each stroke")
    group.add_argument("--reel", action="store_true", help="also a highlight reel")
    group.add_argument("--shot", action="append", default=[], help="only this; may be repeated")
    group.add_argument("--min-confidence", type=_share, default=0, metavar="P", help="from 0 to 1")
    group.add_argument("--replays", action="store_true", help="likely replays too")
    add_workers(parser)


def run(options: Namespace) -> int:
    from cricshot.batch.scanning import export_folders, scan_all
    from cricshot.innings.entries import Filter
    from cricshot.innings.view import ShotListView
    from cricshot.reports.innings import CSV, ExportFolder, export_names, write_csv, write_exports

    folders, views = export_folders(options.videos, options.out), []
    together = None if options.out in folders.values() else ExportFolder(options.out, [CSV])
    names = export_names(options.clips, options.reel)
    with executor_of(options) as (executor, results):
        chosen = Filter(
            [executor.model.find_label(text) for text in options.shot],
            least_confidence=options.min_confidence,
            kinds=("stroke", "replay") if options.replays else ("stroke",),
        )
        watch = partial(_watch, alone=not (options.workers or options.ray))
        scanned = scan_all(executor, [*folders], watch, lambda v: ExportFolder(folders[v], names))
        for (video, folder), shots in zip(folders.items(), scanned, strict=True):
            try:
                if isinstance(shots, CricShotError):
                    raise shots
                view = ShotListView.of(shots, chosen)
                write_exports(folder, names, view, ProgressPrinter())
            except CricShotError as error:
                print(printable(f"cricshot: {video}: {error}"), file=sys.stderr)
            else:
                views.append(view)
                line = f"{video}: {_totals(view)}; written to {folder}"
                if (options.clips or options.reel) and not view.entries:
                    line += ", with no clip or reel, as there is no stroke to cut"
                print(printable(line), file=results, flush=True)
    if together and views:
        with together.writing() as place:
            write_csv(place / CSV, *views)
    return int(len(views) < len(folders))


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
    return f"{counted(len(view.counted), 'stroke')}{whole} ({split}){replays}{short}"


def _share(text: str) -> float:
    try:
        if 0 <= (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.7")
