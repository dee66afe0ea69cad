"""Tunes the spotter and the gate on ``wild/``, with its model-labelled marks and with wrong ones.

python benchmarks/stage_tuning.py DATA MODEL

MODEL must not have been trained on ``wild/``. Each repository is a group. As an annotator would,
it marks one stroke of a clip, and leaves the others unmarked.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cricshot.dataset.examples import Example, load_wild
from cricshot.dataset.labels import Annotation
from cricshot.dataset.snapshot import Snapshot, SnapshotEntry
from cricshot.finetuning.stages import tune_stages
from cricshot.models.bundle import find_bundle
from cricshot.models.memory import load_memory
from cricshot.pipeline import load_pipeline
from cricshot.reports.candidate import Report
from cricshot.shots import NO_SHOT
from cricshot.video.source import open_source

LONGEST_S, LATE_S = 8.5, 0.3


def duration_s(example: Example) -> float:
    with open_source(example.path) as source:
        return source.duration_s(0)


def annotation_of(example: Example) -> Annotation:
    """Which shot a clip shows is nothing to these stages."""
    for stroke in example.marks.timed if example.marks else ():
        return Annotation(shot="pull", hand=stroke.hand, contact_s=stroke.contact_s)
    return Annotation(shot=NO_SHOT)


def variants(examples: Sequence[Example]) -> Iterator[tuple[str, list[Annotation]]]:
    """The marks as they are, and spoilt in three ways."""
    true = [annotation_of(example) for example in examples]
    other = {"left": "right", "right": "left", None: None}
    yield "true marks", true
    yield "shuffled", [true[i] for i in np.random.default_rng(0).permutation(len(true))]
    yield f"contacts {LATE_S} s late", [said.shifted(LATE_S) for said in true]
    yield "the other hand", [said.replace(hand=other[said.hand]) for said in true]


def snapshot_of(examples: Sequence[Example], annotations: Sequence[Annotation]) -> Snapshot:
    entries = [
        SnapshotEntry(clip=e.id, file=str(e.path), source="", group=e.group, fold=0, annotation=a)
        for e, a in zip(examples, annotations, strict=True)
    ]
    no_shots = tuple(entry for entry in entries if entry.annotation.shot == NO_SHOT)
    return Snapshot(
        store="wild", entries=tuple(e for e in entries if e not in no_shots), no_shots=no_shots
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("model", help="a name or folder")
    arguments = parser.parse_args()
    parent, remembered = load_pipeline(arguments.model), load_memory(find_bundle(arguments.model))
    examples = [e for e in load_wild(arguments.data) if duration_s(e) <= LONGEST_S]
    print(f"{len(examples)} clips of {len({e.group for e in examples})} repositories")
    for name, annotations in variants(examples):
        snapshot, started = snapshot_of(examples, annotations), time.process_time()
        report = Report(name="tuned", parent=parent.name, snapshot=snapshot.id, store_clips=0)
        tune_stages(parent, {}, remembered, snapshot, Path(), report)
        print(f"\n## {name}: {time.process_time() - started:.0f} s of CPU\n")
        print(report.text(), flush=True)


if __name__ == "__main__":
    main()
