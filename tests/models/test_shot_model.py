from dataclasses import replace

import numpy as np
import pytest

from cricshot.explain.gradcam import grad_cam
from cricshot.models.config import Fusion
from cricshot.training.fit_shots import Recipe, fit_shots
from tests import fakes

LOOKS = Fusion(weights={"appearance": 1}, sure_from=0.5)


@pytest.fixture(scope="module")
def model():
    return fit_shots(fakes.viewed(), fakes.LABELS, Recipe())


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("label", fakes.LABELS)
def test_it_learns_what_tells_the_shots_apart(model, rng, label):
    shares, attention = model.weigh(fakes.glimpse(label, rng), fakes.FUSION)
    assert fakes.LABELS[shares.argmax()] == label
    assert attention.argmax() == 3
    assert (shares.sum(), attention.sum()) == pytest.approx((1, 1))


def test_a_short_stroke_is_judged_on_the_frames_that_it_has(model, rng):
    shares, attention = model.weigh(fakes.glimpse("sweep", rng, slots=[2, 3, 4]), fakes.FUSION)
    assert (shares.argmax(), attention.argmax(), len(attention)) == (2, 1, 3)


def test_frames_without_a_pose_spoil_nothing(model, rng):
    seen = fakes.glimpse("pull", rng)
    unposed = replace(seen, poses=np.full_like(seen.poses, np.nan))
    for glimpse, fusion in ((unposed, fakes.FUSION), (replace(seen, poses=None), fakes.BLIND)):
        shares, attention = model.weigh(glimpse, fusion)
        assert np.isfinite(attention).all()
        assert shares.argmax() == 1


@pytest.mark.parametrize("label", fakes.LABELS)
def test_grad_cam_points_at_the_planted_evidence_for_that_shot_alone(model, rng, label):
    maps = dict(zip(fakes.LABELS, grad_cam(model, fakes.glimpse(label, rng), LOOKS), strict=True))
    planted = np.zeros((fakes.SLOTS, 12, 12), bool)
    planted[3][fakes.CORNERS[label]] = True
    assert [name for name, heat in maps.items() if planted.flat[heat.argmax()]] == [label]
