"""A backbone of the user's choice: from the Hub, into a bundle, and out of it without torch."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from onnx import GraphProto, TensorProto, helper

from cricshot.cli.main import main
from cricshot.errors import ModelError
from cricshot.features.appearance import COMPONENTS, Appearance
from cricshot.features.stream import StreamSetup
from cricshot.hub import CONFIG, WEIGHTS
from cricshot.models.bundle import SHIPPED, load_bundle, save_bundle
from cricshot.models.config import Config
from cricshot.models.head import ShotHead, StreamHead
from cricshot.models.memory import MEMORY, load_memory
from cricshot.models.recipe import Recipe
from cricshot.networks.pretrained import export, load_pretrained
from cricshot.runtime.exported import exported_engine
from cricshot.training.custom_stream import ChosenBackbone
from cricshot.training.run import Run
from cricshot.vision.backbone import Backbone
from tests.backbones import SIZE, WIDTH, add_backbone
from tests.test_extras import _WITHOUT_EXTRAS

PIXELS = np.random.default_rng(0).integers(256, size=(2, SIZE, SIZE, 3), dtype=np.uint8)


@pytest.mark.parametrize("kind", ["timm-cnn", "timm-vit", "cnn", "vit"])
def test_the_stored_graph_gives_the_librarys_own_features(hub, kind):
    features = add_backbone(hub, kind)
    network, commit = load_pretrained(f"club/{kind}")
    tokens = exported_engine(export(network, SIZE), SIZE, network.width)(PIXELS)
    wanted = features(torch.tensor(PIXELS).permute(0, 3, 1, 2) / 127.5 - 1).detach()
    wanted = wanted[:, 1:].unflatten(1, (4, 4)) if "vit" in kind else wanted.permute(0, 2, 3, 1)
    assert np.linalg.norm(tokens - wanted.numpy()) < 2e-3 * wanted.norm()
    assert commit == hub.commit_of(f"models/club/{kind}")


def test_a_revision_is_fetched_and_pinned(hub):
    add_backbone(hub, "vit")
    first, files = hub.commit_of("models/club/vit"), hub.files["models/club/vit"]
    hub.earlier["models/club/vit", first] = dict(files)
    files[WEIGHTS] = b"damaged since"
    config = ChosenBackbone.of(Recipe(backbone=f"club/vit@{first}"), 3).config
    assert dict(config) == {"hub_id": "club/vit", "revision": first, "crop_size": SIZE, "width": 16}
    with pytest.raises(ModelError, match="The backbone club/vit cannot be used"):
        load_pretrained("club/vit")


@pytest.mark.parametrize(
    ("source", "config", "words"),
    [
        ("club/it", {"model_type": "bert"}, "bert is not a kind of model that reads a picture"),
        ("club/it", {"model_type": "detr"}, "built on another backbone"),
        ("club/it", {"model_type": "new", "auto_map": {}}, "needs code from its repository"),
        ("club/it", {"architecture": "hf-hub:club/other"}, "has no architecture"),
        ("club/it", {"model_type": "vit"}, "lacks config.json or model.safetensors"),
        ("club/it@v9", {}, "has no revision v9"),
        ("club/absent", {}, "was not found on the Hub"),
        ("resnet18", {}, "is not a Hub id"),
    ],
)
def test_what_is_no_backbone_is_named_and_nothing_else_is_fetched(hub, source, config, words):
    hub.files["models/club/it"] = {CONFIG: json.dumps(config).encode(), "pytorch_model.bin": b""}
    with pytest.raises(ModelError, match=f"The backbone {source} .*{words}"):
        load_pretrained(source)
    assert {line.rpartition("/")[2] for line, _ in hub.requests} <= {CONFIG, WEIGHTS}


@pytest.mark.parametrize("kind", ["vit", "timm-vit"])
def test_settings_that_name_code_or_files_are_passed_over(hub, kind):
    add_backbone(hub, kind)
    files = hub.files[f"models/club/{kind}"]
    config = json.loads(files[CONFIG]) | {
        "auto_map": {"AutoModel": "theirs.Model"},
        "attn_implementation": "club/kernel",
        "transformers_weights": "theirs.safetensors",
    }
    config.get("model_args", {}).update(checkpoint_path="theirs.pt", pretrained_cfg="theirs")
    files[CONFIG] = json.dumps(config).encode()
    assert load_pretrained(f"club/{kind}")[0].width == WIDTH
    assert not any("theirs" in line or "kernel" in line for line, _ in hub.requests)


@pytest.fixture(scope="module")
def dino():
    return Backbone().folder()


@pytest.fixture
def bundle(dino, hub):
    """The shipped model with a custom stream, which alone has a say."""
    (cache := Path(constants.HF_HUB_CACHE)).mkdir()
    (cache / dino.parents[1].name).symlink_to(dino.parents[1])
    add_backbone(hub, "cnn")
    shipped, chosen = (
        load_bundle(SHIPPED / "cricshot"),
        ChosenBackbone.of(Recipe(backbone="club/cnn"), 0),
    )
    fields = shipped.config.model_dump() | {
        "streams": {"appearance": 1, "custom": 1},
        "custom_backbone": chosen.config,
        "calibration": {"fusions": [{"weights": {"custom": 1}, "sure_from": 0.5}]},
    }
    zeros, rng = (
        StreamHead.zeros(8, Appearance.size, len(shipped.config.labels)),
        np.random.default_rng(0),
    )
    own = replace(zeros, scale=zeros.scale + 1, votes=rng.normal(size=zeros.votes.shape))
    heads = {"appearance": shipped.head.streams["appearance"], "custom": own}
    head = ShotHead(heads, shipped.head.components, np.eye(WIDTH, COMPONENTS, dtype="f4") * 50)
    return replace(shipped, config=Config(**fields), head=head, custom=chosen.exported)


_ANSWER = """
import cricshot
analysis = cricshot.load(sys.argv[1]).classify(sys.argv[2], explain=True)
heat = analysis.evidence.heatmaps[analysis.shot]
print(json.dumps([analysis.probabilities[analysis.shot], heat.shape, float(heat.max())]))
"""


def test_a_published_revision_answers_with_heat_maps_without_torch(
    hub, bundle, pull_clip, tmp_path, capsys
):
    save_bundle(bundle, tmp_path / "ours")
    (tmp_path / "ours/README.md").write_text("Terms.")
    assert main(["publish", "club/ours", "--model", str(tmp_path / "ours")]) == 0
    first = hub.commit_of("models/club/ours")
    hub.earlier["models/club/ours", first] = hub.files["models/club/ours"]
    hub.files = {"models/club/ours": {CONFIG: b"{}", WEIGHTS: b"damaged since"}}
    command = [sys.executable, "-c", _WITHOUT_EXTRAS + _ANSWER, f"club/ours@{first}", pull_clip]
    probability, shape, hottest = json.loads(subprocess.check_output(command))
    assert probability > 2 / len(bundle.config.labels)
    assert (shape, hottest) == ([8, 12, 12], 1)
    assert main(["classify", str(pull_clip), "--json", "--model", f"club/ours@{first}"]) == 0
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert max(printed["probabilities"].values()) == pytest.approx(probability, abs=1e-3)


def _in_a_file():
    tensor = TensorProto(name="theirs", dims=[1], data_type=TensorProto.UINT8)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=CONFIG)
    return tensor


def test_a_graph_that_reaches_outside_is_refused(bundle, tmp_path):
    constant = helper.make_node("Constant", [], ["theirs"], value=_in_a_file())
    for change in (
        GraphProto(initializer=[_in_a_file()]),
        GraphProto(node=[constant]),
        GraphProto(node=[helper.make_node("If", [], [], then_branch=GraphProto(node=[constant]))]),
        GraphProto(node=[helper.make_node("EPContext", [], ["x"], domain="com.microsoft")]),
        GraphProto(node=[helper.make_node("Loop", [], ["x"])]),
    ):
        # Two messages end to end are read as one.
        graph = np.append(bundle.custom["graph"], np.frombuffer(change.SerializeToString(), "u1"))
        save_bundle(replace(bundle, custom={**bundle.custom, "graph": graph}), tmp_path)
        with pytest.raises(ModelError) as raised:
            load_bundle(tmp_path)
        assert str(raised.value.__cause__).startswith(("The graph refers", "The graph has the"))


def test_a_bundle_is_named_by_its_network_and_needs_it(bundle, tmp_path):
    save_bundle(bundle, tmp_path)
    loaded = load_bundle(tmp_path)
    same, without = (replace(loaded, custom=custom).digest() for custom in (bundle.custom, {}))
    assert loaded.digest() == same != without
    save_bundle(replace(bundle, custom={}), tmp_path)
    with pytest.raises(ModelError, match="do not match"):
        load_bundle(tmp_path)


def test_a_model_without_one_is_stored_as_before():
    config = load_bundle(SHIPPED / "cricshot").config
    assert not {"precision", "custom_backbone"} & config.model_dump().keys()
    assert not any("backbone" in name for name in Recipe().model_dump())


def test_a_model_keeps_its_precision_on_any_machine(monkeypatch):
    """To torch ``cpu:0`` is the CPU, and to CricShot it is a GPU."""

    def stream(device, exact):
        monkeypatch.setattr("cricshot.runtime.device._chosen", lambda _: device)
        appearance = Appearance(StreamSetup(28, Backbone(layers=2), exact=exact))
        return appearance.encoder(PIXELS[:, :28, :28]).astype(float), appearance.depends_on

    tokens, keys = zip(
        *(stream(d, e) for e in (False, True) for d in ("cpu", "cpu:0")), strict=True
    )
    np.testing.assert_equal(tokens[0], tokens[1])
    assert np.linalg.norm(tokens[2] - tokens[3]) < 0.1 * np.linalg.norm(tokens[2] - tokens[0])
    assert keys[0] == keys[1] and len({*keys}) == 3


def test_a_memory_of_another_precision_is_refused(tmp_path):
    shutil.copy(SHIPPED / "cricshot" / MEMORY, tmp_path)
    config = json.loads((SHIPPED / "cricshot" / CONFIG).read_bytes())
    (tmp_path / CONFIG).write_text(json.dumps(config | {"precision": "float32"}))
    with pytest.raises(ModelError, match="features of other streams"):
        load_memory(tmp_path)


def test_a_run_is_not_resumed_on_another_kind_of_device():
    with Run("cpu").resumable("it", "same") as one, Run("cuda").resumable("it", "same") as other:
        assert one.folder != other.folder
