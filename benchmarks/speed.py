"""Warm time from a 2 s, 720p, 30 fps file to probabilities, stage by stage.

python benchmarks/speed.py DATA
"""

import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cricshot.dataset.corpus import load_corpus
from cricshot.explain.overlay import write_replay
from cricshot.pipeline import load_pipeline
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip
from cricshot.video.writer import write_video
from cricshot.vision.pixels import resize

CLIPS = 8
STAGES = ("read", "find the striker", "find the stroke", "name the shot", "overlay (follows)")


def as_2_s_of_720p(example, path):
    clip = read_clip(example.path)
    start_s = np.clip(clip.times[example.marks.contact] - 1.2, 0, clip.duration_s - 2)
    times = np.arange(60) / 30
    write_video(
        path, (resize(clip.rgb(clip.index_at(start_s + t)), 1280, 720) for t in times), times
    )


def main(data):
    pipeline, seconds = load_pipeline(), defaultdict(list)
    examples = [e for e in load_corpus(data) if e.source == "commentary" and e.marks]
    examples = [e for e in examples if e.marks.contact and e.marks.last > 60][: CLIPS + 1]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "clip.mp4"
        for example in examples:
            as_2_s_of_720p(example, path)
            marks = [time.perf_counter()]
            clip = read_clip(path)
            marks.append(time.perf_counter())
            survey = pipeline.survey(clip)
            marks.append(time.perf_counter())
            spot = pipeline.spot(clip, survey)
            marks.append(time.perf_counter())
            analysis = pipeline.judge(clip, spot, path.name)
            marks.append(time.perf_counter())
            write_replay(Path(folder) / "overlay.mp4", clip, analysis, analysis.shot)
            marks.append(time.perf_counter())
            seconds["**to probabilities**"].append(marks[-2] - marks[0])
            for stage, (start, end) in zip(STAGES, pairwise(marks), strict=True):
                seconds[stage].append(end - start)
    # The first clip warms the models up.
    rows = [(name, f"{np.median(s[1:]):.2f}", f"{max(s[1:]):.2f}") for name, s in seconds.items()]
    print(markdown_table(("stage", "median, s", "slowest, s"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
