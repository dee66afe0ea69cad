"""The measures, on skeletons whose angles and lengths are known."""

from dataclasses import replace

import numpy as np
import pytest

from cricshot.technique import geometry
from cricshot.technique.body import OFFSETS_S, Body, without_keeper
from cricshot.technique.geometry import JOINT
from cricshot.technique.measures import METRICS, take_measures
from cricshot.vision.pose import in_frame
from tests.technique.mannequin import BAT, SHIN, THIGH, TRUNK, UPPER_ARM, Posture, film

TOLERANCES = {metric.name: metric.tolerance for metric in METRICS}


def measure(readings, view="front"):
    return {m.name: m for m in take_measures(Body.of(readings), view)}


def values(readings, view="front"):
    return {name: measure.value for name, measure in measure(readings, view).items()}


def sin(degrees):
    return np.sin(np.radians(degrees))


def cos(degrees):
    return np.cos(np.radians(degrees))


def drive(offset_s):
    """Still in the stance, still again from just before contact, and moving between."""
    share = np.clip((offset_s + 0.35) / 0.15, 0, 1)
    knee = 20 + 50 * share
    hands = (0.15, 0.1 - 0.5 * offset_s, 0)
    return Posture(knee, knee, stride=0.25 + 0.2 * share, across=0.12 * share, hands=hands)


@pytest.mark.parametrize("camera", ["bowler", "point", "keeper"])
@pytest.mark.parametrize("bend", [0, 35, 90, 120])
def test_a_knee_bend_is_the_same_from_any_side(bend, camera):
    found = values(film(Posture(front_knee=bend, back_knee=10), camera))
    assert found["front_knee_bend"] == pytest.approx(bend, abs=0.1)
    assert found["stance_knee_bend"] == pytest.approx((bend + 10) / 2, abs=0.1)


@pytest.mark.parametrize(("name", "expected"), [
    ("stance_knee_bend", 20),
    ("stance_lean", 25),
    ("front_knee_bend", 70),
    ("head_offset", 100 * (TRUNK * sin(25) + 0.02 - 0.06)),
    ("head_rise", 100 * (SHIN + THIGH) * (cos(35) - cos(10))),
    ("front_foot_across", 12),
    ("hands_from_body", 15),
    ("bat_angle", 40),
    ("bat_from_body", 100 * (0.15 + 0.7 * BAT * sin(40) - 0.06 - THIGH * sin(35))),
    ("backlift_height", 100 * (0.1 + 0.5 * 0.4)),
    ("finish_height", 100 * (0.1 - 0.5 * 0.21)),
    ("front_elbow_height", -100 * UPPER_ARM * cos(60)),
])  # fmt: skip
def test_a_drive_from_the_bowlers_end(name, expected):
    assert values(film(drive, bat_angle=40))[name] == pytest.approx(expected, abs=0.6)


@pytest.mark.parametrize("camera", ["point", "square leg"])
def test_side_on_it_measures_along_the_pitch_and_not_across(camera):
    found = measure(film(drive, camera, bat_angle=40), "side")
    expected = {"stance_width": 25, "stride": 45, "head_forward": -22.5, "weight_forward": 0}
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=0.6)
    withheld = {name for name, m in found.items() if m.value is None}
    assert withheld == {metric.name for metric in METRICS if metric.view == "front"}
    assert "bowler's end" in found["bat_angle"].reason


def test_a_stride_towards_the_camera_has_no_value():
    assert "side-on" in measure(film(drive))["stride"].reason


@pytest.mark.parametrize(("camera", "view"), [("keeper", "behind"), ("point", None)])
def test_from_behind_or_an_unknown_side_nothing_is_said_of_direction(camera, view):
    found = measure(film(drive, camera), view)
    assert all("view" in found[metric.name].reason for metric in METRICS if metric.view)
    assert found["front_knee_bend"].value == pytest.approx(70, abs=0.6)


def test_leaning_takes_the_weight_with_it():
    upright, leaning = (values(film(Posture(0, 0, lean, hands=(0, 0, 0)))) for lean in (0, 30))
    assert upright["balance"] == pytest.approx(0, abs=0.3)
    # Head, shoulders and elbows are about two fifths of the body's mass.
    for name in ("balance", "finish_balance"):
        assert leaning[name] - upright[name] == pytest.approx(40 * TRUNK * sin(30), abs=0.3)


@pytest.mark.parametrize("speed", [0.8, 2.5])
def test_hand_speed_ignores_the_cameras_pan(speed):
    def swing(offset_s):
        travel = speed * np.clip(offset_s, -0.2, 0.12)
        return Posture(hands=(0.1 + 0.6 * travel, 0.1 - 0.8 * travel, 0))

    near = OFFSETS_S[np.abs(OFFSETS_S + 0.04) < 0.17]
    assert values(film(swing, offsets_s=near))["hand_speed"] == pytest.approx(speed, rel=0.03)


def test_side_on_the_bat_itself_gives_the_speed():
    readings = film(camera="point", swing=900)
    assert values(readings, "side")["bat_speed"] == pytest.approx(BAT * np.radians(900), rel=0.03)
    readings.bats[[readings.contact - 1, readings.contact + 1]] = np.nan
    assert values(readings, "side")["bat_speed"] is None


def test_the_elbow_angle_is_that_of_the_arm():
    still = Posture(lean=0, elbow_lift=90)
    elbow = still.joints()[JOINT["front_elbow"]]
    skeleton = Body.of(film(replace(still, hands=tuple(elbow + np.array([0, -0.1, 0.1]))))).skeleton
    assert geometry.front_elbow_bend(skeleton) == pytest.approx(45, abs=0.1)


