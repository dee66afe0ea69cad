"""Times `cricshot scan` on 6 and 60 minutes of 720p at one stroke in 30 s, with its peak memory.

python benchmarks/scan_speed.py DATA OUT
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from reels import FPS, fillers_of, running_order, splice, strokes_of

from cricshot.dataset.examples import load_corpus
from cricshot.reports.scores import markdown_table

MINUTES, REPEATS, FOLD = 6, 10, 1


def write_reel(data: Path, path: Path, minutes: int, nothing_to_skip: bool = False) -> None:
    """Untrimmed clips, so that the run-ups and what follows each stroke are there too."""
    examples = [example for example in load_corpus(data) if example.fold == FOLD]
    strokes = [piece for piece in strokes_of(examples) if piece.kind == "commentary"]
    strokes = [piece for piece in strokes if len(piece.contacts_s) == 1][: 2 * minutes]
    rng, fillers = np.random.default_rng(0), fillers_of(examples, data)
    if nothing_to_skip:
        run_ups = [piece for piece in fillers[0] if piece.start_s == 0]
        fillers = run_ups, run_ups
    splice(running_order(strokes, fillers, 60 * minutes, rng), path, rng)


def repeat(short: Path, path: Path) -> None:
    with av.open(path, "w") as target:
        copy, shift = None, 0
        for _ in range(REPEATS):
            with av.open(short) as source:
                [stream] = source.streams.video
                copy = copy or target.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = copy
                        target.mux(packet)
                assert stream.duration
                shift += stream.duration


def measure(video: Path) -> list[str]:
    """The whole command, from its start to its exports, in a home that has scanned nothing."""
    with tempfile.TemporaryDirectory() as folder, av.open(video) as container:
        length_s = container.streams.video[0].frames / FPS
        command = [sys.executable, "-m", "cricshot", "scan", str(video), "--out", f"{folder}/out"]
        began = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | {"CRICSHOT_HOME": folder})
        _, status, usage = os.wait4(process.pid, 0)
        took_s = time.perf_counter() - began
        assert status == 0
    peak = f"{usage.ru_maxrss / 1024:.0f}"
    return [f"{length_s / 60:.1f}", f"{took_s:.0f}", f"{length_s / took_s:.1f}", peak]


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    short, long, busy = (out / f"{name}.mp4" for name in ("short", "long", "busy"))
    if not busy.with_suffix(".json").is_file():
        write_reel(data, short, MINUTES)
        repeat(short, long)
        write_reel(data, busy, MINUTES // 2, nothing_to_skip=True)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    videos = {"mixed filler": short, "the same, ten times": long, "only run-ups as filler": busy}
    header = ["video", "minutes", "scan, s", "times real time", "peak memory, MiB"]
    print(markdown_table(header, [[name, *measure(video)] for name, video in videos.items()]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
