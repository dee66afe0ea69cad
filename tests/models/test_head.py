from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from cricshot.dataset.examples import Example
from cricshot.explain.gradcam import stroke_heatmaps
from cricshot.features.appearance import Appearance
from cricshot.models.config import Calibration, Fusion
from cricshot.models.head import StreamHead
from cricshot.models.recipe import Recipe
from cricshot.training.fit_shots import StreamNetwork, fit_shots
from cricshot.training.targets import Targets
from tests import fakes

LOOKS = Fusion(weights={"appearance": 1}, sure_from=0.5)


@pytest.fixture(scope="module")
def head():
    recipe = Recipe(appearance_decay=3e-4)  # A few clips, which are nearly all noise.
    return fit_shots(fakes.strokes(), fakes.LABELS, fakes.CONFIG.streams, recipe)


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


def test_training_favours_a_rare_shot_over_its_own_family_alone():
    counts = {"square_cut": 97, "late_cut": 4, "pull": 200, "hook": 60, "defensive": 4}
    clips = [Example(Path(), "nets", 0, "", s) for s, count in counts.items() for _ in range(count)]
    offsets = Targets.of(clips, [*counts], Recipe(balance=0, family_balance=0.5)).offsets[0]
    assert offsets.tolist() == pytest.approx([0, np.log(1 / 3), 0, 0, 0], abs=1e-5)


def test_centred_votes_pass_over_what_lasts_through_a_stroke(rng):
    head = replace(StreamHead.zeros(8, 5, 3), votes=rng.normal(size=(8, 5, 3)).astype("f4"))
    votes = StreamNetwork(head, torch.eye(3), centring=1).head().votes
    assert votes.sum(axis=0) == pytest.approx(0, abs=1e-5)
    assert np.diff(votes, axis=0) == pytest.approx(np.diff(head.votes, axis=0), abs=1e-5)


def test_the_logits_and_gradients_are_those_that_torch_gives(rng):
    head, stroke = fakes.bundle().head, fakes.features("pull", rng, slots=[1, 2, 3, 5])
    batch, (cells, present) = head.batch([stroke.frames]), stroke.frames[Appearance.name]
    network = StreamNetwork(head.streams[Appearance.name], torch.eye(3))

    def logits(pooled):
        values = (pooled @ torch.tensor(head.components)).flatten(1)
        return network(network.standardise(values)[None], torch.tensor(present)[None])[0]

    ours = head.logits(batch)[Appearance.name][0], head.gradients(Appearance.name, batch)
    theirs = logits(torch.tensor(cells)), torch.func.jacrev(logits)(torch.tensor(cells))
    for found, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, wanted.detach(), atol=1e-5)
