"""Teach a model a shot that it has never seen, through the real loop, from 15 clips.

python benchmarks/new_shot.py DATA

For each shot with 50 clips or more: train a base without that shot, real or simulated, and without
one fold.
Then, in an empty home that holds only that bundle, import 15 unlabelled clips, push them to Label
Studio, submit each pre-annotation with the shot put right, pull, fine-tune and promote. The shot is
alone in its footage, so the job waits for approval, which is given.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from label_studio_sdk import LabelStudio

from annotation import local_server
from annotation.sync import SyncResult
from cricshot.arrays import Flags
from cricshot.dataset.examples import Example, load_corpus
from cricshot.dataset.folds import FOLDS
from cricshot.dataset.label_studio import SHOT
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.finetuning.replay import first_memory
from cricshot.models.bundle import Bundle, find_bundle, load_bundle, save_bundle
from cricshot.models.head import probabilities
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import save_memory
from cricshot.models.recipe import Recipe
from cricshot.pipeline import BATTER_FROM
from cricshot.reports.scores import markdown_table
from cricshot.training.fit_keypoint_head import pretrain
from cricshot.training.fit_shots import fit_shots
from cricshot.training.strokes import ExampleStrokes, corpus_strokes

LEAST_CLIPS, TAUGHT, MOST_OF_A_GROUP = 50, 15, 3


def write_base(
    fold_model: Bundle, clips: Sequence[ExampleStrokes], shot: str, folder: Path
) -> None:
    labels = tuple(label for label in fold_model.config.labels if label != shot)
    clips = [clip for clip in clips if clip.example.label != shot]
    support = {label: fold_model.config.support[label] for label in labels}
    config = fold_model.config.model_copy(
        update={"name": "base", "labels": labels, "support": support}
    )
    pretraining = pretrain(labels, Recipe())
    head = fit_shots(clips, labels, config.streams, Recipe(), pretraining)
    save_bundle(replace(fold_model, config=config, head=head, pretraining=pretraining), folder)
    save_memory(first_memory(clips, load_bundle(folder)), folder)


def choose(examples: Sequence[Example], seed: int) -> list[Example]:
    """At random, but a few from each match, as an annotator's folder would be."""
    groups = sorted({example.group for example in examples})
    random.Random(seed).shuffle(groups)
    chosen = [[e for e in examples if e.group == group][:MOST_OF_A_GROUP] for group in groups]
    return [example for few in chosen for example in few][:TAUGHT]


def run_the_loop(
    scratch: Path, examples: Sequence[Example], shot: str, url: str, token: str
) -> tuple[Path, float]:
    """Returns the live model's folder, and the seconds from the import to the job's end."""
    home, settings = scratch / "home", {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_API_KEY": token}
    environment = os.environ | settings | {"CRICSHOT_HOME": str(home)}

    def run(*words: object) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", *map(str, words)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    for example in examples:
        (scratch / "clips" / example.group).mkdir(parents=True, exist_ok=True)
        shutil.copy(example.path, scratch / "clips" / example.group)
    run("annotation.cli", "use", scratch / "base").check_returncode()

    began = time.perf_counter()
    run("cricshot", "dataset", "import", scratch / "clips", "--unlabelled").check_returncode()
    run("annotation.cli", "sync").check_returncode()
    client: Any = LabelStudio(base_url=url, api_key=token)
    for waiting in SyncResult.model_validate_json(
        (home / "annotation/last-sync.json").read_bytes()
    ).queue:
        task = client.tasks.get(waiting.task)
        result = task.predictions[0].result
        next(r for r in result if r["from_name"] == SHOT)["value"]["choices"] = [shot]
        client.annotations.create(task.id, result=result)
    run("annotation.cli", "sync").check_returncode()
    job = run("annotation.cli", "train")
    seconds = time.perf_counter() - began
    client.projects.delete(task.project)
    print(job.stdout, file=sys.stderr)
    refused = job.returncode and run("annotation.cli", "approve").returncode
    return home / "models" / ("base" if refused else "tuned-1"), seconds


def answers(folder: Path, clips: Sequence[ExampleStrokes]) -> tuple[Flags, Flags]:
    """Whether each clip is named rightly, and whether surely, with the stroke as it is spotted."""
    bundle = load_bundle(folder)
    calibration = bundle.config.calibration
    seen = [c for c in clips if c.spotted and bundle.gate(c.spotted.summaries) >= BATTER_FROM]
    batch = bundle.head.viewed([clip.spotted for clip in seen if clip.spotted])
    fused = probabilities(bundle.head.logits(batch), batch, calibration)
    best, guesses = fused.max(axis=1), fused.argmax(axis=1)
    right = [bundle.config.labels[i] == c.example.label for i, c in zip(guesses, seen, strict=True)]
    missed = [False] * (len(clips) - len(seen))
    return np.array(right + missed), np.array(
        (best >= calibration.fusions[0].sure_from).tolist() + missed
    )


def one_run(
    fold_model: Bundle,
    clips: Sequence[ExampleStrokes],
    shot: str,
    fold: int,
    server: tuple[str, str],
) -> tuple[Flags, Flags, Flags, Flags, float]:
    outside = [clip for clip in clips if clip.example.fold != fold]
    taught = choose([c.example for c in outside if c.example.label == shot], seed=fold)
    used = {example.group for example in taught}
    new = [c for c in clips if c.example.label == shot and c.example.group not in used]
    others = {*fold_model.config.labels} - {shot}
    old = [c for c in clips if c.example.fold == fold and c.example.label in others]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_base(fold_model, outside, shot, scratch / "base")
        live, seconds = run_the_loop(scratch, taught, shot, *server)
        before, (after, sure) = answers(scratch / "base", old)[0], answers(live, old)
        return answers(live, new)[0], before, after, after[sure], seconds


def row(
    name: str,
    fold: object,
    recalled: Flags,
    before: Flags,
    after: Flags,
    sure: Flags,
    seconds: float,
) -> tuple[str, ...]:
    return (
        name,
        str(fold),
        f"{recalled.mean():.0%} of {len(recalled)}",
        f"{before.mean():.1%} of {len(before)}",
        f"{100 * (after.mean() - before.mean()):+.1f}",
        f"{sure.mean():.0%}",
        f"{seconds:.0f}",
    )


def main(data: Path) -> None:
    folder = find_bundle(DEFAULT_MODEL)
    fold_models = [pipeline.bundle for pipeline in fold_pipelines(folder)]
    clips = corpus_strokes([e for e in load_corpus(data) if e.label], folder)
    counts = Counter(clip.example.label for clip in clips if clip.example.label)
    shots = sorted(shot for shot, count in counts.items() if count >= LEAST_CLIPS)
    was_running = local_server.address()
    server = local_server.start(18080), local_server.credentials().token
    results, rows = [], []
    try:
        for number, shot in enumerate(shots):
            fold = number % len(FOLDS)
            results.append(one_run(fold_models[fold], clips, shot, fold, server))
            rows.append(row(shot, fold, *results[-1]))
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    finally:
        if not was_running:
            local_server.stop()
    *flags, seconds = zip(*results, strict=True)
    recalled, before, after, sure = (np.concatenate(column) for column in flags)
    rows.append(row("**all**", "", recalled, before, after, sure, float(np.median(seconds))))
    header = ("new shot", "fold", "its recall", "old shots before", "change", "sure and right", "s")
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
