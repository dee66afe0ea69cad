"""Accuracy against labels spent, for our order of the queue and for a random one.

python benchmarks/ordering.py PLOT.svg

It needs no footage: the shipped model's memory stands in for the pool, and its labels for the
annotator. Each seed holds out another fold, and starts both orders from the same clips.
"""

import sys
from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np

from annotation.preannotate import usefulness
from cricshot.arrays import Floats, Ints
from cricshot.dataset.folds import FOLDS
from cricshot.finetuning.replay import fit_memory, fold_rows, label_indices
from cricshot.models.bundle import Bundle, find_bundle, load_bundle
from cricshot.models.head import Batch, ShotHead, probabilities
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import Memory, load_memory
from cricshot.reports.scores import markdown_table

START, BATCH, ROUNDS = 60, 20, 10
ORDERS = {"ours": "#059669", "random": "#64748b"}


def curve(bundle: Bundle, memory: Memory, seed: int, order: str) -> Floats:
    """(ROUNDS + 1, 2): top-1, and the mean of the shots' recalls."""
    labels, rng = bundle.config.labels, np.random.default_rng(seed)
    pool, scored = fold_rows(memory, seed)
    pool = rng.permutation(pool).tolist()
    # One clip of every shot, and then as they come.
    known = list({memory.clips[row].label: row for row in pool}.values())
    known += [row for row in pool if row not in known][: START - len(known)]
    unseen = memory.pick(scored)
    truths, points = label_indices(unseen, labels), []

    def predict(head: ShotHead, batch: Batch) -> Floats:
        return probabilities(head.logits(batch), batch, bundle.config.calibration)

    for _ in range(ROUNDS + 1):
        head = fit_memory(memory.pick(known), labels, bundle)
        right = predict(head, unseen.batch).argmax(axis=1) == truths
        recalls = [right[truths == truth].mean() for truth in np.unique(truths)]
        points.append((right.mean(), np.mean(recalls)))
        pool = [row for row in pool if row not in known]
        places: Ints = np.arange(BATCH)
        if order == "ours":
            batch = memory.pick(pool).batch
            scores = usefulness(predict(head, batch), batch, head, memory.pick(known))
            places = np.argsort(-scores)[:BATCH]
        known += [pool[place] for place in places]
    return np.array(points, float)


def plot(curves: Mapping[str, Floats], path: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ordering"})
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    spent = np.arange(ROUNDS + 1) * BATCH
    for column, (axis, name) in enumerate(zip(axes, ("top-1", "mean recall"), strict=True)):
        for order, colour in ORDERS.items():
            values = 100 * curves[order][..., column]
            mean, error = values.mean(axis=0), values.std(axis=0, ddof=1) / len(values) ** 0.5
            axis.plot(spent, mean, color=colour, label=order)
            axis.fill_between(spent, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        axis.set(xlabel=f"labels spent after the first {START}", ylabel=f"held-out {name}, %")
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(path: str) -> None:
    folder = find_bundle(DEFAULT_MODEL)
    bundle = load_bundle(folder)
    memory, _ = load_memory(folder).split(lambda clip: clip.label in bundle.config.labels)
    curves = {o: np.array([curve(bundle, memory, seed, o) for seed in FOLDS]) for o in ORDERS}
    plot(curves, path)
    rows = [
        (
            order,
            *(f"{share:.1%}" for share in (*c[:, 1:].mean(axis=(0, 1)), *c[:, -1].mean(axis=0))),
        )
        for order, c in curves.items()
    ]
    last = f"after {BATCH * ROUNDS}"
    header = ("order", "top-1, all rounds", "mean recall", f"top-1 {last}", f"mean recall {last}")
    print(markdown_table(header, rows))
    leads = (curves["ours"] - curves["random"])[:, 1:].mean(axis=1)
    print(
        f"\nOur lead by seed, in points of top-1 and mean recall: {(100 * leads).round(1).tolist()}"
    )


if __name__ == "__main__":
    main(sys.argv[1])
