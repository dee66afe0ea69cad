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

from cricshot.dataset.corpus import load_corpus
from cricshot.reports.scores import markdown_table

MINUTES, REPEATS, FOLD = 6, 10, 1


def short_reel(data, path):
    """Untrimmed clips, so that the run-ups and what follows each stroke are there too."""
    examples = [example for example in load_corpus(data) if example.fold == FOLD]
    strokes = [piece for piece in strokes_of(examples) if piece.kind == "commentary"]
    strokes = [piece for piece in strokes if len(piece.contacts_s) == 1][: 2 * MINUTES]
    rng = np.random.default_rng(0)
    splice(running_order(strokes, fillers_of(examples, data), 60 * MINUTES, rng), path, rng)


def repeat(short, path):
    with av.open(path, "w") as target:
        copy, shift = None, 0
        for _ in range(REPEATS):
            with av.open(short) as source:
                [stream] = source.streams.video
                copy = copy or target.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = copy
                        target.mux(packet)
                shift += stream.duration


def measure(video):
    """The whole command, from its start to its exports, in a home that has scanned nothing."""
    with tempfile.TemporaryDirectory() as folder, av.open(video) as container:
        length_s = container.streams.video[0].frames / FPS
        command = [sys.executable, "-m", "cricshot", "scan", video, "--out", f"{folder}/out"]
        began = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | {"CRICSHOT_HOME": folder})
        _, status, usage = os.wait4(process.pid, 0)
        took_s = time.perf_counter() - began
        assert status == 0
    peak = f"{usage.ru_maxrss / 1024:.0f}"
    return [f"{length_s / 60:.1f}", f"{took_s:.0f}", f"{length_s / took_s:.1f}", peak]


def main(data, out):
    out.mkdir(parents=True, exist_ok=True)
    short, long = out / "short.mp4", out / "long.mp4"
    if not long.is_file():
        short_reel(data, short)
        repeat(short, long)
    header = ["video, min", "scan, s", "times real time", "peak memory, MiB"]
    print(markdown_table(header, [measure(short), measure(long)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
