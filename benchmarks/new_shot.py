"""Teach a model a shot that it has never seen, through the real loop, from 15 clips.

python benchmarks/new_shot.py DATA

For each shot with 50 clips or more, twice: train a base without that shot and without one fold.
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
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cricshot.models.shot_model import probabilities
from cricshot.training.senses import view_shelf
from cricshot.training.traces import trace_all
from cricshot.training.views import view_all
from label_studio_sdk import LabelStudio

from annotation import local_server
from annotation.sync import SyncResult
from cricshot.dataset.examples import load_corpus
from cricshot.dataset.folds import FOLDS
from cricshot.dataset.label_studio import SHOT
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.finetuning.replay import first_memory
from cricshot.models.bundle import find_bundle, load_bundle, save_bundle
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.memory import save_memory
from cricshot.pipeline import BATTER_FROM
from cricshot.reports.scores import markdown_table
from cricshot.training.fit_shots import Recipe, fit_shots

LEAST_CLIPS, TAUGHT, MOST_OF_A_GROUP = 50, 15, 3


def write_base(twin, clips, shot, folder):
    labels = tuple(label for label in twin.config.labels if label != shot)
    clips = [clip for clip in clips if clip.example.label != shot]
    config = twin.config.model_copy(update={"name": "base", "labels": labels})
    save_bundle(replace(twin, config=config, shots=fit_shots(clips, labels, Recipe())), folder)
    save_memory(first_memory(clips, load_bundle(folder)), folder)


def choose(examples, seed):
    """At random, but a few from each match, as an annotator's folder would be."""
    groups = sorted({example.group for example in examples})
    random.Random(seed).shuffle(groups)
    chosen = [[e for e in examples if e.group == group][:MOST_OF_A_GROUP] for group in groups]
    return [example for few in chosen for example in few][:TAUGHT]


def run_the_loop(scratch, examples, shot, url, token):
    """Returns the live model's folder, and the seconds from the import to the job's end."""
    home, settings = scratch / "home", {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_API_KEY": token}
    environment = os.environ | settings | {"CRICSHOT_HOME": str(home)}

    def run(*words):
        command = [sys.executable, "-m", *map(str, words)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    for example in examples:
        (scratch / "clips" / example.group).mkdir(parents=True, exist_ok=True)
        shutil.copy(example.path, scratch / "clips" / example.group)
    run("annotation.cli", "use", scratch / "base").check_returncode()

    began = time.perf_counter()
    run("cricshot", "dataset", "import", scratch / "clips", "--unlabelled").check_returncode()
    run("annotation.cli", "sync").check_returncode()
    client = LabelStudio(base_url=url, api_key=token)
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


def answers(folder, clips):
    """Whether each clip is named rightly, and whether surely, with the stroke as it is spotted."""
    bundle = load_bundle(folder)
    calibration = bundle.config.calibration
    seen = [
        c
        for c in clips
        if c.spotted and bundle.gate.from_summaries(c.spotted.summaries) >= BATTER_FROM
    ]
    batch = bundle.head.batch([clip.spotted.inputs for clip in seen])
    best, guesses = probabilities(bundle.head.logits(batch), batch, calibration).max(dim=1)
    right = [bundle.config.labels[i] == c.example.label for i, c in zip(guesses, seen, strict=True)]
    missed = [False] * (len(clips) - len(seen))
    return np.array(right + missed), np.array(
        (best >= calibration.with_pose.sure_from).tolist() + missed
    )


def one_run(twin, clips, shot, fold, server):
    outside = [clip for clip in clips if clip.example.fold != fold]
    taught = choose([c.example for c in outside if c.example.label == shot], seed=fold)
    used = {example.group for example in taught}
    new = [c for c in clips if c.example.label == shot and c.example.group not in used]
    others = {*twin.config.labels} - {shot}
    old = [c for c in clips if c.example.fold == fold and c.example.label in others]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_base(twin, outside, shot, scratch / "base")
        live, seconds = run_the_loop(scratch, taught, shot, *server)
        before, (after, sure) = answers(scratch / "base", old)[0], answers(live, old)
        return answers(live, new)[0], before, after, after[sure], seconds


def row(name, fold, recalled, before, after, sure, seconds):
    return (
        name,
        str(fold),
        f"{recalled.mean():.0%} of {len(recalled)}",
        f"{before.mean():.1%} of {len(before)}",
        f"{100 * (after.mean() - before.mean()):+.1f}",
        f"{sure.mean():.0%}",
        f"{seconds:.0f}",
    )


def main(data):
    pipelines = fold_pipelines(find_bundle(DEFAULT_MODEL))
    twins = [pipeline.bundle for pipeline in pipelines]
    config = twins[0].config
    clips = view_all(
        trace_all([e for e in load_corpus(data) if e.label], twins[0].finder),
        [twin.spotter for twin in twins],
        pipelines[0].senses,
        config.preprocessing.offsets_s,
        view_shelf(config.backbone, config.preprocessing),
    )
    counts = Counter(clip.example.label for clip in clips)
    shots = sorted(shot for shot, count in counts.items() if count >= LEAST_CLIPS)
    was_running = local_server.address()
    server = local_server.start(18080), local_server.credentials().token
    results, rows = [], []
    try:
        for number, shot in enumerate(shots):
            for fold in (number % len(FOLDS), (number + 2) % len(FOLDS)):
                results.append(one_run(twins[fold], clips, shot, fold, server))
                rows.append(row(shot, fold, *results[-1]))
                print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    finally:
        if not was_running:
            local_server.stop()
    *flags, seconds = zip(*results, strict=True)
    rows.append(row("**all**", "", *map(np.concatenate, flags), np.median(seconds)))
    header = ("new shot", "fold", "its recall", "old shots before", "change", "sure and right", "s")
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
