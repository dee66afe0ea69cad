from pathlib import Path

import numpy as np
import pytest
import torch

from cricshot.dataset.examples import Example
from cricshot.evaluation.scoring import Answer, interval, macro_f1, score, scorecard, top1
from cricshot.training.calibrate import HeldOutLogits, calibrate, fit_fusion, threshold


def answer(label, guess, status="shot", source="nets", group="a", confidence=0.9):
    return Answer(Example(Path("a.mp4"), source, 0, group, label), status, guess, confidence)


def test_uncertain_counts_by_its_guess_and_no_shot_is_wrong():
    answers = [
        answer("pull", "pull"),
        answer("pull", "pull", "uncertain"),
        answer("hook", "pull"),
        answer("hook", None, "no_shot"),
    ]
    assert (top1(answers), macro_f1(answers)) == pytest.approx((0.5, 0.4))


def test_our_own_labels_stay_out_of_the_headline():
    answers = [
        answer("pull", "hook"),
        *(answer("pull", "pull", source=s) for s in ("deliveries", "singles")),
    ]
    subsets = scorecard(answers, {})["subsets"]
    assert (subsets["all"]["clips"], subsets["all"]["top1"]) == (1, 0)
    assert subsets["deliveries"]["top1"] == 1


def test_many_clips_of_two_matches_give_a_wide_interval():
    answers = [answer("pull", "pull", group="a"), answer("pull", "hook", group="b")] * 50
    assert interval(answers, top1) == (0, 1)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    sure = [answer("pull", guess, confidence=0.95) for guess in ("pull", "pull", "pull", "hook")]
    answers = [*sure, *[answer("pull", "pull", confidence=0.55)] * 4]
    assert score({"test": answers}).calibration_error == pytest.approx((0.2 + 0.45) / 2)


def test_fusion_cools_an_overconfident_stream_and_ignores_noise():
    torch.manual_seed(0)
    true_logits, noise = torch.randn(2, 4000, 4) * 2
    targets = torch.distributions.Categorical(logits=true_logits).sample()
    logits = {"appearance": 4 * true_logits.numpy(), "motion": noise.numpy()}
    fusion = fit_fusion(
        [HeldOutLogits(logits, targets.numpy(), np.ones(4000, bool))], "abcd", list(logits)
    )
    assert fusion.weights == pytest.approx({"appearance": 0.25, "motion": 0}, abs=0.03)


@pytest.mark.parametrize(("side_on", "proven"), [(29, False), (30, True)])
def test_other_views_need_real_clips_of_their_own_to_be_sure(side_on, proven):
    rng, labels = np.random.default_rng(0), ("pull", "hook", "sweep")
    truths = rng.integers(3, size=300)
    # Pulls and hooks cannot be told apart.
    votes = 4 * np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]])[truths]
    streams = {"appearance": 1, "keypoints": 2}
    logits = {name: votes + rng.normal(0, 0.2, votes.shape) for name in streams}
    test = HeldOutLogits(logits, truths, np.arange(300) >= side_on)
    calibration = calibrate([test], labels, streams)
    front, other = map(calibration.fusion_for, (streams, ["keypoints"]))
    assert (front.proven, other.proven, [*other.weights]) == (True, proven, ["keypoints"])
    assert front.sure_from > 0.55 and front.family_from < 1


@pytest.mark.parametrize(
    ("right", "lowest"), [([1, 1, 0, 0], 0.8), ([0, 0, 0, 0], 1), ([1] * 4, 0.5)]
)
def test_the_threshold_is_where_answers_stop_being_right(right, lowest):
    assert threshold(np.array([0.9, 0.8, 0.7, 0.3]), np.array(right, bool)) == lowest
