"""Training with a further backbone, frozen and from pixels, on strokes that are drawn."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch

from cricshot.cli.main import main
from cricshot.dataset.examples import Example, ExampleSet
from cricshot.evaluation.bundles import fold_pipelines
from cricshot.features.appearance import Appearance
from cricshot.features.cache import CachedClip, FeatureCache
from cricshot.features.extractor import Frames, StrokeFeatures, extract_stream
from cricshot.finetuning.replay import fit_memory
from cricshot.models.bundle import load_bundle
from cricshot.models.memory import load_memory
from cricshot.models.recipe import Recipe, Recipes
from cricshot.networks.pretrained import ImageNetwork
from cricshot.training import custom_stream, train
from cricshot.training.cross_fit import CrossFitter
from cricshot.training.custom_stream import BackboneTuner
from cricshot.training.fit_backbone import StoredCrops, augment, fit_backbone, frame_logits
from cricshot.training.run import Run
from cricshot.training.strokes import ExampleStrokes
from cricshot.training.targets import Targets
from cricshot.vision.stroke import Window
from tests.backbones import SIZE
from tests.videos import clip_of

LABELS = ("left", "right")
WINDOW = Window(np.arange(2, 5), np.arange(3), np.tile([0.0, 0, SIZE, SIZE], (3, 1)), False)
RECIPE = Recipe(steps=2, backbone_epochs=1, backbone_batch=10, simulated_strokes=0)


def pictures(number):
    """Noise, with a light bar on the label's side."""
    frames = np.random.default_rng(number).integers(90, size=(3, SIZE, SIZE, 3), dtype=np.uint8)
    frames[:, :, np.s_[-12:-4] if number % 2 else np.s_[4:12]] = 250
    return frames


def open_drawn(example):
    number = int(example.path.stem)
    return CachedClip(f"bar {number}", lambda: clip_of(pictures(number), np.arange(3) / 25)), []


def strokes_of(examples, streams=None):
    """Appearance is noise, so only a further backbone can tell the shots apart."""
    for example in examples:
        noise = np.random.default_rng(int(example.path.stem)).normal(size=(3, 2, 2, 384))
        maps = {"appearance": noise}
        kinds = {"appearance": Appearance}
        if custom := (streams or {}).get("custom"):
            maps["custom"] = extract_stream(open_drawn(example)[0], WINDOW, custom)
            kinds["custom"] = type(custom)
        features = StrokeFeatures.of(replace(WINDOW), maps, kinds, 8)
        yield ExampleStrokes(example, features, features)


