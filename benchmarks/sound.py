"""Measures what sound adds to a stroke that was seen, and whether music misleads it.

python -m benchmarks.sound DATA [--sets own broadcast] [--model M] [--clips N]

The first table starts from the model-labelled contacts of ``cricshot/dataset/marks/wild.csv``, with
an error like the spotter's added. It hears each with the clip's own sound, and with made-up music
or drums over that sound or in its place. The second table runs from the file to the answer.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cricshot.arrays import Floats
from cricshot.dataset.examples import MARKS, load_corpus, load_wild
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.models.bundle import find_bundle
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip, read_start_s
from cricshot.video.sound import SAMPLES_PER_S, Soundtrack
from cricshot.video.source import open_source
from cricshot.vision.sound import listen
from cricshot.vision.stroke import StrokeProposal
from tests.sounds import at_level, drums, music, seen_at, sounding

JITTER_S, DRAWS, MADE_UP_DRAWS = 0.05, 20, 4
CONTACT_S = 0.15
MADE_UP_DB = (-35, -15)
KINDS = ("hit", "pad", "miss", "shadow")
COLUMNS = ("knock", "no knock", "cannot tell", "mean error, seen", "with sound")
Row = dict[str, str]


class Trial(NamedTuple):
    """What was heard of one stroke, and how far its contact was from the mark before and after."""

    heard: bool | None
    seen_error_s: float
    error_s: float

    @classmethod
    def of(cls, marked_s: float, seen: StrokeProposal, heard: StrokeProposal) -> "Trial":
        return cls(heard.heard, *(abs(p.stroke.contact_s - marked_s) for p in (seen, heard)))


def load_marks(data: Path, sets: Sequence[str]) -> dict[Path, list[Row]]:
    """Read the strokes of each clip of those sets that has a soundtrack."""
    clips = defaultdict(list)
    for row in csv.DictReader((MARKS / "wild.csv").read_text(encoding="utf-8").splitlines()):
        if row["set"] in sets and row["kind"] in KINDS:
            clips[data / row["clip"]].append(row)
    return {path: rows for path, rows in clips.items() if _samples(path) is not None}


def marked_trials(path: Path, rows: Sequence[Row]) -> Iterator[tuple[tuple[str, ...], Trial]]:
    """Hear each mark at life speed several times, and yield its row's name with each trial."""
    own, rng = _samples(path), np.random.default_rng(list(path.name.encode()))
    assert own is not None
    sounds = [("its own", own)] * DRAWS
    for make, _ in product((music, drums), range(MADE_UP_DRAWS)):
        made = at_level(make(len(own) / SAMPLES_PER_S, rng), rng.uniform(*MADE_UP_DB))
        sounds += [(f"{make.__name__} over it", own + made), (f"{make.__name__} alone", made)]
    for (name, samples), row in product(sounds, rows):
        if row["slowdown"] == "1":
            seen = seen_at(rng.normal(marked_s := float(row["contact_s"]), JITTER_S))
            kind = row["kind"] if samples is own or row["kind"] == "hit" else "not a hit"
            trial = Trial.of(marked_s, seen, listen(sounding(samples), seen))
            yield (row["set"], name, kind, f"{path.name} {marked_s}"), trial


def marked_table(clips: dict[Path, list[Row]]) -> str:
    trials, strokes = defaultdict(list), defaultdict(set)
    for path, rows in clips.items():
        for (*key, stroke), trial in marked_trials(path, rows):
            trials[tuple(key)].append(trial)
            strokes[tuple(key)].add(stroke)
    table = [[*key, len(strokes[key]), *_cells(trials[key])] for key in sorted(trials)]
    return markdown_table(["set", "sound", "marked", "strokes", *COLUMNS], table)


def answers_table(data: Path, clips: dict[Path, list[Row]], model: str) -> str:
    """Score each clip's clearest stroke against the nearest mark, with its fold left out."""
    folder, trials = find_bundle(model), defaultdict(list)
    pipelines = fold_pipelines(folder)
    folds = {example.id: example.fold for example in (*load_corpus(data), *load_wild(data))}
    for path, rows in clips.items():
        pipeline = pipelines[folds[rows[0]["twin"] or path.stem]]
        for seen in pipeline.propose(clip := read_clip(path))[:1]:
            marks = np.array([float(row["contact_s"]) for row in rows])
            marked_s = marks[np.abs(marks - seen.stroke.contact_s).argmin()]
            trials[rows[0]["set"]].append(Trial.of(marked_s, seen, listen(clip, seen)))
    table = []
    for name, found in trials.items():
        near = (np.array([trial[1:] for trial in found]) <= CONTACT_S).sum(axis=0)
        table.append([name, len(found), *_cells(found), *near])
    header = ["set", "clips", *COLUMNS, f"within {CONTACT_S} s, seen", "with sound"]
    return markdown_table(header, table)


def _samples(path: Path) -> Floats | None:
    start_s = read_start_s(path)
    with open_source(path) as source:
        return Soundtrack(path, start_s)(0, source.duration_s(start_s))


def _cells(trials: Sequence[Trial]) -> list[str]:
    shares = [np.mean([t.heard is answer for t in trials]) for answer in (True, False, None)]
    errors_s = np.mean([trial[1:] for trial in trials], axis=0)
    return [*(f"{share:.0%}" for share in shares), *(f"{1000 * e:.0f} ms" for e in errors_s)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--sets", nargs="+", default=["own", "broadcast"])
    parser.add_argument("--model", default="cricshot", help="a name or folder, with its folds/")
    parser.add_argument("--clips", type=int, help="the most clips for the second table")
    arguments = parser.parse_args()
    clips = load_marks(arguments.data, arguments.sets)
    print(marked_table(clips), end="\n\n", flush=True)
    if answered := dict(list(clips.items())[: arguments.clips]):
        print(answers_table(arguments.data, answered, arguments.model))


if __name__ == "__main__":
    main()
