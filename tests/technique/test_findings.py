"""From measures to their places among other strokes, cues, and comparisons."""

import json
from dataclasses import replace

import numpy as np
import pytest

from cricshot.errors import CricShotError
from cricshot.reports.technique import as_text
from cricshot.shots import SHOTS, find_shot
from cricshot.technique import cues, drawing
from cricshot.technique.body import OFFSETS_S, Body
from cricshot.technique.geometry import JOINT
from cricshot.technique.measures import METRICS
from cricshot.technique.pipeline import measure_body
from cricshot.technique.reference import FEWEST_STROKES, Distribution, load_reference
from cricshot.technique.result import Comparison
from cricshot.vision.pose import in_frame
from cricshot.vision.stroke import Overrides, Stroke
from tests import fakes
from tests.technique.mannequin import Posture, film

CLIP = fakes.grey_clip(len(OFFSETS_S), 1280, 720)
KNEES = {"front_knee_bend": Distribution.of(np.linspace(50, 90, 41))}
REFERENCE = {"pull": KNEES, "sweep": KNEES}
USUAL = Stroke(0, 0.72, 0.9, 1.22)


def measured(
    bend=20,
    status="shot",
    slowdown=1,
    view="front",
    reference=REFERENCE,
    given=Overrides(),
    shot=None,
    stroke=USUAL,
    **filming,
):
    body = Body.of(film(Posture(front_knee=bend), **filming))
    analysis = replace(fakes.analysis(status=status), stroke=stroke, view=view, slowdown=slowdown)
    return measure_body(analysis, body, CLIP, reference, given, shot)


def test_a_value_is_placed_among_strokes_of_its_shot():
    technique = measured(bend=60)
    reference = technique["front_knee_bend"].to_dict()["reference"]
    assert reference == {"percentile": 25, "strokes": 41, "quartiles": [60, 70, 80]}
    assert technique["balance"].rank is None
    assert measured(bend=95)["front_knee_bend"].rank.text == "above all 41 strokes"
    assert "25th percentile of 41 strokes" in as_text(technique)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"shot": "scoop"}, "Too few"),
        ({"view": None}, "say which"),
        ({"view": "side"}, "bowler's end"),
        ({"view": "behind"}, "bowler's end"),
    ],
)
def test_no_place_is_given_among_strokes_that_are_few_or_filmed_otherwise(change, note):
    technique = measured(**change)
    assert technique["front_knee_bend"].rank is technique.reference_shot is None
    assert note in technique.notes[0]


def test_a_cue_names_its_measurement():
    [cue] = measured(shot="sweep").cues
    assert cue.measure == "front_knee_bend"
    assert cue.because.startswith("Front knee bend is 20°")
    assert cue.because.endswith("41 training strokes of the sweep it is 60° to 80°.")


def test_a_cue_needs_a_clear_gap_and_the_right_shot():
    assert measured(bend=52, shot="sweep").cues == ()
    assert measured(bend=130, shot="sweep").cues == ()
    assert measured().cues == ()


def test_nothing_measured_is_no_all_clear():
    [note] = measured(height_px=lambda offset_s: 40).notes
    assert "Too few values" in note


def test_the_shipped_reference_can_fault_a_sweep_on_a_straight_leg():
    technique = measured(bend=5, shot="sweep", reference=load_reference())
    assert "front_knee_bend" in [cue.measure for cue in technique.cues]
    assert "Cues for B" in as_text(Comparison(measured(), technique))


def test_a_guessed_pace_gives_no_cue_from_a_phase_that_it_moves():
    leans = {"pull": {"stance_lean": Distribution.of(np.linspace(0, 10, 30))}}
    assert not measured(slowdown=2, reference=leans).cues
    assert measured(slowdown=2, reference=leans, given=Overrides(slowdown=2)).cues


def test_a_tiny_batter_has_no_curves():
    assert measured().curves
    assert not measured(height_px=lambda offset_s: 40).curves


def test_a_guessed_shot_gets_no_cues():
    leans = {"pull": {"stance_lean": Distribution.of(np.linspace(0, 10, 30))}}
    assert measured(reference=leans).cues
    assert not measured(status="uncertain", reference=leans).cues
    assert measured(status="uncertain", reference=leans, shot="pull").cues


