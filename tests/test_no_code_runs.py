"""A model may be a stranger's, and loading it must run nothing of theirs."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save
from transformers import Dinov2Config, Dinov2Model

from cricshot.errors import ModelError
from cricshot.hub import CONFIG, WEIGHTS
from cricshot.models.bundle import SHIPPED, load_bundle
from cricshot.models.memory import MEMORY, load_memory
from cricshot.models.papers.networks import frozen_blocks
from cricshot.models.registry import load_model, read_model_config
from cricshot.networks.backbone import load_network
from cricshot.training.loop import fit, full_batch_loader
from cricshot.training.run import Run
from cricshot.vision.backbone import Backbone, Encoder


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def trace(tmp_path):
    """The file that the stranger's code would make."""
    yield tmp_path / "it ran"
    assert not (tmp_path / "it ran").exists()


@pytest.fixture
def pickled(trace, tmp_path):
    torch.save({"weight": Touches(trace)}, tmp_path / "pickle")
    torch.load(tmp_path / "pickle", weights_only=False)
    trace.unlink()  # So the pickle does work.
    return (tmp_path / "pickle").read_bytes()


def remote_code(trace):
    classes = {"AutoConfig": "theirs.Config", "AutoModel": "theirs.Model"}
    settings = {"auto_map": classes, "attn_implementation": "club/kernel"}
    return settings, {"theirs.py": f"open({str(trace)!r}, 'w')".encode()}


@pytest.mark.parametrize(
    ("model", "file", "load"),
    [
        ("cricshot", WEIGHTS, load_bundle),
        ("cricshot", MEMORY, load_memory),
        ("kumar-lrcn", WEIGHTS, load_model),
    ],
)
def test_a_pickle_in_place_of_weights_is_refused(model, file, load, pickled, tmp_path):
    folder = shutil.copytree(SHIPPED / model, tmp_path / "theirs")
    for name in (file, "pytorch_model.bin"):
        (folder / name).write_bytes(pickled)
    with pytest.raises(ModelError):
        load(folder)


def test_a_config_that_names_code_is_refused(trace, tmp_path):
    settings, files = remote_code(trace)
    config = json.loads((SHIPPED / "cricshot" / CONFIG).read_bytes()) | settings
    for name, content in (files | {CONFIG: json.dumps(config).encode()}).items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=r"auto_map|attn_implementation"):
        load_bundle(tmp_path)


def test_of_a_backbones_repository_only_numbers_are_read(hub, trace, pickled, tmp_path):
    config = Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=28)
    Dinov2Model(config).save_pretrained(tmp_path / "theirs")
    hub.add("models/club/theirs", tmp_path / "theirs")
    (settings, code), files = remote_code(trace), hub.files["models/club/theirs"]
    files |= code | {CONFIG: json.dumps(json.loads(files[CONFIG]) | settings).encode()}
    files["pytorch_model.bin"] = pickled
    backbone = Backbone(hub_id="club/theirs", width=8)
    assert Encoder(backbone, 28) and load_network(backbone.folder(), 1, "cpu")
    assert {line.rpartition("/")[2] for line, _ in hub.requests} == {CONFIG, WEIGHTS}

    hub.files["models/club/worse"] = files | {WEIGHTS: pickled}
    with pytest.raises(ModelError):
        Encoder(Backbone(hub_id="club/worse", width=8), 28)


def test_a_papers_backbone_is_built_by_our_name_for_it_and_not_by_its_config(hub, pickled):
    config = json.dumps({"architecture": "hf-hub:club/other"}).encode()
    ours = read_model_config(SHIPPED / "efficientnet-gru")
    for name, weights in (("pickle", pickled), ("numbers", save({"a": torch.zeros(1)}))):
        hub.files[f"models/club/{name}"] = {CONFIG: config, WEIGHTS: weights}
        with pytest.raises(ModelError, match=f"The backbone club/{name}"):
            frozen_blocks(
                ours.model_copy(update={"backbone": f"club/{name}", "backbone_revision": None})
            )
    assert not any("other" in line for line, _ in hub.requests)


@pytest.mark.parametrize("name", ["last.ckpt", "done.ckpt"])
def test_a_checkpoint_that_holds_code_is_refused(name, pickled, tmp_path):
    (tmp_path / name).write_bytes(pickled)
    model = torch.nn.Linear(1, 1)
    optimiser = torch.optim.SGD(model.parameters())
    loader = full_batch_loader(torch.ones(1, 1), steps=1)
    with pytest.raises(pickle.UnpicklingError):
        fit(model, loader, lambda _: model.bias.sum(), optimiser, run=Run(folder=tmp_path))
