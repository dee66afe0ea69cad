"""What holds for every model in the registry."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

import cricshot
from cricshot.analysis import Analysis
from cricshot.cli.main import main
from cricshot.errors import ModelError
from cricshot.models import registry
from cricshot.models.bundle import (
    find_bundle,
    read_config,
    write_files,
)
from cricshot.models.config import Section
from cricshot.models.papers.classifier import PaperClassifier
from cricshot.models.papers.config import PaperConfig
from cricshot.models.papers.networks import Truths, build_network, frozen_blocks
from cricshot.models.papers.sampling import Sampler, to_input
from cricshot.models.registry import (
    Architecture,
    ModelConfig,
    architectures,
    find_architecture,
    load_model,
    read_model_config,
    register_architecture,
)
from cricshot.runtime.gpu import to_arrays
from cricshot.video.reader import read_clip
from tests import fakes, videos
from tests.sport import move

SECOND_BIAS = 3 * 128


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("sen-cnn-gru", 13_802_134),
        ("sen-dcnn-gru", 18_419_670),
        ("sen-vgg16-gru", 5_105_354 + SECOND_BIAS),
        ("sen-vgg16-gru-final4", 12_184_778 + SECOND_BIAS),
        ("sen-vgg16-gru-final8", 18_084_554 + SECOND_BIAS),
        ("sen-inceptionv3-gru", 12_773_066 + SECOND_BIAS),
        ("sen-xception-gru", 28_501_706 + SECOND_BIAS),
        ("sen-densenet169-gru", 16_164_554 + SECOND_BIAS),
    ],
)
def test_the_parameters_are_as_many_as_the_paper_counts(name, count):
    assert find_architecture(name).count_parameters() == count


class Paper:
    """With a random backbone, as two cannot be fetched, and two frames where any number will do."""

    def __init__(self, model):
        config = PaperConfig.of(model, fakes.LABELS, model.recipe)
        self.network = build_network(config)
        self.stem = frozen_blocks(config.model_copy(update={"backbone": None}))
        few = {} if model.sampling.crop_size else {"frames": 2}
        sampling = model.sampling.model_copy(update=few)
        self.sampler = Sampler(sampling, fakes.middle, fakes.dancer)
        self.bundle = PaperClassifier(config, self.network, self.sampler, self.stem)
        self.clip = videos.clip_of(videos.scene(4), np.arange(4) / 25)
        inputs = self.sampler.sample(self.clip).inputs()
        self.inputs = {n: self.stem(to_input(v, sampling))[None] for n, v in inputs.items()}

    def loss(self):
        return self.network.loss(self.inputs, Truths(torch.tensor([1]), torch.tensor([2])))

    def answer(self, bundle):
        return bundle.network.eval()(self.inputs).softmax(dim=1)[0].detach().numpy()

    def save(self, classifier, folder):
        write_files(folder, classifier.config, to_arrays(classifier.network))

    def load(self, folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("cricshot.models.papers.networks.frozen_blocks", lambda _: self.stem)
            patch.setattr(Sampler, "of", lambda _: self.sampler)
            return load_model(folder)


@pytest.fixture(scope="module", params=[name for name in architectures() if name != "cricshot"])
def subject(request):
    torch.manual_seed(0)
    return Paper(find_architecture(request.param))


def test_every_model_learns_is_saved_and_answers_the_same(subject, tmp_path):
    learnt = [values for values in subject.network.train().parameters() if values.requires_grad]
    subject.loss().backward()
    assert all(values.grad is not None and values.grad.isfinite().all() for values in learnt)
    assert learnt[0].grad.any()
    first = subject.answer(subject.bundle)
    torch.optim.Adam(learnt, 1e-3).step()

    subject.network.half().float()
    before = subject.answer(subject.bundle)
    subject.save(subject.bundle, tmp_path)
    again = subject.load(tmp_path)
    assert again.config == subject.bundle.config == read_model_config(tmp_path)
    assert before.sum() == pytest.approx(1)
    assert before != pytest.approx(first, abs=1e-4)
    assert subject.answer(again) == pytest.approx(before, abs=1e-5)

    if isinstance(subject, Paper):
        analysis = again.analyse(subject.clip, "a")
        assert [analysis.probabilities[n] for n in fakes.LABELS] == pytest.approx(before, abs=1e-5)
        evidence = analysis.evidence
        assert (len(evidence.attention), evidence.attention.sum()) == (
            len(evidence.times),
            pytest.approx(1),
        )
        has_maps = again.config.preprocessing.size is not None
        assert list(evidence.heatmaps) == list(fakes.LABELS) * has_maps
        assert not has_maps or max(heat.max() for heat in evidence.heatmaps.values()) == 1
        assert evidence.attended == (analysis.model in ("bhat-attention", "efficientnet-gru"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "kumar-lstm"}, "kumar-lstm is not one that this CricShot knows"),
        ({"architecture": "bhat-cnn-gru"}, "built for other preprocessing"),
        ({"backbone": "club/vgg"}, "has no backbone"),
        ({"labels": ["a", "b"]}, "do not match"),
        ({"format_version": 3}, "needs a newer CricShot"),
    ],
)
def test_a_wrong_config_of_a_papers_model_is_named(tmp_path, change, message):
    shutil.copytree(find_bundle("kumar-lrcn"), tmp_path, dirs_exist_ok=True)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path)


def test_a_papers_model_is_not_taken_for_ours():
    with pytest.raises(ModelError, match="cannot be fine-tuned or made live"):
        read_config(find_bundle("kumar-lrcn"))


class ToyRecipe(Section):
    frame: int = 0


@dataclass
class NearestBrightness:
    config: ModelConfig

    name = property(lambda self: self.config.name)
    labels = property(lambda self: self.config.labels)

    def analyse(self, clip, file):
        gaps = np.abs(np.array(self.config.means) - clip.rgb(self.config.frame).mean())
        shot = self.labels[gaps.argmin()]
        return Analysis(file, "shot", self.name, shot, {shot: 1.0})


@dataclass(frozen=True, kw_only=True)
class Toy(Architecture):
    trained_on: set = field(default_factory=set)

    def load(self, folder):
        return NearestBrightness(read_model_config(folder))

    def train(self, clips, recipes, out, run):
        frame = recipes.whole.frame
        self.trained_on.add(clips.id)
        means = [
            np.mean([read_clip(e.path).rgb(frame).mean() for e in clips.scored if e.label == label])
            for label in clips.labels
        ]
        config = ModelConfig(
            architecture=self.name, name=out.name, labels=clips.labels, means=means, frame=frame
        )
        write_files(out, config, {})
        return f"It saw {len(clips.scored)} clips."


def test_a_new_architecture_needs_only_to_be_registered(
    sport, store, tmp_path, monkeypatch, capsys
):
    def printed(*arguments):
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    monkeypatch.setattr(registry, "_REGISTERED", {})
    register_architecture(toy := Toy(name="toy", summary="mean brightness", recipe=ToyRecipe()))
    with pytest.raises(ModelError, match="already an architecture called toy"):
        register_architecture(toy)
    given = ("--model", "toy", "--data", sport, "--set", "frame=1")
    assert "It saw 20 clips." in printed("train", *given)
    assert load_model("toy").config.frame == 1
    clip = videos.encode(tmp_path / "new.mp4", move(0, seed=999))
    assert cricshot.classify(clip, "toy").shot == "lay up"
    assert json.loads(printed("classify", clip, "--model", "toy", "--json"))["model"] == "toy"

    result = json.loads(printed("evaluate", *given, "--json"))
    assert (result["scores"]["overall"]["clips"], result["budget"]) == (20, "on 16 clips")
    assert result["scores"]["overall"]["accuracy"] >= 0.9
    assert result["departures"] == ["frame=1, not 0"]
    assert len(toy.trained_on) == 1 + 5, "A run is resumed by this id, so each fold needs its own"
    assert "| toy, run here |" in printed("models", "--leaderboard")
    assert "toy: mean brightness\n  trained on: hook, lay up" in printed("models")


def test_models_are_listed_without_torch_and_a_papers_says_what_it_needs():
    program = (
        "import sys; sys.modules.update(torch=None, sklearn=None); "
        "import cricshot.evaluation.bundles; from cricshot.cli.main import main; "
        "main(['models']); main(['models', '--leaderboard']); "
        "main(['evaluate', '--data=.', '--model=kumar-lrcn'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert "sen-cnn-gru: a 9-layer CNN and a GRU\n" in done.stdout
    assert "| efficientnet-gru (tuned) |" in done.stdout
    assert "kumar-lrcn needs CricShot's train extra" in done.stderr
