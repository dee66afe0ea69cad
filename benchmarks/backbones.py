"""Ways to run the backbone: the time for a stroke's crops, and what each does to the answers.

python benchmarks/backbones.py DATA

The shot models are the shipped twins, which learnt from 32-bit tokens. Nothing else is varied.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from cricshot.models.encoder import Encoder, load_encoder, torch_engine
from cricshot.models.encoder_network import load_torch_network
from cricshot.runtime.engine import on_device
from cricshot.training.traces import trace_all
from torch.nn import functional as F
from tqdm import tqdm

from cricshot.dataset.examples import DELIVERIES, load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.models.bundle import find_bundle
from cricshot.models.config import Backbone, Preprocessing
from cricshot.pipeline import BATTER_FROM
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip
from cricshot.vision.pixels import to_batch

CPU = torch.device("cpu")
STUDENT, EPOCHS, BATCH = Backbone(layers=6), 2, 16
SIZE, TIMED = Preprocessing().crop_size, 12


class Keeper:
    """Stands in for the encoder, and hands back the crops."""

    def read(self, crops):
        return crops


def strokes(examples, pipelines):
    """For each clip in which a stroke is found: its glimpse, with crops in place of tokens."""
    for traced in tqdm(trace_all(examples, pipelines[0].bundle.finder), "crops", mininterval=30):
        pipeline = pipelines[traced.example.fold]
        if spot := pipeline.bundle.spotter.spot(traced.traces):
            clip, offsets_s = read_clip(traced.path), pipeline.bundle.config.preprocessing.offsets_s
            senses = replace(pipeline.senses, encoder=Keeper())
            yield traced.example, senses.glimpses(clip, [spot.window(clip, offsets_s)])[0]


def in_bf16():
    network = load_torch_network(Backbone(), CPU).bfloat16()
    return Encoder(on_device(lambda c: network(to_batch(c, CPU).bfloat16())[0].float()))


def distilled(crops, teacher):
    """The first six blocks and a linear layer, trained to give the teacher's tokens."""
    torch.manual_seed(0)
    student, wanted = load_torch_network(STUDENT, CPU), torch.from_numpy(teacher.read(crops))
    wanted, head = wanted.flatten(1, 2), torch.nn.Linear(STUDENT.width, STUDENT.width)
    some = torch.randperm(len(crops))[:300]
    before = torch.from_numpy(load_encoder(STUDENT, SIZE, CPU).read(crops[some])).float()
    before = F.pad(before.flatten(0, 2), (0, 1), value=1).double()
    fit = torch.linalg.lstsq(before, wanted[some].flatten(0, 1).double()).solution
    head.load_state_dict({"weight": fit[:-1].T, "bias": fit[-1]})

    taught = [*student.encoder.requires_grad_(True).parameters(), *head.parameters()]
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(crops)).split(BATCH)]
    optimiser = torch.optim.AdamW(taught, weight_decay=0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-4, len(batches), pct_start=0.1)
    for rows in tqdm(batches, "distilling", mininterval=30):
        with torch.autocast("cpu", torch.bfloat16):
            tokens = head(student(to_batch(crops[rows.numpy()], CPU))[0][:, 1:])
        optimiser.zero_grad()
        F.mse_loss(tokens.float(), wanted[rows].float()).backward()
        optimiser.step()
        schedule.step()
    engine = load_encoder(STUDENT, SIZE, CPU, student.state_dict()).engine
    return Encoder(lambda crops: head(torch.from_numpy(engine(crops))).detach().numpy())


def answer(pipeline, glimpse, encoder):
    glimpse = replace(glimpse, tokens=encoder.read(glimpse.tokens))
    if pipeline.bundle.gate.batting(glimpse.tokens) < BATTER_FROM:
        return None
    shares, _ = pipeline.bundle.head.weigh(glimpse, pipeline.fusion_for(glimpse))
    return pipeline.labels[shares.argmax()]


def milliseconds(encoder, crops):
    start = time.process_time()
    encoder.read(crops)
    return (time.process_time() - start) * 1000


def main(data):
    torch.set_num_threads(1)
    corpus, pipelines = load_corpus(data), fold_pipelines(find_bundle("cricshot"))
    scored = [example for example in corpus if example.in_benchmark]
    found = list(strokes(scored, pipelines))
    lessons = strokes([e for e in corpus if e.source == DELIVERIES and e.label], pipelines)
    exact, bf16 = load_encoder(Backbone(), SIZE, CPU, exact=True), in_bf16()
    encoders = {
        "torch, 32 bits": Encoder(torch_engine(Backbone(), CPU)),
        "torch, bf16": bf16,
        "ONNX Runtime, 32 bits": exact,
        "**ONNX Runtime, int8**": load_encoder(Backbone(), SIZE, CPU),
        "distilled to 6 blocks, int8": distilled(np.vstack([g.tokens for _, g in lessons]), bf16),
    }
    whole = [glimpse.tokens for _, glimpse in found if len(glimpse.tokens) == 8][:TIMED]
    times = np.median([[milliseconds(e, crops) for e in encoders.values()] for crops in whole], 0)
    answers = {
        name: [answer(pipelines[e.fold], g, encoder) for e, g in tqdm(found, name, mininterval=30)]
        for name, encoder in encoders.items()
    }
    rows, first = [], next(iter(answers.values()))
    for (name, shots), spent in zip(answers.items(), times, strict=True):
        right = sum(shot == e.label for shot, (e, _) in zip(shots, found, strict=True))
        changed = sum(a != b for a, b in zip(shots, first, strict=True))
        rows.append((name, f"{spent:.0f}", f"{right / len(scored):.1%}", str(changed)))
    print(markdown_table(("backbone", "8 crops, ms of one core", "top-1", "answers changed"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
