import json

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load, save

from cricshot.errors import ModelError
from cricshot.models.bundle import (
    SHIPPED,
    find_bundle,
    load_bundle,
    save_bundle,
)
from cricshot.runtime.gpu import to_tensors
from cricshot.training.fit_spotter import SpotterNetwork
from cricshot.vision.spotter import FEATURES
from tests import fakes


@pytest.fixture
def saved(tmp_path):
    bundle = fakes.bundle()
    save_bundle(bundle, tmp_path / "toy")
    return bundle, tmp_path / "toy"


def test_a_saved_bundle_gives_the_same_answer(saved):
    bundle, folder = saved
    seen = fakes.features("pull", np.random.default_rng(0))
    again = load_bundle(find_bundle(str(folder)))
    assert again.config == bundle.config
    before, after = (fakes.answer(b.head, seen)[0] for b in (bundle, again))
    assert before.std() > 0.001
    assert after == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "needs a newer CricShot"),
        ({"format_version": None}, "does not describe a CricShot model"),
        ({"streams": {"appearance": 1, "motion": 2, "pose": 1}}, "version 2 of the motion stream"),
        ({"streams": {"appearance": 1, "motion": 1}}, "no pose stream"),
        ({"labels": ["pull", "hook"]}, "do not match"),
        ({"labels": ["pull", "pull", "hook"]}, "wrong at labels"),
        ({"preprocessing": {"crop_size": 100}}, "wrong at preprocessing.crop_size"),
    ],
)
def test_a_wrong_config_is_named(saved, change, message):
    path = saved[1] / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_bundle(saved[1])


def test_a_bundle_of_format_1_keeps_its_contacts_and_is_saved_as_format_2(saved, tmp_path):
    bundle, folder = saved
    weights = load((folder / "model.safetensors").read_bytes())
    old = {n: w for n, w in weights.items() if not n.startswith(("spotter.layers.3", "spotter.fl"))}
    old |= {n: w[:2].clone() for n, w in old.items() if n.startswith("spotter.out")}
    (folder / "model.safetensors").write_bytes(save(old))
    fields = json.loads((folder / "config.json").read_text()) | {"format_version": 1}
    (folder / "config.json").write_text(json.dumps(fields))
    network = SpotterNetwork().eval()
    network.load_state_dict(to_tensors(bundle.spotter.weights))
    del network.layers[3]
    steps = torch.randn(1, 9, FEATURES)
    save_bundle(load_bundle(folder), tmp_path / "again")
    for migrated in map(load_bundle, (folder, tmp_path / "again")):
        outputs = migrated.spotter.outputs(steps.numpy())
        wanted = network(steps, torch.ones(1, 9)).detach()[:, :2]
        np.testing.assert_allclose(outputs[:, :2], wanted, atol=5e-3)
        assert not outputs[:, 2:].any()


@pytest.mark.parametrize(
    ("name", "message"), [("config.json", "not valid JSON"), ("model.safetensors", "damaged")]
)
def test_a_cut_off_file_is_named(saved, name, message):
    path = saved[1] / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ModelError, match=message):
        load_bundle(saved[1])


@pytest.mark.parametrize("fault", ["missing", "misshapen"])
def test_a_finder_that_does_not_fit_is_named(saved, fault):
    path = saved[1] / "model.safetensors"
    weights = load(path.read_bytes())
    kernel = weights.pop("finder.fine.1.conv_pwl.weight")
    if fault == "misshapen":
        weights["finder.fine.1.conv_pwl.weight"] = kernel[:7].clone()
    path.write_bytes(save(weights))
    with pytest.raises(ModelError, match="do not match"):
        load_bundle(saved[1])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("gate.linear.bias", lambda bias: bias.repeat(3), "do not match"),
        ("spotter.layers.1.weight", lambda kernel: kernel[:, :7], "do not match"),
        ("spotter.out.weight", lambda kernel: kernel[:1], "do not match"),
        ("finder.out.weight", lambda kernel: kernel[:, :7], "do not match"),
        ("shots.pose.bias", lambda bias: bias * np.nan, "damaged"),
    ],
)
def test_weights_that_would_fail_only_on_a_clip_are_refused_at_once(saved, name, change, message):
    path = saved[1] / "model.safetensors"
    weights = load(path.read_bytes())
    path.write_bytes(save(weights | {name: change(weights[name]).contiguous()}))
    with pytest.raises(ModelError, match=message):
        load_bundle(saved[1])


def test_a_full_gpu_is_not_taken_for_a_damaged_bundle(saved, monkeypatch):
    def too_much(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("cricshot.vision.finder.best_device", lambda: "cuda:0")
    monkeypatch.setattr(torch.nn.Module, "to", lambda self, *to, **_: too_much() if to else self)
    with pytest.raises(ModelError, match="GPU cannot take the model"):
        load_bundle(saved[1])


@pytest.mark.parametrize("name", ["crikshot", "~no such user/model", "x" * 300])
def test_an_unknown_name_lists_the_shipped_ones(name):
    with pytest.raises(ModelError, match="one of: cricshot"):
        find_bundle(name)


def test_the_shipped_weights_are_small_and_hold_no_pickle():
    files = [path for path in SHIPPED.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".md", ".safetensors"}
    assert sum(path.stat().st_size for path in files) < 50e6


def test_a_hub_id_is_fetched_and_then_works_offline(hub, saved, monkeypatch):
    hub.add("models/club/toy", saved[1])
    assert load_bundle(find_bundle("club/toy")).config == fakes.CONFIG
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_bundle(find_bundle("club/toy")).config == fakes.CONFIG


def test_a_wrong_hub_id_is_named(hub, tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="club/typo was not found on the Hub"):
        find_bundle("club/typo")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "club").mkdir()
    with pytest.raises(ModelError, match="must not start with the name of a folder here"):
        find_bundle("club/typo@v1")
