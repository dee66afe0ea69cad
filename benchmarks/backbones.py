"""Ways to run the backbone: the time for a stroke's crops, and what each does to the answers.

python benchmarks/backbones.py DATA

The heads are the shipped fold models, which learnt from int8 tokens. The clips are fold 1's.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from cricshot.arrays import Floats, Image
from cricshot.dataset.examples import Example, load_corpus
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.features.appearance import Appearance
from cricshot.features.extractor import StrokeFeatures
from cricshot.features.stream import DerivedStream
from cricshot.models.bundle import find_bundle
from cricshot.models.config import Preprocessing
from cricshot.models.head import probabilities
from cricshot.networks.backbone import load_network
from cricshot.pipeline import BATTER_FROM, Pipeline
from cricshot.reports.scores import markdown_table
from cricshot.runtime.device import CPU, request_device
from cricshot.runtime.gpu import torch_engine
from cricshot.training.strokes import track_examples
from cricshot.video.reader import read_clip
from cricshot.vision.backbone import PATCH, Backbone, Encoder
from cricshot.vision.pixels import CropModel

SIZE, TIMED = Preprocessing().crop_size, 12


def strokes(
    examples: Sequence[Example], pipelines: Sequence[Pipeline]
) -> Iterator[tuple[Example, Image, StrokeFeatures]]:
    """Yield the crops and the features of each clip in which a stroke is found."""
    for tracked in tqdm(track_examples(examples, pipelines[0].bundle.finder), "crops"):
        example, pipeline = tracked.example, pipelines[tracked.example.fold]
        if proposal := pipeline.bundle.spotter.localise(tracked.tracks):
            clip = read_clip(example.path)
            features = pipeline.predict(clip, proposal).features
            yield example, features.window.crops(clip, SIZE), features


def in_torch(precision: torch.dtype) -> CropModel:
    network = load_network(Backbone().folder(), Backbone().layers, CPU).to(precision)
    engine, side = torch_engine(lambda c: network(c.to(precision))[0].float(), CPU), SIZE // PATCH
    return lambda crops: engine(crops)[:, 1:].reshape(len(crops), side, side, -1).astype(np.float16)


def answer(pipeline: Pipeline, features: StrokeFeatures, tokens: Floats) -> str | None:
    """The shot that a pipeline names when these tokens take the place of its own."""
    kinds = {name: type(stream) for name, stream in pipeline.extractor.streams.items()}
    maps, head = {**features.maps, Appearance.name: tokens}, pipeline.bundle.head
    for name, stream in pipeline.extractor.streams.items():
        if isinstance(stream, DerivedStream):
            maps[name] = stream.derive(maps)
    features = StrokeFeatures.of(features.window, maps, kinds, pipeline.extractor.slots)
    if pipeline.bundle.gate(features.summaries) < BATTER_FROM:
        return None
    batch = head.viewed([features])
    fused = probabilities(head.logits(batch), batch, pipeline.config.calibration)
    return pipeline.labels[int(fused.argmax())]


def milliseconds(encoder: CropModel, crops: Image) -> float:
    start = time.process_time()
    encoder(crops)
    return (time.process_time() - start) * 1000


def main(data: Path) -> None:
    torch.set_num_threads(1)
    request_device(CPU)
    corpus, pipelines = load_corpus(data), fold_pipelines(find_bundle("cricshot"))
    scored = [example for example in corpus if example.in_benchmark and example.fold == 1]
    found = list(strokes(scored, pipelines))
    encoders: dict[str, CropModel] = {
        "torch, 32 bits": in_torch(torch.float32),
        "torch, bf16": in_torch(torch.bfloat16),
        "ONNX Runtime, 32 bits": Encoder(Backbone(), SIZE, exact=True),
        "**ONNX Runtime, int8**": Encoder(Backbone(), SIZE),
    }
    whole = [crops for _, crops, _ in found if len(crops) == 8][:TIMED]
    times = np.median([[milliseconds(e, crops) for e in encoders.values()] for crops in whole], 0)
    answers = {
        name: [answer(pipelines[e.fold], f, encoder(crops)) for e, crops, f in tqdm(found, name)]
        for name, encoder in encoders.items()
    }
    rows, first = [], next(iter(answers.values()))
    for (name, shots), spent in zip(answers.items(), times, strict=True):
        right = sum(shot == e.label for shot, (e, *_) in zip(shots, found, strict=True))
        changed = sum(a != b for a, b in zip(shots, first, strict=True))
        rows.append((name, f"{spent:.0f}", f"{right / len(scored):.1%}", str(changed)))
    print(markdown_table(("backbone", "8 crops, ms of one core", "top-1", "answers changed"), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
