"""A network that reads one known place, at one known time, must be seen to look there."""

import numpy as np
import pytest
import torch
from cricshot.explain.saliency import explain
from cricshot.models.papers.network import Tap
from cricshot.models.papers.sampling import Sample
from torch import nn

SIZE = (320, 160)


def looked(shape, place, source, region, order):
    tap, count = Tap(source), max(order) + 1

    def answer():
        value = tap(torch.ones(shape))[place].sum()
        return torch.stack([value, -value])

    regions = {source: np.tile(np.array(region, float), (count, 1))}
    sample = Sample(np.arange(count), np.array(order), {source: None}, regions)
    return explain(nn.ModuleList([tap]), answer, sample, SIZE)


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
    saliency = looked((3, 2, 4, 4), np.s_[2, :, 1, 2], "frames", region, [0, 1, 1])
    assert saliency.shares == pytest.approx([0, 1], abs=1e-6)
    assert hottest(saliency.heatmaps[0, 1]) == pytest.approx(centre, abs=8)
    assert not saliency.heatmaps[0, 0].any()
    assert not saliency.heatmaps[1].any()


def test_a_3d_maps_step_stands_for_the_frames_that_it_pooled():
    saliency = looked((1, 2, 2, 4, 4), np.s_[0, :, 1, 1, 2], "crops", (40, 40, 120, 120), range(4))
    assert saliency.shares == pytest.approx([0, 0, 0.5, 0.5], abs=1e-6)
    assert hottest(saliency.heatmaps[0, 3]) == pytest.approx((90, 70), abs=4)
