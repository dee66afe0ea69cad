"""How well the look of the footage finds the clips of one match or net session.

python benchmarks/sessions.py DATA

The shipped memory holds the public clips' features, so only the wild clips are read. Each trial
sorts a made-up store of ungrouped clips. The threshold was set on the matches of folds 0 and 1.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cricshot.arrays import Floats, Ints
from cricshot.dataset.examples import DELIVERIES, load_corpus
from cricshot.files import content_id
from cricshot.finetuning.sessions import SAME_SESSION, cluster_sessions, footage_looks
from cricshot.models.bundle import find_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import Memory, MemoryClip, load_memory
from cricshot.pipeline import load_pipeline
from cricshot.reports.scores import markdown_table

TRIALS, GROUPS, EACH = 200, 5, 6
NETS = "battingedge-43"


def with_wild_clips(memory: Memory, data: Path) -> Memory:
    """The memory and the amateurs' clips, of which each repository counts as a group."""
    pipeline = load_pipeline(DEFAULT_MODEL)
    with (data / "wild.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith("wild/own/")]
    for row in rows:
        if seen := pipeline.predict_file(data / row["file"]):
            clip = MemoryClip(id=row["file"], label="", source="wild", fold=0, group=row["repo"])
            memory += Memory((clip,), seen.batch)
    return memory


def pairs_joined(looks: Floats, groups: Mapping[str, list[int]], least: float) -> Ints:
    """The pairs joined and the pairs in all, first within groups and then across them."""
    rng, counts, names = np.random.default_rng(0), np.zeros(4, int), sorted(groups)
    for _ in range(TRIALS):
        chosen = [rng.permutation(groups[name])[:EACH] for name in rng.permutation(names)[:GROUPS]]
        rows, truths = np.concatenate(chosen), np.repeat(range(len(chosen)), [*map(len, chosen)])
        found = cluster_sessions(looks[rows], rows.tolist(), least)
        one, other = np.triu_indices(len(rows), 1)
        joined, same = found[one] == found[other], truths[one] == truths[other]
        counts += [joined[same].sum(), same.sum(), joined[~same].sum(), (~same).sum()]
    return counts


def main(data: Path) -> None:
    examples = {content_id(example.path): example for example in load_corpus(data)}
    memory = with_wild_clips(load_memory(find_bundle(DEFAULT_MODEL)), data)
    sets: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, clip in enumerate(memory.clips):
        group = clip.group or examples[clip.id].group
        if clip.source == "wild" or group == NETS:
            sets["amateurs: the nets, and wild/own by repository"][group].append(row)
        elif clip.source == DELIVERIES:
            sets[f"matches, folds {'0 and 1' if clip.fold < 2 else '2 to 4'}"][group].append(row)
        else:
            sets["clips.csv, by its approximate groups"][group].append(row)
    looks, rows = footage_looks(memory), []
    for name, groups in sorted(sets.items()):
        for least in (SAME_SESSION - 0.1, SAME_SESSION, SAME_SESSION + 0.1):
            right, within, wrong, across = pairs_joined(looks, groups, least)
            shares = f"{right / within:.0%}", f"{wrong / across:.0%}"
            rows.append((name, str(len(groups)), f"{least:.2f}", *shares))
    print(
        markdown_table(("clips", "groups", "threshold", "rightly joined", "wrongly joined"), rows)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
