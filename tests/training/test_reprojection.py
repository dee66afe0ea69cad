from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

from cricshot.dataset.examples import Example
from cricshot.features.extractor import Frames
from cricshot.models.recipe import Recipe
from cricshot.training.fit_shots import fit_heads
from cricshot.training.reprojection import Reprojector
from cricshot.training.simulated_windows import SimulatedWindow
from cricshot.training.targets import Targets
from cricshot.vision.stroke import OFFSETS_S

SHOTS, EACH = ("defensive", "flick", "lofted", "pull", "square_cut", "sweep"), 12


@pytest.fixture(scope="module")
def strokes():
    """By view, each shot's keypoints in turn."""

    def filmed(shot, view):
        windows = (SimulatedWindow.of_shot(shot, number, OFFSETS_S) for number in count())
        return islice((w.keypoints for w in windows if w.take.camera.view == view), EACH)

    return {v: np.stack([p for s in SHOTS for p in filmed(s, v)]) for v in ("front", "side")}


def frames_of(points):
    return Frames(points.reshape(*points.shape[:2], -1), np.ones(points.shape[:2], bool))


@pytest.mark.parametrize(("taught", "tested"), [("front", "side"), ("side", "front")])
def test_shots_that_are_taught_from_one_view_are_named_from_another(strokes, taught, tested):
    labels = np.repeat(SHOTS, EACH)
    clips = [Example(Path(str(n)), "own", 0, "own", str(shot)) for n, shot in enumerate(labels)]
    batch, from_front = {"keypoints": frames_of(strokes[taught])}, [taught == "front"] * len(clips)

    def accuracy(recipe):
        targets = Targets.of(clips, SHOTS, recipe)
        [head] = fit_heads(batch, from_front, targets, {"keypoints": 2}, recipe).values()
        return np.mean(np.take(SHOTS, head(frames_of(strokes[tested]))[0].argmax(axis=1)) == labels)

    assert accuracy(Recipe(reprojection=True)) > accuracy(Recipe()) + 0.08


def test_a_stroke_that_lacks_frames_is_reprojected_in_those_that_it_has(strokes):
    points = strokes["front"][:3]
    present = np.array([[1, 1, 1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1], [0] * 7 + [1]], bool)
    reprojector = Reprojector(points * present[..., None, None], present, np.ones(3, bool))
    rng = np.random.default_rng(0)
    nearby, elsewhere = reprojector.nearby(rng), reprojector.elsewhere(rng)
    assert np.isfinite([nearby, elsewhere]).all()
    moves = [np.abs(seen - points)[present].mean() for seen in (nearby, elsewhere)]
    assert 0 < moves[0] < 0.03 < moves[1] < 0.2
