"""Do the measures repeat on copies of a clip, and tell apart the shots that they should?

python benchmarks/technique.py DATA [agreement] [separation]
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import mannwhitneyu
from tqdm import tqdm

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import Example, load_corpus, read_marks
from cricshot.models.history import DEFAULT_MODEL
from cricshot.pipeline import load_pipeline
from cricshot.reports.scores import markdown_table
from cricshot.technique.body import Body, estimate_poses
from cricshot.technique.measures import METRICS, take_measures
from cricshot.training.fit_reference import Measured, cached_readers, measure_strokes
from cricshot.video.reader import read_clip
from cricshot.video.writer import write_video
from cricshot.vision.pixels import resize
from cricshot.vision.stroke import FAINT_STROKE

# The tolerances were chosen on clips of folds 0 and 1.
FOLDS, CLIPS = (2, 3, 4), 80
COPIES: dict[str, Callable[[Image], Image]] = {
    "mirror": lambda frame: np.ascontiguousarray(frame[:, ::-1]),
    "half size": lambda frame: resize(frame, frame.shape[1] // 2, frame.shape[0] // 2),
}
EXPECTED = (
    ("front_knee_bend", "sweep", "pull"),
    ("front_knee_bend", "cover_drive", "pull"),
    ("head_rise", "pull", "sweep"),
    ("bat_angle", "pull", "cover_drive"),
    ("bat_from_body", "square_cut", "flick"),
    ("hands_from_body", "square_cut", "flick"),
    ("front_foot_across", "cover_drive", "pull"),
    ("front_elbow_height", "cover_drive", "flick"),
    ("hand_speed", "lofted", "defensive"),
    ("finish_height", "lofted", "defensive"),
)
"""A measure, the shot in which it should be higher, and the other."""


def chosen_clips(examples: Iterable[Example], folds: Sequence[int], count: int) -> list[Example]:
    """At random, from those on which the bat finder was not trained."""
    marked = {row["clip"] for row in read_marks("bats")}
    pool = [
        e for e in examples if e.has_stroke and e.label and e.fold in folds and e.id not in marked
    ]
    return [pool[i] for i in np.random.default_rng(0).permutation(len(pool))[:count]]


def read_copies(examples: Sequence[Example]) -> Iterator[list[Floats]]:
    """The measures of each clip and its copies. A copy is a new file, searched from scratch."""
    pipeline, readers = load_pipeline(DEFAULT_MODEL), cached_readers()

    def read(path: Path) -> Floats:
        output = pipeline.predict_file(path)
        if output and (proposal := output.proposal).score >= FAINT_STROKE:
            body = Body.of(estimate_poses(read_clip(path), proposal, *readers))
            if body:
                return np.array([m.value for m in take_measures(body, proposal.view)], float)
        return np.full(len(METRICS), np.nan)

    for example in tqdm(examples, "clips", mininterval=10):
        clip, values = read_clip(example.path), [read(example.path)]
        with TemporaryDirectory() as folder:
            for change in COPIES.values():
                path = Path(folder, "copy.mp4")
                write_video(path, (change(clip.rgb(i)) for i in range(len(clip))), clip.times)
                values.append(read(path))
        yield values


def agreement(copies: Iterable[list[Floats]]) -> None:
    values = np.array(list(copies))
    gaps = np.abs(values[:, 1:] - values[:, :1])
    paired, within = np.isfinite(gaps), gaps <= [metric.tolerance for metric in METRICS]
    rows = []
    for i, metric in enumerate(METRICS):
        cells = [
            f"{within[:, c, i].sum()} of {paired[:, c, i].sum()} ({np.nanmedian(gap):.1f})"
            for c, gap in enumerate(gaps[..., i].T)
            if paired[..., i].any(axis=0).all()
        ]
        rows += [(f"`{metric.name}`", metric.format(metric.tolerance), *cells)] if cells else []
    hits, pairs = within.sum(axis=(0, 2)), paired.sum(axis=(0, 2))
    rows.append(
        ("all", "", *(f"{h} of {n}: {h / n:.1%}" for h, n in zip(hits, pairs, strict=True)))
    )
    print(f"Of {len(values)} clips, those within tolerance (and the median difference):\n")
    print(markdown_table(("measure", "tolerance", *COPIES), rows))
    given = np.isfinite(values[:, 0]).sum()
    for name, count in zip(COPIES, pairs, strict=True):
        print(f"\nOf the originals' {given} values, the {name} withholds {given - count}.")


def separation(strokes: Sequence[Measured]) -> None:
    def values(name: str, shot: str | None = None, own_labels: bool = False) -> list[float]:
        return [
            measure.value
            for stroke in strokes
            if shot in (None, stroke.example.label)
            if not (own_labels and stroke.example.model_labelled)
            for measure in stroke.measures
            if measure.name == name and measure.value is not None
        ]

    def row(name: str, *shots: str, own_labels: bool = False) -> tuple[str, ...]:
        high, low = found = [values(name, shot, own_labels) for shot in shots]
        test = mannwhitneyu(high, low, alternative="greater")
        cells = (f"{s} {np.median(v):.1f} ({len(v)})" for s, v in zip(shots, found, strict=True))
        return (
            f"`{name}`",
            *cells,
            f"{test.statistic / len(high) / len(low):.2f}",
            f"{test.pvalue:.0e}",
        )

    header = ("measure", "should be higher: median (strokes)", "should be lower", "AUC", "p")
    print(markdown_table(header, (row(*expected) for expected in EXPECTED)))
    own = row(*EXPECTED[0], own_labels=True)
    print("\nWith the sources' own labels alone:", ", ".join(own))
    shares = (f"{g.name} {len(values(g.name)) / len(strokes):.0%}" for g in METRICS)
    print(f"\nOf {len(strokes)} strokes, those with a value:", ", ".join(shares))
    hands_against_marks(strokes)


def hands_against_marks(strokes: Sequence[Measured]) -> None:
    """How well the hands can stand in for the bat."""
    marks, misses, angles = {row["clip"]: row for row in read_marks("bats") if row["bat"]}, [], []
    for stroke in (stroke for stroke in strokes if stroke.example.id in marks):
        mark, body = marks[stroke.example.id], stroke.body
        grip, toe = np.array(mark["bat"].split(), float).reshape(2, 2)
        for read in np.flatnonzero(body.estimates.frames == int(mark["frame"])).tolist():
            at = body.skeleton.index_at(body.estimates.offsets_s[read])
            places = np.stack([body.skeleton.hands[at], body.skeleton.middle("shoulder")[at]])
            hands, neck = body.in_pixels(places, read)
            if np.isfinite([hands, neck]).all():
                misses.append(np.linalg.norm(hands - grip) / body.heights[read])
                angles.append(np.abs(np.angle(np.array([hands - neck, toe - grip]) @ (1j, 1))))
    print(
        f"\nIn {len(misses)} frames the hands are {np.median(misses):.0%} of height from the "
        f"marked grip at the median. The arms' angle and the bat's correlate at "
        f"{np.corrcoef(np.transpose(angles))[0, 1]:.2f}."
    )


def main(data: Path, parts: Sequence[str]) -> None:
    examples = load_corpus(data)
    if "agreement" in parts:
        agreement(read_copies(chosen_clips(examples, FOLDS, CLIPS)))
    if "separation" in parts:
        separation(list(measure_strokes(examples)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ("agreement", "separation"))