@pytest.mark.parametrize(
    ("angle", "word"),
    [(5, "straight"), (-20, "straight"), (37, "angled"), (55, "cross"), (100, "cross")],
)
def test_the_bat_is_straight_angled_or_cross(angle, word):
    found = measure(film(bat_angle=angle))["bat_angle"]
    assert (found.value, found.reading) == (pytest.approx(abs(angle)), f"{word} bat")


@pytest.mark.parametrize(
    "change",
    [
        {"left_handed": True},
        {"height_px": lambda offset_s: 150},
        {"height_px": lambda offset_s: 300 * 1.6**offset_s},
    ],
    ids=["left-hander", "half size", "zooming in"],
)
def test_the_hand_and_the_camera_change_nothing(change):
    expected = values(film(drive, bat_angle=40))
    assert values(film(drive, bat_angle=40, **change)) == pytest.approx(expected, abs=0.15)


def test_jitter_is_smoothed_away():
    clean, rng = film(drive), np.random.default_rng(0)
    noise = rng.normal(size=clean.poses.shape) * (0.008, 0.008, 0, 0.02, 0.02, 0.02)
    expected, found = values(clean), values(replace(clean, poses=clean.poses + noise))
    for name in (name for name, value in expected.items() if value is not None):
        assert found[name] == pytest.approx(expected[name], abs=TOLERANCES[name] / 2), name


def test_legs_that_swap_for_a_moment_are_put_back():
    readings = film(Posture(front_knee=80, back_knee=10))
    front = np.array([JOINT[f"front_{part}"] for part in ("knee", "ankle", "toe")])
    for poses in readings.poses[:, readings.contact : readings.contact + 2].swapaxes(0, 1):
        poses[:, [*front, *front + 1]] = poses[:, [*front + 1, *front]]
    assert values(readings)["front_knee_bend"] == pytest.approx(80, abs=0.1)


def test_a_pose_of_the_keeper_is_left_out():
    readings = film(Posture(front_knee=30))
    keeper = film(Posture(front_knee=130, back_knee=130)).poses[0, 0] - (0.3, 0.1, 0, 0, 0, 0)
    readings.poses[:, readings.contact] = keeper
    assert values(readings)["front_knee_bend"] == pytest.approx(30, abs=0.1)
    readings.poses[:] = keeper
    assert Body.of(readings) is None


def test_a_pose_whose_head_is_not_in_the_batters_helmet_gives_nothing_at_contact():
    readings = film(bat_angle=40)
    nose = in_frame(readings.poses[0], readings.squares)[readings.contact, JOINT["nose"], :2]
    assert values(replace(readings, helmet=nose - (0, 10)))["front_knee_bend"] is not None
    found = values(replace(readings, helmet=nose + np.array([0, 50])))
    assert found["front_knee_bend"] is None
    assert (found["stance_lean"], found["bat_angle"]) == pytest.approx((25, 40), abs=0.1)


def test_the_box_comes_down_to_a_kneeling_batters_helmet():
    boxes, offsets = np.tile([0.0, 100, 50, 300], (3, 1)), np.array([-0.6, 0, 0.2])
    assert without_keeper(boxes, offsets, np.array([25, 168]))[:, 1] == pytest.approx(
        [100, 150, 150]
    )
    for helmet in ([25, 120], [np.nan, np.nan]):
        assert (without_keeper(boxes, offsets, np.array(helmet)) == boxes).all()


def one_hand_astray():
    readings = film()
    readings.poses[:, :, JOINT["back_wrist"], 0] += 0.25
    return readings


def hidden_knee():
    readings = film()
    readings.poses[:, :, JOINT["front_knee"], 2] = 0.1
    return readings


def lost_at_contact():
    readings = film()
    readings.poses[:, np.abs(readings.offsets_s) < 0.12] = np.nan
    return readings


def bat_moved(grip_px, toe_px):
    readings = film(bat_angle=5)
    return replace(readings, bats=readings.bats + np.array([grip_px, toe_px]))


def two_minds():
    poses = [film(Posture(front_knee=bend)).poses[0] for bend in (20, 60)]
    return replace(film(), poses=np.stack(poses))


@pytest.mark.parametrize(("readings", "name", "reason"), [
    (film(offsets_s=OFFSETS_S[4:]), "stance_lean", "starts too late to show the stance"),
    (film(offsets_s=OFFSETS_S[4:]), "head_rise", "starts too late to show the stance"),
    (film(offsets_s=OFFSETS_S[:-4]), "finish_height", "ends too soon"),
    (film(offsets_s=np.arange(-8, 4) / 10), "hand_speed", "too few frames"),
    (film(offsets_s=[0.0]), "front_knee_bend", "starts too late"),
    (film(height_px=lambda offset_s: 40), "balance", "too small"),
    (replace(film(), size=(1280, 450)), "balance", "out of the picture"),
    (film(bat_angle=170), "bat_angle", "points upwards"),
    (film(), "bat_angle", "bat could not be made out"),
    (bat_moved((0, 0), (0, -50)), "bat_angle", "towards the camera"),
    (bat_moved((60, 0), (60, 0)), "front_elbow_height", "arms were misread"),
    (one_hand_astray(), "backlift_height", "misread"),
    (hidden_knee(), "front_knee_bend", "hidden"),
    (lost_at_contact(), "head_offset", "hidden"),
    (two_minds(), "front_knee_bend", "disagree: 20° and 60°"),
])  # fmt: skip
def test_what_the_clip_cannot_show_has_a_reason_and_no_value(readings, name, reason):
    found = measure(readings)[name].to_dict()
    assert found["value"] is None
    assert reason in found["reason"]


def test_one_reading_alone_is_not_trusted():
    readings = film()
    readings.poses[1] = np.nan
    assert set(values(readings).values()) == {None}
