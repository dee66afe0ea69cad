"""Plays held-out footage to a live session at its own pace, and times the calls.

python benchmarks/live.py DATA [--minutes N]

Each life-speed clip of people's own footage and of the nets is played to the fold model that left
it out, and its last frame is then held, as a camera goes on. With `--minutes`, the clips are played
again and again to one session for that long, at 720p30 and with skeletons, and memory is recorded.
"""

import argparse
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from own_footage import MATCH_S, MarkedClip, load_clips

from cricshot.evaluation.bundles import fold_pipelines
from cricshot.live.feed import Feed
from cricshot.live.session import Call, LiveSession
from cricshot.live.sources import paced, read_into
from cricshot.models.bundle import find_bundle
from cricshot.pipeline import Pipeline, load_pipeline
from cricshot.reports.scores import markdown_table
from cricshot.video.source import TimedPicture, read_pictures

HELD_S, IN_TIME_S, FPS, SIZE = 0.6, 1.0, 30, (1280, 720)


def life_speed_clips(data: Path) -> list[MarkedClip]:
    clips = (clip for clip in load_clips(data) if clip.set in ("own", "nets"))
    return [clip for clip in clips if all(stroke.slowdown == 1 for stroke in clip.strokes)]


def and_held(path: Path) -> Iterator[TimedPicture]:
    for time_s, picture in read_pictures(path):
        yield time_s, picture
    yield from ((time_s + step / FPS, picture) for step in range(1, round(HELD_S * FPS)))


def play(pictures: Iterable[TimedPicture]) -> Feed:
    feed = Feed("")
    threading.Thread(target=read_into, args=(feed, paced(pictures)), daemon=True).start()
    return feed


def calls_of(pipeline: Pipeline, path: Path) -> tuple[list[Call], float]:
    """A clip's calls, and how long it played for."""
    began, session = time.monotonic(), LiveSession(pipeline, play(and_held(path)))
    return [call for call in session.follow() if isinstance(call, Call)], time.monotonic() - began


def score(data: Path) -> None:
    pipelines, rows, faults = fold_pipelines(find_bundle("cricshot")), [], []
    pipelines[0].warm_up()
    for name in ("own", "nets"):
        waits, strokes, false, right, minutes = [], 0, 0, 0, 0.0
        for clip in (clip for clip in life_speed_clips(data) if clip.set == name):
            calls, seconds = calls_of(pipelines[clip.fold], data / clip.file)
            minutes, strokes = minutes + seconds / 60, strokes + len(clip.strokes)
            for stroke in clip.strokes:
                late = [(call.analysis.contact_s or 0) - stroke.contact_s for call in calls]
                if near := [i for i, late_s in enumerate(late) if abs(late_s) <= MATCH_S]:
                    call = calls.pop(near[0])
                    waits.append(call.latency_s + late[near[0]])
                    right += call.analysis.family == stroke.family
                if not near or waits[-1] > IN_TIME_S:
                    what = f"{waits[-1]:.2f} s late" if near else "missed"
                    faults.append(f"- {clip.file}: {stroke.contact_s:.2f} s is {what}")
            false += len(calls)
            faults += [
                f"- {clip.file}: a false call at {c.analysis.contact_s:.2f} s" for c in calls
            ]
        in_time, median = sum(wait <= IN_TIME_S for wait in waits), f"{np.median(waits):.2f}"
        rows.append((name, strokes, len(waits), in_time, median, right, false, f"{minutes:.1f}"))
    header = "strokes", "called", "within 1 s", "median wait, s", "right family", "false calls"
    print(markdown_table(("set", *header, "minutes"), rows), *faults, sep="\n")


def endure(data: Path, minutes: int) -> None:
    def pictures() -> Iterator[TimedPicture]:
        number = 0
        for clip in cycle(life_speed_clips(data)):
            first = number
            for time_s, picture in and_held(data / clip.file):
                while number - first <= time_s * FPS:
                    if (number := number + 1) > minutes * 60 * FPS:
                        return
                    yield number / FPS, picture.fitted(*SIZE)

    pipeline, process = load_pipeline("cricshot"), psutil.Process()
    pipeline.warm_up()
    feed, rows, waits, skeletons = play(pictures()), list[tuple[object, ...]](), [], 0
    for event in LiveSession(pipeline, feed).follow(skeletons=True):
        if isinstance(event, Call):
            waits.append(event.latency_s)
            continue
        skeletons += 1
        if event.time_s > 60 * (len(rows) + 1) - 2:
            figures = np.median(waits), max(waits), skeletons / 60
            memory = process.memory_info().rss // 2**20
            row = len(rows) + 1, len(waits), *(f"{x:.2f}" for x in figures), feed.dropped, memory
            rows.append(row)
            waits, skeletons = [], 0
    header = "calls", "median latency, s", "longest", "skeletons a second", "frames dropped so far"
    print(markdown_table(("minute", *header, "memory, MiB"), rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=int)
    options = parser.parse_args()
    endure(options.data, options.minutes) if options.minutes else score(options.data)
