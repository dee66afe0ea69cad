"""The shipped model cut down to three shots, so that fine-tuning it takes seconds."""

import shutil
from dataclasses import replace

from cricshot.finetuning.replay import fit_memory, with_held_out_guesses
from cricshot.models.bundle import find_bundle, load_bundle, save_bundle
from cricshot.models.memory import load_memory, save_memory

LABELS = ("cover_drive", "flick", "pull")


def write_small_bundle(folder):
    shipped = find_bundle("cricshot")
    bundle, memory = load_bundle(shipped), load_memory(shipped)
    rows = [
        [i for i, clip in enumerate(memory.clips) if (clip.label, clip.source) == (shot, "sensei")]
        for shot in LABELS
    ]
    # The tests label the first clips of each shot, which should be new to this model.
    memory = memory.pick([row for of_shot in rows for row in of_shot[-25:]])
    config = bundle.config.model_copy(update={"name": "small", "labels": LABELS, "support": {}})
    # With no simulated strokes, the tests' other shots are quite new to it.
    bundle = replace(bundle, pretraining=None)
    small = replace(bundle, config=config, head=fit_memory(memory, LABELS, bundle))
    save_bundle(small, folder)
    save_memory(with_held_out_guesses(memory, small), folder)
    shutil.copy(shipped / "README.md", folder)
    return folder
