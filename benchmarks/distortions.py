"""Scores held-out real clips that are slowed, netted, darkened, shrunk and turned.

python benchmarks/distortions.py DATA [--clips N] [--model M]

Each distorted copy is written as a file and answered by the fold model that left the clip out. This
is a test: training must not use its code or its settings.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from tqdm import tqdm

from cricshot.arrays import Image
from cricshot.dataset.examples import load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.models.bundle import find_bundle
from cricshot.reports.scores import markdown_table
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.video.writer import write_video

LONGEST_S = 3
"""A longer clip would take most of the run once it is slowed."""
UNCHANGED = "written again, unchanged"


@cache
def mesh(height: int, width: int) -> Image:
    """A dark diamond mesh on white, a little out of focus, with 24 holes to the height."""
    rows, columns = np.indices((height, width, 3))[:2] * (24 / height)
    cords = ((rows + columns) % 1 < 0.12) | ((rows - columns) % 1 < 0.12)
    return np.asarray(cv2.GaussianBlur(np.where(cords, 50, 255).astype(np.uint8), (0, 0), 0.8))


def behind_netting(frame: Image) -> Image:
    return np.asarray(cv2.multiply(frame, mesh(*frame.shape[:2]), scale=1 / 255))


def at_dusk(frame: Image) -> Image:
    """A quarter of the light, bluer, with a sensor's noise."""
    noise = np.random.default_rng(int(frame.sum())).normal(0, 4, (*frame.shape[:2], 1))
    return np.asarray((frame * [0.22, 0.25, 0.32] + noise).clip(0, 255), np.uint8)


def moved(frame: Image, degrees: float, zoom: float) -> Image:
    """Turned and zoomed about the middle. The edge pixels go on into what that uncovers."""
    height, width = frame.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    smooth = cv2.GaussianBlur(frame, (0, 0), 0.4 / zoom) if zoom < 1 else frame
    return np.asarray(
        cv2.warpAffine(smooth, matrix, (width, height), None, 1, cv2.BORDER_REPLICATE)
    )


DISTORTIONS: dict[str, tuple[int, Callable[[Image], Image]]] = {
    UNCHANGED: (1, lambda frame: frame),
    "4 times slower": (4, lambda frame: frame),
    "8 times slower": (8, lambda frame: frame),
    "behind netting": (1, behind_netting),
    "at dusk": (1, at_dusk),
    "a third of the size": (1, lambda frame: moved(frame, 0, 1 / 3)),
    "tilted by 15 degrees": (1, lambda frame: moved(frame, 15, 1)),
    "sideways": (1, np.rot90),
    "upside down": (1, lambda frame: frame[::-1, ::-1]),
}
"""By name: how many times slower, and what is done to each frame."""


def slowed(clip: Clip, slowdown: int) -> Iterator[Image]:
    """The frames, with blends of their neighbours between them."""
    after = clip.rgb(0)
    for number in range(1, len(clip)):
        before, after = after, clip.rgb(number)
        for share in np.arange(slowdown) / slowdown:
            yield np.asarray(cv2.addWeighted(before, 1 - share, after, share, 0))
    yield after


def main(data: Path, count: int, model: str) -> None:
    pipelines = fold_pipelines(find_bundle(model))
    # The other source's clips are cropped round the batter already.
    whole = [e for e in load_corpus(data) if e.in_benchmark and e.source != "sensei"]
    known = [e for e in sorted(whole, key=lambda e: e.id) if e.label in pipelines[0].labels]
    short = (e for e in known if read_clip(e.path).duration_s <= LONGEST_S)
    chosen = [example for example, _ in zip(short, range(count), strict=False)]
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with TemporaryDirectory() as folder:
        for example in tqdm(chosen, mininterval=10):
            clip, pipeline = read_clip(example.path), pipelines[example.fold]
            was_right = pipeline.analyse(clip, example.id).shot == example.label
            for name, (slowdown, change) in DISTORTIONS.items():
                steps = np.arange((len(clip) - 1) * slowdown + 1) / slowdown
                times = np.interp(steps, np.arange(len(clip)), clip.times) * slowdown
                write_video(
                    path := Path(folder, "a.mp4"), map(change, slowed(clip, slowdown)), times
                )
                answer = pipeline.analyse(read_clip(path), example.id)
                is_right = answer.shot == example.label
                tallies[name].update(
                    right=was_right,
                    kept=was_right and is_right,
                    misled=was_right and not is_right and answer.status == "shot",
                    refused=answer.status == "no_shot",
                )
    header = (
        "clips",
        "right answers kept",
        "became sure and wrong",
        f"`no_shot`, of {len(chosen)}",
    )
    rows = [
        (name, f"{tally['kept']} of {tally['right']}", str(tally["misled"]), str(tally["refused"]))
        for name, tally in tallies.items()
    ]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=int, default=40)
    parser.add_argument("--model", default="cricshot")
    options = parser.parse_args()
    main(options.data, options.clips, options.model)
