from dataclasses import replace

import numpy as np
import pytest
import torch

from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.features.appearance import Appearance
from cricshot.models.config import Calibration, Fusion, Support
from cricshot.models.recipe import Recipe
from cricshot.training.fit_shots import StreamNetwork, fit_shots
from tests import fakes

LOOKS = Fusion(weights={"appearance": 1}, sure_from=0.5)


@pytest.fixture(scope="module")
def head():
    return fit_shots(fakes.strokes(), fakes.LABELS, fakes.CONFIG.streams, Recipe())


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("label", fakes.LABELS)
def test_it_learns_what_tells_the_shots_apart(head, rng, label):
    fused, attention = fakes.answer(head, fakes.features(label, rng))
    assert (fakes.LABELS[fused.argmax()], attention.argmax()) == (label, 3)
    assert fused.sum() == pytest.approx(1)


def test_a_short_stroke_is_judged_on_the_frames_that_it_has(head, rng):
    fused, attention = fakes.answer(head, fakes.features("sweep", rng, slots=[2, 3, 4]))
    assert (fused.argmax(), attention.argmax(), len(attention)) == (2, 1, 3)


def test_a_stream_that_found_nothing_has_no_say(head, rng):
    unposed = fakes.features("pull", rng, poses=False)
    unloaded = replace(unposed, frames={n: f for n, f in unposed.frames.items() if n != "pose"})
    pose = replace(head.streams["pose"], bias=np.array([50.0, 0, 0]))
    biased = replace(head, streams={**head.streams, "pose": pose})
    always = Calibration(fusions=[fakes.FUSION])
    for stroke in (unposed, unloaded):
        assert fakes.answer(biased, stroke, always)[0] == pytest.approx(
            fakes.answer(head, unposed)[0]
        )


@pytest.mark.parametrize("label", fakes.LABELS)
def test_grad_cam_points_at_the_planted_evidence_for_that_shot_alone(head, rng, label):
    calibration = Calibration(fusions=[LOOKS])
    config = fakes.CONFIG.model_copy(update={"calibration": calibration})
    maps = zip(
        fakes.LABELS,
        stroke_heatmaps(head.attributions(fakes.features(label, rng), config)),
        strict=True,
    )
    planted = np.zeros((fakes.SLOTS, 12, 12), bool)
    planted[3][fakes.CORNERS[label]] = True
    assert [name for name, heat in maps if planted.flat[heat.argmax()]] == [label]


@pytest.mark.parametrize(
    ("rival", "real", "expected"),
    [("late_cut", 3, 0.9 / 1.4), ("late_cut", 10, 0.9), ("helicopter", 3, 0.9)],
)
def test_a_barely_learnt_shot_of_the_same_family_keeps_its_chance(rival, real, expected):
    support = {"square_cut": Support(real=99), rival: Support(real=real, simulated=400)}
    config = fakes.CONFIG.model_copy(update={"support": support})
    cautious = config.cautious("square_cut", {"square_cut": 0.9, rival: 0.1})
    assert cautious["square_cut"] == pytest.approx(expected)


def test_the_logits_and_gradients_are_those_that_torch_gives(rng):
    head, stroke = fakes.bundle().head, fakes.features("pull", rng, slots=[1, 2, 3, 5])
    batch, (cells, present) = head.batch([stroke.frames]), stroke.frames[Appearance.name]
    network = StreamNetwork(head.streams[Appearance.name], np.eye(3, dtype="f4"))

    def logits(pooled):
        values = (pooled @ torch.tensor(head.components)).flatten(1)
        return network(network.standardise(values)[None], torch.tensor(present)[None])[0]

    ours = head.logits(batch)[Appearance.name][0], head.gradients(Appearance.name, batch)
    theirs = logits(torch.tensor(cells)), torch.func.jacrev(logits)(torch.tensor(cells))
    for found, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, wanted.detach(), atol=1e-5)
