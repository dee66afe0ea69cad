"""The CPU's graphs against the torch networks that training and a GPU use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from cricshot.errors import ModelError
from cricshot.models.config import Backbone
from cricshot.models.encoder import Encoder, load_encoder, torch_engine
from cricshot.models.encoder_network import load_torch_network
from cricshot.models.shot_model import pool_tokens
from cricshot.video.reader import read_clip
from cricshot.vision.finder import graph_engines, torch_engines
from cricshot.vision.pixels import resize

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def clip(pull_clip):
    return read_clip(pull_clip)


@pytest.fixture(scope="module")
def crops(pipeline, clip):
    spot = pipeline.spot(clip, pipeline.survey(clip))
    crop = spot.at_contact(clip, 168)
    return np.stack([crop, crop[:, ::-1]])


@pytest.mark.parametrize("size", [(320, 192), (192, 320), (96, 96)])
def test_the_finders_graphs_give_what_its_network_gives(pipeline, clip, size):
    weights, frames = pipeline.bundle.finder.weights, [resize(clip.rgb(i), *size) for i in (0, 9)]
    for graph, network in zip(graph_engines(weights), torch_engines(weights, CPU), strict=True):
        np.testing.assert_allclose(graph(frames), network(frames), atol=1e-3)


@pytest.mark.parametrize("size", [168, 252])
def test_the_exact_backbone_gives_what_transformers_gives_also_when_tuned(crops, size):
    backbone, generator = Backbone(layers=3), torch.Generator().manual_seed(0)
    tuned = {
        name: value + 0.01 * torch.randn(value.shape, generator=generator)
        for name, value in load_torch_network(backbone, CPU).state_dict().items()
        if ".layer.2." in name
    }
    pictures = np.stack([resize(crop, size, size) for crop in crops])
    ours = load_encoder(backbone, size, CPU, tuned, exact=True).engine(pictures)
    np.testing.assert_allclose(ours, torch_engine(backbone, CPU, tuned)(pictures), atol=2e-3)


def test_rounding_leaves_the_pooled_tokens_close(pipeline, crops):
    rounded, exact = (
        pool_tokens(torch.from_numpy(encoder.read(crops)).float())
        for encoder in (pipeline.senses.encoder, Encoder(torch_engine(Backbone(), CPU)))
    )
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.1


def test_a_crops_tokens_do_not_depend_on_the_others(pipeline, crops):
    read = pipeline.senses.encoder.read
    assert np.array_equal(read(crops)[1], read(crops[1:])[0])


def test_an_answer_does_not_depend_on_the_number_of_cores(pipeline, clip):
    before, answers = torch.get_num_threads(), []
    try:
        for cores in (1, 3):
            torch.set_num_threads(cores)
            answers.append(pipeline.analyse(clip, "a").probabilities)
    finally:
        torch.set_num_threads(before)
    assert answers[0] == pytest.approx(answers[1], abs=1e-6)


@pytest.mark.parametrize(
    ("backbone", "tuned", "message"),
    [
        (Backbone(width=768), {}, "not 768 wide"),
        (Backbone(), {"layernorm.bias": torch.zeros(3)}, "tuned layers"),
        (Backbone(), {"head.bias": torch.zeros(3)}, "tuned layers"),
        (Backbone(hub_id="timm/efficientnet_b0.ra_in1k"), {}, "not a DINOv2"),
    ],
)
def test_a_backbone_that_does_not_fit_is_named(backbone, tuned, message):
    with pytest.raises(ModelError, match=message):
        load_encoder(backbone, 168, CPU, tuned)


def test_a_first_answer_imports_nothing_slow_and_starts_no_telemetry(pull_clip, tmp_path):
    """With its telemetry on, ONNX Runtime keeps an id for the machine in the user's cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    script = "import cricshot, sys; cricshot.classify(sys.argv[1]); print(*sys.modules)"
    places = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    settings = {name: value for name, value in os.environ.items() if "ORT_" not in name} | places
    done = subprocess.run(
        [sys.executable, "-c", script, pull_clip],
        env=settings,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=True,
    )
    slow = {"lightning", "scipy.signal", "sklearn", "timm", "torchvision", "transformers"}
    assert "onnxruntime" in (loaded := set(done.stdout.split()))
    assert not slow & loaded
    assert not list(tmp_path.rglob("Microsoft"))
