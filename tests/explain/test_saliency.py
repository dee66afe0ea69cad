"""A network that reads one known place, at one known time, must be seen to look there."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from cricshot.models.papers.classifier import PaperClassifier
from cricshot.models.papers.config import PaperConfig
from cricshot.models.papers.networks import Network, Tap
from cricshot.models.papers.sampling import Sample
from cricshot.models.registry import find_architecture
from tests.videos import clip_of

SIZE = (320, 160)


class Reader(Network):
    def __init__(self, shape, place, source):
        super().__init__()
        self.shape, self.place, self.tap = shape, place, Tap(source)

    def forward(self, inputs):
        value = self.tap(torch.ones(self.shape))[self.place].sum()
        return torch.stack([value, -value])[None]


def looked(shape, place, source, region, order):
    model, count = find_architecture("kumar-lrcn"), max(order) + 1
    pictures = np.zeros((count, *SIZE[::-1], 3), np.uint8)
    regions = {source: np.tile(np.array(region, float), (count, 1))}
    sample = Sample(np.arange(count), np.array(order), {source: pictures}, regions)
    classifier = PaperClassifier(
        PaperConfig.of(model, ("read", "other"), model.recipe),
        Reader(shape, place, source),
        SimpleNamespace(sample=lambda _: sample),
        nn.Sequential(),
    )
    return classifier.analyse(clip_of(pictures, np.arange(count) / 25), "a").evidence


def hottest(heat):
    rows, columns = np.indices(heat.shape) + 0.5
    centre = np.array([(columns * heat).sum(), (rows * heat).sum()]) / heat.sum()
    return centre * SIZE / heat.shape[::-1]


@pytest.mark.parametrize(
    ("region", "centre"),
    [
        ((0, 0, 320, 160), (200, 60)),
        ((0, -80, 320, 240), (200, 40)),
        ((40, 40, 120, 120), (90, 70)),
    ],
)
def test_the_heat_lies_where_the_region_is_in_the_frame(region, centre):
    evidence = looked((3, 2, 4, 4), np.s_[2, :, 1, 2], "frames", region, [0, 1, 1])
    assert evidence.attention == pytest.approx([0, 1], abs=1e-6)
    assert hottest(evidence.heatmaps["read"][1]) == pytest.approx(centre, abs=8)
    assert not evidence.heatmaps["read"][0].any()
    assert not evidence.heatmaps["other"].any()


def test_a_3d_maps_step_stands_for_the_frames_that_it_pooled():
    evidence = looked((1, 2, 2, 4, 4), np.s_[0, :, 1, 1, 2], "crops", (40, 40, 120, 120), range(4))
    assert evidence.attention == pytest.approx([0, 0, 0.5, 0.5], abs=1e-6)
    assert hottest(evidence.heatmaps["read"][3]) == pytest.approx((90, 70), abs=4)
