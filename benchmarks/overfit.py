"""Can each model learn a handful of real clips by heart? One that cannot is wired wrongly.

python benchmarks/overfit.py DATA [MODEL...]

A backbone that cannot be fetched is left random, and the row says so.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch

from cricshot.dataset.examples import Example, load_example_set
from cricshot.errors import ModelError
from cricshot.evaluation.cross_validation import Split
from cricshot.features.cache import FeatureCache
from cricshot.models.bundle import find_bundle, read_config
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.papers.config import Paper, PaperConfig
from cricshot.models.papers.networks import frozen_blocks
from cricshot.models.papers.sampling import to_input
from cricshot.models.recipe import Recipe, changed
from cricshot.models.registry import architectures
from cricshot.training.fit_shots import fit_shots
from cricshot.training.papers import Feed, fit_paper, outputs
from cricshot.training.run import ALONE, Run
from cricshot.training.strokes import corpus_strokes

LABELS = ("cover_drive", "pull", "square_cut", "sweep")
EPOCHS = (30, 120, 480)
"""Each is tried only if the one before was too few."""
HEAVY = {"sen-cnn-gru": (5, 120), "sen-dcnn-gru": (2, 120)}
"""The frames and steps of those that take seconds a clip on a CPU."""
MIXED = Run(precision="bf16-mixed")
Outcome = tuple[torch.Tensor, list[Example], int, str]
"""The logits, the examples that they are of, the steps taken, and a note."""


class RandomFeed(Feed):
    """A random backbone's features fade to nothing, unless its batch norms have seen a clip."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        self._cache, self._settled = FeatureCache("inputs", "random", uuid4()), False

    def _through_stem(self, sample: Any) -> Any:
        if not self._settled:
            pixels = to_input(sample.pictures["frames"], self._config.preprocessing)
            torch.optim.swa_utils.update_bn([pixels], self._stem)
            self._settled = True
        return super()._through_stem(sample)


def ours(handful: list[Example]) -> Outcome:
    folder = find_bundle(DEFAULT_MODEL)
    clips = [clip for clip in corpus_strokes(handful, folder) if clip.marked]
    head = fit_shots(clips, LABELS, read_config(folder).streams, Recipe())
    batch = head.batch([clip.marked.frames for clip in clips if clip.marked])
    logits = torch.from_numpy(sum(head.logits(batch).values()))
    return logits, [clip.example for clip in clips], Recipe().steps, ""


def paper(model: Paper, handful: list[Example]) -> Outcome:
    config, note = PaperConfig.of(model, LABELS, model.recipe), ""
    try:
        frozen_blocks(config)
    except ModelError:
        config, note = config.model_copy(update={"backbone": None}), "random backbone"
    frames, steps = HEAVY.get(model.name, (None, None))
    if frames:
        fewer = model.sampling.model_copy(update={"frames": frames})
        config, note = config.model_copy(update={"preprocessing": fewer}), f"{frames} frames"
    truths = torch.tensor([LABELS.index(example.label) for example in handful])
    feed = RandomFeed(config) if model.backbone and not config.backbone else Feed(config)
    for epochs in [steps] if steps else EPOCHS:
        quick = {"optimiser": "adam", "batch": len(handful), "epochs": epochs, "patience": epochs}
        config = config.model_copy(update={"recipe": changed(model.recipe, quick)})
        network = fit_paper(config, Split("", handful, handful, []), feed, MIXED).network
        logits = outputs(network, feed, handful, ALONE)
        if logits.softmax(dim=1)[range(len(truths)), truths].min() > 0.5:
            break
    return logits, handful, epochs, note


def main(data: Path, names: Sequence[str]) -> None:
    broadcast = [
        e for e in load_example_set(data).scored if e.source == "battingedge" and e.has_stroke
    ]
    handful = [next(e for e in broadcast if e.label == label) for label in LABELS]
    print("| model | right | lowest probability | steps | s | |\n" + "| --- " * 6 + "|")
    for name in names or architectures():
        started = time.monotonic()
        model = architectures()[name]
        outcome = paper(model, handful) if isinstance(model, Paper) else ours(handful)
        logits, clips, steps, note = outcome
        truths = torch.tensor([LABELS.index(clip.label) for clip in clips])
        right = int((logits.argmax(dim=1) == truths).sum())
        lowest = logits.softmax(dim=1)[range(len(clips)), truths].min()
        seconds = time.monotonic() - started
        row = (name, f"{right} of {len(clips)}", f"{lowest:.2f}", steps, f"{seconds:.0f}", note)
        print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