def test_speed_is_withheld_while_the_pace_of_slow_motion_is_a_guess():
    assert "slowdown" in measured(slowdown=2)["hand_speed"].reason
    assert measured(slowdown=2, given=Overrides(slowdown=2))["hand_speed"].value is not None


def test_slow_hands_raise_the_question_of_slow_motion():
    assert "slow motion" in measured().notes[-1]
    assert "slow motion" not in " ".join(measured(given=Overrides(slowdown=1)).notes)


@pytest.mark.parametrize("slowdown", [0, -2, 0.5, 1e9, float("nan")])
def test_a_slowdown_that_cannot_be_is_refused(slowdown):
    with pytest.raises(CricShotError, match="from 1 to"):
        Overrides(slowdown=slowdown)


def test_the_shipped_reference_and_the_cues_name_real_measures_and_shots():
    for shot, distributions in load_reference().items():
        assert find_shot(shot)
        assert set(distributions) <= {metric.name for metric in METRICS}
        assert all(
            distribution.strokes >= FEWEST_STROKES for distribution in distributions.values()
        )
    names = {metric.name for metric in METRICS}
    traits = {None, *(trait for shot in SHOTS for trait in shot.traits)}
    assert all(name in names and trait in traits for name, _, trait, _ in cues._ADVICE)


def test_two_strokes_differ_clearly_only_beyond_the_tolerance():
    comparison = Comparison(measured(bend=20, bat_angle=10), measured(bend=36))
    found = {
        row["name"]: row for row in json.loads(json.dumps(comparison.to_dict()))["differences"]
    }
    assert (found["front_knee_bend"]["value"], found["front_knee_bend"]["clear"]) == (16, True)
    assert (found["stance_knee_bend"]["value"], found["stance_knee_bend"]["clear"]) == (8, False)
    assert found["bat_angle"]["value"] is None
    assert found["bat_angle"]["reason"].startswith("B: The bat could not")
    assert "+8° (within tolerance)" in as_text(comparison)


def test_strokes_filmed_from_different_sides_are_not_subtracted():
    differences = Comparison(measured(), measured(view="side")).differences
    assert {difference.value for difference in differences} == {None}


@pytest.mark.parametrize("left_handed", [False, True])
def test_the_skeleton_is_drawn_where_the_batter_is(left_handed):
    readings = film(left_handed=left_handed)
    frame = measured(left_handed=left_handed).frames[readings.contact]
    seen = in_frame(readings.poses[0], readings.squares)[readings.contact]
    front_knee = JOINT["back_knee" if left_handed else "front_knee"]
    assert frame.joints[JOINT["front_knee"]] == pytest.approx(seen[front_knee, :2], abs=0.1)
    x, y = (seen[front_knee, :2] - frame.square[:2]) * drawing.SIZE / np.ptp(frame.square[::2])
    assert drawing.picture(CLIP, frame)[round(y), round(x), 2] > 240


@pytest.mark.parametrize(
    ("slowdown", "stroke", "offsets_s"),
    [
        (1, Stroke(0, 0.73, 0.9, 1.22), [-0.68, -1 / 6, 0, 0.33]),
        (1, Stroke(0, 0.55, 0.9, 1.5), [-0.68, -0.35, 0, 0.42]),
        (2, Stroke(0, 0.56, 0.9, 1.54), [-0.68, -1 / 6, 0, 0.33]),
    ],
    ids=["usual", "gentle", "slow motion"],
)
def test_the_key_frames_are_at_the_strokes_own_events(slowdown, stroke, offsets_s):
    found = measured(slowdown=slowdown, stroke=stroke).key_frames
    assert [frame.offset_s for frame in found] == pytest.approx(offsets_s)


def test_a_phase_that_the_clip_lacks_has_no_key_frame():
    assert tuple(frame.phase for frame in measured().key_frames) == drawing.KEY_PHASES
    late = measured(offsets_s=OFFSETS_S[4:])
    assert tuple(frame.phase for frame in late.key_frames) == drawing.KEY_PHASES[1:]
    assert drawing.strip(CLIP, late).shape[1] == 4 * drawing.SIZE
