"""What holds for every model in the registry."""

import json

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from cricshot.classifier import PaperPipeline
from cricshot.errors import ModelError
from cricshot.models.bundle import (
    as_stored,
    find_bundle,
    load_bundle,
    read_config,
    save_bundle,
    untrained_bundle,
)
from cricshot.models.config import STREAMS
from cricshot.models.papers.bundle import (
    PaperBundle,
    PaperConfig,
    load_paper_bundle,
    save_paper_bundle,
)
from cricshot.models.papers.network import Truths
from cricshot.models.papers.sampling import Sampler
from cricshot.models.registry import ARCHITECTURES, PUBLISHED, count_parameters
from cricshot.models.shot_model import stream_inputs
from cricshot.video.clip import Clip
from tests import fakes, videos

CPU = torch.device("cpu")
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
    assert count_parameters(ARCHITECTURES[name]) == count


class Ours:
    def __init__(self):
        self.bundle = untrained_bundle(fakes.CONFIG, fakes.finder())
        self.network = self.bundle.shots
        for values in (self.network.components, *self.network.parameters()):
            torch.nn.init.normal_(values, std=0.1)
        self.seen = fakes.glimpse("pull", np.random.default_rng(0))

    def loss(self):
        inputs = stream_inputs(self.seen, fakes.SLOTS)
        votes = [self.network.vote(name, *(x[None] for x in inputs[name]))[0] for name in STREAMS]
        return F.cross_entropy(sum(votes), torch.tensor([1]))

    def answer(self, bundle):
        return bundle.shots.weigh(self.seen, fakes.FUSION)[0]

    save, load = staticmethod(save_bundle), staticmethod(load_bundle)


class Paper:
    """With a random backbone, as two cannot be fetched, and two frames where any number will do."""

    def __init__(self, model):
        config = PaperConfig.of(model, fakes.LABELS, model.recipe)
        self.network = config.network()
        self.bundle = PaperBundle(config, self.network)
        self.stem = config.model_copy(update={"backbone": None}).stem(CPU)
        few = {} if model.sampling.crop_size else {"frames": 2}
        sampling = model.sampling.model_copy(update=few)
        self.sampler = Sampler(sampling, fakes.Middle(), fakes.Dancer())
        self.clip = Clip.from_frames(videos.scene(4), np.arange(4) / 25)
        inputs = self.sampler.sample(self.clip).inputs()
        self.inputs = {n: self.stem(sampling.tensor(v, CPU))[None] for n, v in inputs.items()}

    def loss(self):
        return self.network.loss(self.inputs, Truths(torch.tensor([1]), torch.tensor([2])))

    def answer(self, bundle):
        return bundle.network.eval()(self.inputs).softmax(dim=1)[0].detach().numpy()

    save, load = staticmethod(save_paper_bundle), staticmethod(load_paper_bundle)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def subject(request):
    torch.manual_seed(0)
    return Paper(PUBLISHED[request.param]) if request.param in PUBLISHED else Ours()


def test_every_model_learns_is_saved_and_answers_the_same(subject, tmp_path):
    learnt = [values for values in subject.network.train().parameters() if values.requires_grad]
    subject.loss().backward()
    assert all(values.grad is not None and values.grad.isfinite().all() for values in learnt)
    assert learnt[0].grad.any()
    first = subject.answer(subject.bundle)
    torch.optim.Adam(learnt, 1e-3).step()

    as_stored(subject.network)
    before = subject.answer(subject.bundle)
    subject.save(subject.bundle, tmp_path)
    again = subject.load(tmp_path)
    assert again.config == subject.bundle.config
    assert before.sum() == pytest.approx(1)
    assert before != pytest.approx(first, abs=1e-4)
    assert subject.answer(again) == pytest.approx(before, abs=1e-5)

    if isinstance(subject, Paper):
        analysis = PaperPipeline(again, subject.sampler, subject.stem).analyse(subject.clip, "a")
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
        ({"format_version": 2}, "needs a newer CricShot"),
    ],
)
def test_a_wrong_config_of_a_papers_model_is_named(tmp_path, change, message):
    bundle = load_paper_bundle(find_bundle("kumar-lrcn"))
    save_paper_bundle(bundle, tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_paper_bundle(tmp_path)


def test_a_papers_model_is_not_taken_for_ours():
    with pytest.raises(ModelError, match="cannot be fine-tuned or made live"):
        read_config(find_bundle("kumar-lrcn"))
