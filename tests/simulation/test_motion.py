"""The simulated body keeps its shape, and its movements are what their labels say."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest

from cricshot.errors import DataError
from cricshot.shots import SHOTS
from cricshot.simulation import body
from cricshot.simulation.body import BALL, FACE, GRIP, POINTS, TOE, Player, mirror
from cricshot.simulation.motion import FITTED, known_labels, load_scripts, perform, session
from cricshot.vision.pose import BONES, JOINTS

# A later shot goes last in the taxonomy, and need not have key poses.
SIXTEEN = [shot.name for shot in SHOTS[:16]]
STEP_S = 0.01


def points_of(motion):
    return motion.points(np.arange(0, motion.duration_s, STEP_S))


def lengths(points, a, b):
    return np.linalg.norm(points[:, a] - points[:, b], axis=-1)


def at_contact(label, player):
    motion = perform(label, np.random.default_rng(0), player, variety=0)
    [points] = motion.points(np.array([motion.actions[0].phases.contact]))
    return dict(zip(POINTS, points, strict=True))


def test_every_built_in_shot_has_a_motion():
    assert set(SIXTEEN) <= set(known_labels())


def test_the_fit_is_of_the_present_key_poses():
    for label, fit in tomllib.loads(FITTED.read_text()).items():
        assert list(fit) == ["spread", *load_scripts()[label][0].names]


@pytest.mark.parametrize("label", known_labels())
def test_bones_keep_their_length_and_nothing_sinks(label):
    # The trunk's sides are not bones: they stretch as the chest turns over the hips.
    rigid = [(a, b) for a, b in BONES if not ("shoulder" in JOINTS[a] and "hip" in JOINTS[b])]
    for seed in range(3):
        points = points_of(perform(label, np.random.default_rng(seed)))
        assert np.isfinite(points[:, :BALL]).all()
        assert max(np.ptp(lengths(points, *bone)) for bone in [*rigid, (GRIP, TOE)]) < 1e-6
        assert points[:, :FACE, 2].min() > 0


@pytest.mark.parametrize("label", SIXTEEN)
def test_a_stroke_is_played_with_both_hands_and_meets_the_ball(label):
    for seed in range(3):
        motion = perform(label, np.random.default_rng(seed))
        [action], points = motion.actions, points_of(motion)
        assert action.is_stroke
        assert np.linalg.norm(points[:, body.KNUCKLES] - points[:, [GRIP]], axis=-1).max() < 0.08
        assert (np.diff([*action.phases, action.end_s]) > 0).all()
        before, contact, after = motion.points(action.phases.contact + np.array([-0.1, 0, 0.1]))
        assert contact[BALL] == pytest.approx(contact[FACE], abs=0.04)
        assert before[BALL, 0] > contact[BALL, 0] + 0.5
        assert np.linalg.norm(after[BALL] - contact[BALL]) > 0.1


@pytest.mark.parametrize("label", ["cover_drive", "pull", "sweep", "walking", "running"])
def test_a_foot_on_the_ground_does_not_slide(label):
    toes = points_of(perform(label, np.random.default_rng(1), Player()))[:, body.TOES]
    speeds = np.linalg.norm(np.diff(toes[..., :2], axis=0), axis=-1) / STEP_S
    grounded = np.maximum(toes[1:, :, 2], toes[:-1, :, 2]) < 0.03
    assert grounded.any(axis=0).all()
    assert speeds[grounded].max() < 0.2 < speeds.max()


def test_strokes_have_the_shapes_that_name_them():
    drive, pull, cut, sweep, reverse, hook = (
        at_contact(label, Player())
        for label in ("cover_drive", "pull", "square_cut", "sweep", "reverse_sweep", "hook")
    )
    assert drive["left_toe"][0] > 0.6 > 0.3 > pull["left_toe"][0]
    assert (drive["bat_grip"] - drive["bat_toe"])[2] > 0.6 > (pull["bat_grip"] - pull["bat_toe"])[2]
    assert hook["ball"][2] > pull["ball"][2] > drive["ball"][2]
    assert cut["ball"][1] < -0.7
    assert sweep["right_knee"][2] < 0.25
    assert sweep["bat_toe"][1] < sweep["bat_grip"][1]
    assert reverse["bat_toe"][1] > reverse["bat_grip"][1]


def test_a_junior_swings_more_gently_and_holds_the_finish():
    def fastest_and_held(player):
        motions = [perform("cover_drive", np.random.default_rng(s), player) for s in range(8)]
        toes = [points_of(motion)[:, TOE] for motion in motions]
        speed = np.mean([np.linalg.norm(np.diff(t, axis=0), axis=-1).max() for t in toes]) / STEP_S
        return speed, np.mean([m.duration_s - m.actions[0].phases.finish for m in motions])

    fast, brief = fastest_and_held(Player())
    slow, long = fastest_and_held(Player(skill=0, tempo=0.6))
    assert 14 < fast < 25
    assert slow < 0.6 * fast
    assert long > 2 * brief


@pytest.mark.parametrize(
    ("fault", "point", "axis", "sign"),
    [
        ("head_falling", "head", 1, -1),
        ("off_balance", "head", 1, 1),
        ("low_elbow", "left_elbow", 2, -1),
        ("no_stride", "left_toe", 0, -1),
        ("bat_away", "bat_toe", 1, -1),
    ],
)
def test_a_fault_moves_what_it_names(fault, point, axis, sign):
    sound, faulty = (at_contact("cover_drive", Player(faults=f)) for f in ((), (fault,)))
    assert sign * (faulty[point] - sound[point])[axis] > 0.12


@pytest.mark.parametrize("label", ["flick", "switch_hit", "leaving", "bowling"])
def test_a_left_hander_is_the_mirror_image(label):
    player = Player.random(np.random.default_rng(0))
    right, left = (
        points_of(perform(label, np.random.default_rng(1), replace(player, hand=hand)))
        for hand in ("right", "left")
    )
    np.testing.assert_allclose(left, mirror(right), atol=1e-9)


def test_the_same_seed_gives_the_same_motion():
    one, again, other = (
        perform("pull", np.random.default_rng(seed)).points(np.linspace(0, 1, 5))
        for seed in (4, 4, 5)
    )
    np.testing.assert_array_equal(one, again)
    assert not np.allclose(one[:, :BALL], other[:, :BALL])


def test_a_session_is_one_unbroken_movement():
    rng, shots = np.random.default_rng(0), ["helicopter", "sweep", "cover_drive"]
    motion = perform([*session(shots, rng), "walking", "running"], rng)
    assert [action.label for action in motion.actions if action.is_stroke] == shots
    assert [a.start_s for a in motion.actions[1:]] == [a.end_s for a in motion.actions[:-1]]
    points = points_of(motion)
    assert np.linalg.norm(np.diff(points[:, body.HIPS], axis=0), axis=-1).max() / STEP_S < 6
    for action in motion.actions:
        if action.label == "lowering":
            toe = points[round(action.start_s / STEP_S) : round(action.end_s / STEP_S), TOE]
            assert np.linalg.norm(np.diff(toe, axis=0), axis=-1).sum() < 5


@pytest.mark.parametrize(
    ("labels", "player", "message"),
    [
        ("dilscoop", None, "no key poses for 'dilscoop'"),
        ([], None, "at least one"),
        (["pull", "golf"], None, "both bat and club"),
        ("pull", Player(faults=("yips",)), "no fault called 'yips'"),
    ],
)
def test_what_cannot_be_performed_is_named(labels, player, message):
    with pytest.raises(DataError, match=message):
        perform(labels, np.random.default_rng(0), player)
