"""The measures against the simulator's truth, and what is withheld."""

from dataclasses import replace

import numpy as np
import pytest

from cricshot.simulation.coaching import exact_measures
from cricshot.technique.geometry import POINT, Skeleton
from cricshot.technique.lifter import load_lifter
from cricshot.technique.measures import METRICS, metric_named
from cricshot.training.fit_lifter import fit_lifter
from cricshot.vision.keypoints import GRIP, TOE
from cricshot.vision.pose import OTHER_SIDE
from cricshot.vision.stroke import VIEWS
from tests.technique.filmed import measured, read, stroke

DRIVE = stroke()


def values(technique):
    return {m.name: m.value for m in technique.measures if m.value is not None}


@pytest.mark.parametrize(("name", "places", "expected"), [
    ("front_knee_bend", {"front_hip": (-1, 0, 0), "front_ankle": (1, 0, -1)}, 45),
    ("stride", {"front_ankle": (0.3, 0.2, 0), "back_ankle": (-0.1, 0, 0)}, 40),
    ("head_offset", {"head": (0.2, -0.15, 0.7)}, 15),
    ("elbow_lift", {"front_elbow": (0, 0, -0.05), "front_wrist": (0.2, 0, -0.2)}, 5),
    ("bat_angle", {"bat_toe": (0.3, 0, -0.2)}, 0),
    ("bat_angle", {"bat_toe": (0, -0.3, -0.3)}, 45),
])  # fmt: skip
def test_a_measure_is_the_geometry_that_it_names(name, places, expected):
    points = np.zeros((2, len(POINT), 3))
    points[:, [POINT[part] for part in places]] = [*places.values()]
    assert metric_named(name).value_of(Skeleton(np.arange(2), points)) == pytest.approx(expected)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shot", ["cover_drive", "pull"])
def test_a_view_gives_its_own_measures_within_their_errors(shot, view):
    technique, truth = measured(stroke(shot), view), exact_measures(stroke(shot))
    withheld = {metric.name for metric in METRICS if view in metric.errors} ^ {*values(technique)}
    # A pull's arms point along the pitch.
    assert withheld == ({"reach"} if (shot, view) == ("pull", "front") else set())
    for name, value in values(technique).items():
        assert value == pytest.approx(truth[name], abs=technique[name].error), name


def test_the_hand_and_the_size_of_the_picture_change_nothing():
    left = stroke(hand="left")
    large = measured(left, estimates=read(left, size=(1920, 1080)))
    assert values(large) == pytest.approx(values(measured(DRIVE)), abs=0.05)
    assert large.key_frames[2].points[POINT["bat_toe"], 0] > 960


def test_swapped_limbs_are_put_back_and_a_pose_of_the_keeper_is_left_out():
    estimates = read(DRIVE, "side")
    swapped = replace(estimates, poses=estimates.poses[:, :, OTHER_SIDE])
    keeper = estimates.poses.copy()
    keeper[1, 4] = keeper[0, 4] + (60, 0, 0)
    for spoilt in (swapped, replace(estimates, poses=keeper)):
        assert values(measured(DRIVE, "side", spoilt)) == values(measured(DRIVE, "side"))


@pytest.mark.parametrize(
    ("part", "change"),
    [(slice(GRIP, None), (0, 45, 0)), (TOE, (0, 0, -0.5)), (TOE, (-150, 0, 0))],
    ids=["on a pad", "faint", "too long"],
)
def test_a_false_bat_is_neither_measured_nor_drawn(part, change):
    estimates = read(DRIVE)
    estimates.keypoints[4, part] += change
    technique = measured(DRIVE, estimates=estimates)
    assert technique["bat_angle"].reason.startswith("The bat could not be made out")
    assert np.isnan(technique.key_frames[2].points[GRIP:]).all()
    assert technique["head_offset"].value is not None


def test_a_stance_that_mediapipe_misses_is_still_measured():
    estimates = read(DRIVE, "side")
    estimates.poses[:, 0] = np.nan
    width = measured(DRIVE, "side", estimates)["stance_width"].value
    assert width == pytest.approx(measured(DRIVE, "side")["stance_width"].value)


def test_a_joint_on_which_the_readers_differ_gives_no_value():
    estimates = read(DRIVE, "side")
    estimates.poses[0, 4, POINT["front_elbow"], 1] += 60
    assert "readings disagree" in measured(DRIVE, "side", estimates)["elbow_lift"].reason


def test_the_lifter_cannot_turn_a_bat_that_is_seen_level_into_an_upright_one():
    estimates = read(DRIVE)
    grip, toe = estimates.keypoints[4, GRIP:, :2]
    toe[:] = grip + np.linalg.norm(toe - grip) * np.array([1, 0])
    assert "readings disagree" in measured(DRIVE, estimates=estimates)["bat_angle"].reason


def test_the_elbow_is_measured_through_the_ball_and_not_in_a_clip_that_ends_at_it():
    points = np.zeros((2, len(POINT), 3))
    points[:, POINT["front_elbow"], 2] = 0.02, 0.1
    lift = metric_named("elbow_lift").value_of
    assert lift(Skeleton(np.array([0, 0.16]), points)) == pytest.approx(4)
    assert np.isnan(lift(Skeleton(np.array([-0.16, 0]), points)))


@pytest.mark.parametrize(("change", "name", "advice"), [
    (lambda e: e, "back_foot_back", "Film side-on"),
    (lambda e: replace(e, phases={"contact": 4}), "head_rise", "Start filming a second before"),
    (lambda e: replace(e, phases={"contact": 4}), "finish_balance", "Keep filming"),
    (lambda e: replace(e, size=(640, 230)), "head_offset", "Film all of the batter"),
    (lambda e: read(DRIVE, focal=0.7), "head_offset", "Film from closer"),
    (lambda e: replace(e, offsets_s=e.offsets_s.round(1) // 0.2 / 5), "balance", "25 a second"),
])  # fmt: skip
def test_what_the_clip_cannot_show_says_how_to_film_it(change, name, advice):
    measure = measured(DRIVE, estimates=change(read(DRIVE)))[name]
    assert (measure.value, advice in measure.reason) == (None, True)


def test_the_lifter_trains_to_weights_of_the_shipped_shapes():
    shapes = {name: values.shape for name, values in fit_lifter(strokes=4, steps=3).items()}
    assert shapes == {name: values.shape for name, values in load_lifter().items()}
