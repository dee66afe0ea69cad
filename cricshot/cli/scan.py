"""Find and name every stroke of an innings or a net session."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from cricshot.cli.options import add_model
from cricshot.errors import CricShotError, DataError, VideoError
from cricshot.progress import Printed
from cricshot.shots import find_shot, spelling_key
from cricshot.video.files import videos_under
from cricshot.wording import clock, counted, printable

if TYPE_CHECKING:
    from cricshot.innings.entries import Filter
    from cricshot.innings.shot_list import ShotList
    from cricshot.innings.view import View
    from cricshot.pipeline import Pipeline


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


def run(options: Namespace) -> int:
    from cricshot.classifier import load_classifier, stroke_finder
    from cricshot.reports.innings.folder import CSV, ExportFolder
    from cricshot.reports.innings.tables import write_csv

    jobs = _jobs(options.videos, options.out)
    together = None if options.out in jobs else ExportFolder(options.out, [CSV])
    pipeline = stroke_finder(load_classifier(options.model))
    chosen, views = _filter(options, pipeline), []
    for folder, video in jobs.items():
        try:
            views.append(_export(video, folder, pipeline, chosen, options))
        except CricShotError as error:
            print(printable(f"cricshot: {video}: {error}"), file=sys.stderr)
        else:
            print(printable(f"{video}: {_totals(views[-1])}; written to {folder}"), flush=True)
    if together and views:
        with together.writing() as place:
            write_csv(place / CSV, *views)
    return int(len(views) < len(jobs))


def _jobs(paths: list[Path], out: Path) -> dict[Path, Path]:
    """Each video, by the folder that it is exported to."""
    from cricshot.reports.innings.folder import is_export

    # Path.is_dir raises for a name that is too long or out of reach; the reader names the cause.
    folders = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112
    if len(paths) == 1 and not folders:
        return {out: paths[0]}
    videos = []
    for path in paths:
        found = [v for v in videos_under(path) if not is_export(v)] if path in folders else [path]
        if not found:
            raise VideoError(f"The folder {path} holds no videos.")
        videos += found
    names: dict[str, tuple[Path, Path]] = {}
    for video in {video.resolve(): video for video in videos}.values():
        tries = (f"{video.stem}-{number}" for number in range(2, len(videos) + 2))
        name = next(n for n in (video.stem, *tries) if n.casefold() not in names)
        names[name.casefold()] = out / name, video
    return dict(names.values())


def _filter(options: Namespace, pipeline: "Pipeline") -> "Filter":
    from cricshot.innings.entries import Filter

    own = {spelling_key(label): label for label in pipeline.labels}
    shots = []
    for text in options.shot:
        known = find_shot(text)
        if not (name := own.get(spelling_key(text)) or (known and known.name)):
            raise DataError(f"{text!r} is not a shot. The model knows: {', '.join(own.values())}.")
        shots.append(name)
    return Filter(
        shots,
        least_confidence=options.min_confidence,
        standings=("stroke", "replay") if options.replays else ("stroke",),
    )


def _export(
    video: Path, folder: Path, pipeline: "Pipeline", chosen: "Filter", options: Namespace
) -> "View":
    from cricshot.innings.library import Library
    from cricshot.innings.view import View
    from cricshot.reports.innings.folder import CLIPS, LISTS, REEL, REEL_CAPTIONS, ExportFolder
    from cricshot.reports.innings.footage import write_clips, write_reel

    shots = Library().open(video)
    names = [*LISTS, *[CLIPS] * options.clips, *[REEL, REEL_CAPTIONS] * options.reel]
    target = ExportFolder(folder, names)
    _scan(shots, pipeline)
    view = View.of(shots, chosen)
    with target.writing() as place:
        for name, write in LISTS.items():
            write(place / name, view)
        if options.clips and view.entries:
            write_clips(place / CLIPS, view, Printed())
        if options.reel and view.entries:
            write_reel(place / REEL, view, Printed())
    return view


def _scan(shots: "ShotList", pipeline: "Pipeline") -> None:
    from tqdm import tqdm

    from cricshot.innings.scanner import scan

    state = shots.state()
    from_s = state.scanned_s if state.model_id == pipeline.id else 0
    if state.finished and from_s:
        return
    if from_s:
        print(f"{state.name}: going on from {clock(from_s, 0)}", file=sys.stderr)
    bar = tqdm(
        desc=state.name,
        initial=from_s,
        total=max(state.duration_s, from_s, 1),
        bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} to go",
        mininterval=0.1 if sys.stderr.isatty() else 10,
    )
    try:
        with bar, closing(scan(shots, pipeline)) as shares:
            for share in shares:
                bar.update(share * bar.total - bar.n)
            bar.update(bar.total - bar.n)
    except KeyboardInterrupt:
        reached = clock(shots.state().scanned_s, 0)
        print(f"Stopped at {reached}. The same command goes on from there.", file=sys.stderr)
        raise


def _totals(view: "View") -> str:
    unsure = sum(entry.status == "uncertain" for entry in view.counted)
    whole = f" of {len(view.numbers)}" * (len(view.counted) < len(view.numbers))
    replays = f", and {counted(len(view.replays), 'likely replay')}" * bool(view.replays)
    unread_s = view.state.unread_s
    short = f"; {clock(unread_s, 0)} is missing from the end of the file" * bool(unread_s)
    return f"{counted(len(view.counted), 'stroke')}{whole} ({unsure} not sure){replays}{short}"


def _share(text: str) -> float:
    try:
        if 0 <= (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.7")