@pytest.fixture
def examples(tmp_path, monkeypatch):
    monkeypatch.setattr(custom_stream, "open_example", open_drawn)
    for number in range(10):
        (tmp_path / f"{number}.mp4").write_text(str(number))
    return [
        Example(tmp_path / f"{n}.mp4", "nets", n // 2, str(n), LABELS[n % 2]) for n in range(10)
    ]


@pytest.fixture(scope="module")
def backbone():
    torch.manual_seed(0)
    tiny = {"img_size": SIZE, "embed_dim": 16, "depth": 1, "num_heads": 1, "patch_size": 8}
    return ImageNetwork(timm.create_model("vit_tiny_patch16_224", num_classes=0, **tiny), SIZE)


@pytest.fixture
def trained(examples, backbone, tmp_path, monkeypatch):
    """Trains a bundle, with drawn strokes in place of those that would be found."""
    monkeypatch.setattr(custom_stream, "load_pretrained", lambda _: (backbone, "a" * 40))
    monkeypatch.setattr(train, "newest_streams", lambda: {"appearance": 1})
    monkeypatch.setattr(train, "track_examples", lambda *_: [])
    monkeypatch.setattr(
        train, "extract_strokes", lambda *given, **_: [*strokes_of(examples, given[2].streams)]
    )
    monkeypatch.setattr("cricshot.finetuning.replay.RECIPE", RECIPE)
    monkeypatch.setattr("cricshot.features.appearance.Encoder", lambda *_: Mock(device="cpu"))

    def run(**settings):
        recipe = RECIPE.model_copy(update={"backbone": "club/tiny", **settings})
        recipes = Recipes(architecture="cricshot", whole=recipe)
        train.train(ExampleSet(tmp_path, LABELS, examples), tmp_path / "ours", recipes)
        return tmp_path / "ours"

    return run


def test_augmenting_never_mirrors():
    torch.manual_seed(0)
    varied = torch.stack([augment(torch.tensor(pictures(0))) for _ in range(100)]).float()
    left, right = (half.mean(dim=(2, 3, 4)) for half in varied.chunk(2, dim=3))
    assert (left > right).all() and left[:, 0].std() > 5


def test_it_learns_from_pixels_and_workers_change_nothing(backbone, examples):
    crops = StoredCrops(FeatureCache("bars"), [*map(str, range(10))])
    for key in crops.keys:
        crops.cache[key] = {"crops": pictures(int(key))}
    taught, targets = replace(crops, keys=crops.keys[:6]), Targets.of(examples[:6], LABELS, RECIPE)
    recipe = Recipe(backbone_epochs=4, backbone_batch=3, backbone_rate=1e-3)
    alone, helped = (
        fit_backbone(backbone, taught, targets, recipe, Run(precision="bf16-mixed"), workers)
        for workers in (0, 1)
    )
    torch.testing.assert_close(alone.state_dict(), helped.state_dict(), rtol=0, atol=0)
    assert [logits.mean(axis=0).argmax() for logits in frame_logits(alone, crops)] == [0, 1] * 5
    before, after = (n.model.patch_embed.proj.weight for n in (backbone, alone.backbone))
    assert 1e-3 < (after - before).abs().max() < 1e-2


def test_a_fold_has_no_say_in_the_backbone_or_the_calibration_that_score_it(backbone, examples):
    def fitted(clips):
        strokes = [*strokes_of(clips)]
        tuner = BackboneTuner(backbone, strokes, LABELS)
        return CrossFitter(strokes, LABELS, {"appearance": 1, "tuned": 1}, tuner=tuner).fit(
            RECIPE, 0
        )

    before = fitted(examples)
    after = fitted([replace(examples[0], label="right"), *examples[1:]])
    assert before.calibration == after.calibration and "graph" in before.backbone
    np.testing.assert_equal(before.backbone, after.backbone)


def test_a_resumed_run_does_not_tune_a_backbone_again(backbone, examples, tmp_path, monkeypatch):
    def tune():
        strokes, run = [*strokes_of(examples)], Run(folder=tmp_path / "run")
        return BackboneTuner(backbone, strokes, LABELS).tune(strokes[2:], RECIPE, "it", False, run)

    first = tune()
    monkeypatch.delattr(custom_stream, "fit_backbone")
    np.testing.assert_equal(tune(), first)
    assert len(first) == 2 and not [*tmp_path.rglob("*.ckpt")]


def test_a_memory_holds_the_votes_of_the_backbone_that_never_saw_the_clip(trained, examples):
    folder = trained(tune_backbone=True)
    memory, pipelines = load_memory(folder), fold_pipelines(folder)
    extractors = [*(pipeline.extractor for pipeline in pipelines), load_bundle(folder).extractor()]
    for row, example in enumerate(examples):
        streams = (extractor.streams["tuned"] for extractor in extractors)
        votes = np.array([s.pool(s.extract(open_drawn(example)[0], WINDOW)) for s in streams])
        gaps = np.abs(votes - memory.batch["tuned"].values[row, WINDOW.slots]).max(axis=(1, 2))
        assert gaps.argmin() == example.fold
    again = {"tuned": Frames(np.zeros((1, 8, 2)), np.ones((1, 8), bool))}
    assert memory.as_unseen("new", again) is again
    remembered = memory.as_unseen(memory.clips[3].id, again)["tuned"].values
    np.testing.assert_equal(remembered, memory.batch["tuned"].values[3:4])


def test_a_frozen_backbone_is_learnt_from_and_replayed_from_the_memory(trained, examples):
    folder = trained()
    bundle, memory = load_bundle(folder), load_memory(folder)
    assert bundle.config.custom_backbone.revision == "a" * 40
    assert not load_bundle(folder / "folds/0", bundle.finder).custom
    head = fit_memory(memory.pick(range(2, 10)), LABELS, bundle)
    unseen = [clip.marked for clip in strokes_of(examples[:2], bundle.extractor().streams)]
    assert head.logits(head.viewed(unseen))["custom"].argmax(axis=1).tolist() == [0, 1]
    assert not head.logits(head.batch([{}]))["custom"].any()


def test_a_backbone_is_not_added_in_fine_tuning(tmp_path, capsys):
    assert main(["train", "--backbone", "club/tiny", "--out", str(tmp_path / "new")]) == 1
    assert "go with --data" in capsys.readouterr().err
