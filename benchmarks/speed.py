"""Warm time from a file to probabilities, stage by stage, beside the baseline study's model.

python benchmarks/speed.py DATA OUT

The clips are made once, in OUT. The models take turns on each, so a busy moment slows them all.
Each has its own process, since the state of the heap can change a model's time by half.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from baseline import Published, Tuned

from cricshot.dataset.examples import Example, load_corpus
from cricshot.files import atomic_file
from cricshot.pipeline import load_pipeline
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip
from cricshot.vision.pixels import resize

CLIPS, ROUNDS = 8, 3
FORMS = {
    "720p30, 2 s": (1280, 720, 30, 2),
    "1080p60, 2 s": (1920, 1080, 60, 2),
    "720p30, 5 s": (1280, 720, 30, 5),
}
STAGES = ("read", "find the striker", "find the stroke", "name the shot")


class Ours:
    name = "cricshot"

    def __init__(self) -> None:
        self.pipeline = load_pipeline()

    def stages(self, path: Path) -> Iterator[str]:
        clip = read_clip(path)
        yield "read"
        detections = self.pipeline.detect(clip)
        yield "find the striker"
        proposals = self.pipeline.propose(clip, detections=detections)
        yield "find the stroke"
        assert proposals, f"{path} has no stroke, so its time would flatter."
        self.pipeline.classify_all(clip, proposals, path.name)
        yield "name the shot"


def write_clip(
    example: Example, path: Path, width: int, height: int, rate: int, length_s: int
) -> None:
    """Round the contact, by x264's defaults. Frames between the footage's own are blended."""
    clip = read_clip(example.path)
    assert example.marks
    contact_s = example.marks.contacts_s(clip.times)[0]
    start_s = np.clip(contact_s - 0.6 * length_s, 0, clip.duration_s - length_s)
    times = start_s + np.arange(length_s * rate) / rate
    with atomic_file(path) as partial, av.open(partial, "w", "mp4") as container:
        stream = container.add_stream("libx264", rate, width=width, height=height)
        for place in np.interp(times, clip.times, np.arange(len(clip))):
            before, after, share = int(place), int(np.ceil(place)), place % 1
            rgb = cv2.addWeighted(clip.rgb(before), 1 - share, clip.rgb(after), share, 0)
            frame = av.VideoFrame.from_ndarray(
                resize(np.asarray(rgb, np.uint8), width, height), "rgb24"
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def clips(data: Path, out: Path, form: tuple[int, int, int, int]) -> Iterator[Path]:
    """The first untrimmed clips that are long enough."""
    examples = (e for e in load_corpus(data) if e.source == "commentary" and e.has_stroke)
    long = (e for e in examples if read_clip(e.path).duration_s >= form[-1])
    for example, _ in zip(long, range(CLIPS), strict=False):
        path = out / f"{example.id}-{'-'.join(map(str, form))}.mp4"
        if not path.is_file():
            write_clip(example, path, *form)
        yield path


@cache
def loaded(kind: type) -> Any:
    return kind()


def timed(kind: type, path: Path) -> dict[str, float]:
    model, seconds, start = loaded(kind), dict[str, float](), time.perf_counter()
    for stage in model.stages(path):
        seconds[stage] = time.perf_counter() - start - sum(seconds.values())
    return seconds | {"whole": sum(seconds.values())}


def main(data: Path, out: Path) -> None:
    models: list[type[Published | Ours]] = [Published, Tuned, Ours]
    rows = []
    processes = {model: ProcessPoolExecutor(1, get_context("spawn")) for model in models}
    for title, form in FORMS.items():
        paths, runs = list(clips(data, out, form)), defaultdict(list)
        for path in paths[:1] + paths * ROUNDS:
            for model, process in processes.items():
                runs[model].append(process.submit(timed, model, path).result())
        # The first run warms a model up.
        means = [{s: np.mean([r[s] for r in runs[m][1:]]) for s in runs[m][0]} for m in models]
        for model, mean in zip(models, means, strict=True):
            cells = [f"{mean[s] * 1000:.0f}" if s in mean else "" for s in (*STAGES, "whole")]
            rows.append((title, model.name, *cells, f"{mean['whole'] / means[0]['whole']:.2f}"))
    print(markdown_table(("clips", "model", *STAGES, "whole, ms", "share"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
