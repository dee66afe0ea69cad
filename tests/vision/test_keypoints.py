"""The keypoint finder, and the networks that read its points, on simulated strokes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from cricshot.features.extractor import Frames
from cricshot.models.head import KeypointHead
from cricshot.training.simulated_windows import SimulatedWindow
from cricshot.training.temporal import TemporalModule
from cricshot.vision.keypoints import GRIP, KEYPOINTS, mirror_keypoints
from cricshot.vision.stroke import OFFSETS_S, Stroke, StrokeProposal
from cricshot.vision.temporal import TemporalNetwork
from cricshot.vision.verifier import verify
from tests import fakes

EVERY_SLOT = np.ones(len(OFFSETS_S), bool)
PROPOSAL = StrokeProposal(fakes.still_track(), Stroke(0.1, 0.3, 0.5, 0.8), score=0.3, leftness=0)


@pytest.fixture(scope="module")
def unseen():
    """Windows whose seeds lie beyond those that any network was trained on."""
    return [SimulatedWindow.anywhere(seed, OFFSETS_S) for seed in range(10**6, 10**6 + 120)]


def test_the_joints_and_the_bat_are_found_in_a_picture(pipeline):
    drawn = SimulatedWindow.of_shot("cover_drive", 10**6, OFFSETS_S)
    found = pipeline.extractor.extract(drawn.clip(), drawn.window).maps["keypoints"]
    misses = np.linalg.norm(found[..., :2] - drawn.keypoints.clip(0, 1), axis=-1)
    assert np.median(misses[:, :GRIP]) < 0.025 and np.median(misses[:, GRIP:]) < 0.04


def test_a_parts_look_goes_with_it_and_its_evidence_lies_where_it_does(pipeline):
    stream, rng = pipeline.extractor.streams["parts"], np.random.default_rng(0)
    tokens, points = rng.normal(size=(1, 12, 12, 384)), np.full((1, len(KEYPOINTS), 3), 3.5 / 12)
    points[0, GRIP, :2] = 7.5 / 12, 5.5 / 12
    here = stream.derive({"appearance": tokens, "keypoints": points})
    moved = {
        "appearance": np.roll(tokens, 2, axis=1),
        "keypoints": points + np.array([0, 2 / 12, 0]),
    }
    assert stream.pool(stream.derive(moved)) == pytest.approx(stream.pool(here), abs=1e-3)
    gradients = here[None, ..., 2:] * (np.arange(len(KEYPOINTS)) == GRIP)[:, None]
    [[heat]] = stream.attribute(here, gradients.reshape(1, 1, -1), 0)
    assert np.argwhere(heat > 0).tolist() == [[5, 7]]


def test_mirroring_swaps_the_sides_and_keeps_the_bats_ends():
    points = np.random.default_rng(0).random((len(KEYPOINTS), 3))
    named, mirrored = (
        dict(zip(KEYPOINTS, p, strict=True)) for p in (points, mirror_keypoints(points))
    )
    for name, other in (("left_knee", "right_knee"), ("bat_toe", "bat_toe")):
        assert mirrored[name] == pytest.approx(named[other] * [-1, 1, 1] + [1, 0, 0])


def test_the_verifier_tells_strokes_with_their_view_and_hand(unseen):
    checks = []
    for window in unseen:
        found, take = verify(PROPOSAL, window.keypoints, EVERY_SLOT), window.take
        is_stroke = np.isfinite(window.early_s)
        sides = (found.view, found.hand) == (take.camera.view, take.motion.player.hand)
        checks.append(((found.score > PROPOSAL.score) == is_stroke, sides if is_stroke else np.nan))
    assert (np.nanmean(checks, axis=0) > 0.8).all()


def test_an_early_window_is_moved_later_unless_its_contact_was_given(unseen):
    early = [window for window in unseen if 0.1 < window.early_s < 0.2]
    moves = [verify(PROPOSAL, w.keypoints, EVERY_SLOT).stroke.contact_s - 0.5 for w in early]
    assert np.median(moves) > 0.04
    given = replace(PROPOSAL, score=1).overruled("left", "behind")
    kept = verify(given, early[0].keypoints, EVERY_SLOT)
    assert (kept.stroke, kept.score, kept.hand, kept.view) == (given.stroke, 1, "left", "behind")


def test_the_keypoint_heads_logits_and_gradients_are_those_that_torch_gives(unseen):
    rng = np.random.default_rng(0)
    votes, interest = (rng.normal(0, 0.3, shape).astype("f4") for shape in ((16, 3), 16))
    network = replace(TemporalNetwork.random(8, 3, 16, rng), votes=votes, interest=interest)
    points, present = unseen[0].keypoints[None], np.arange(8)[None] < 6
    frames, module = Frames(points.reshape(1, 8, -1), present), TemporalModule(network).eval()

    def logits(places):
        return module(places, torch.tensor(present))[0]

    head, places = KeypointHead(network, frames.values[0]), torch.tensor(points)
    np.testing.assert_allclose(head(frames)[0][0], logits(places).detach(), atol=1e-4)
    slopes = torch.autograd.functional.jacobian(logits, places).reshape(3, 8, -1)
    assert np.corrcoef(head.gradients(frames).ravel(), slopes.ravel())[0, 1] > 0.99
    assert not head(frames)[1][0, 6:].any()
