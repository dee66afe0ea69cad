"""The rules, comparisons and the feedback card."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from cricshot.errors import ArgumentError
from cricshot.reports.feedback_card import WIDTH, FeedbackCard, model_stroke
from cricshot.reports.technique import as_text
from cricshot.shots import SHOTS
from cricshot.simulation.coaching import exact_measures, model_strokes
from cricshot.technique.cues import judge
from cricshot.technique.geometry import POINT
from cricshot.technique.measures import METRICS, SPEED, Measure, metric_named
from cricshot.technique.pipeline import measure_stroke
from cricshot.technique.result import Comparison
from cricshot.technique.rules import RULES
from cricshot.vision.stroke import Overrides
from tests import fakes
from tests.technique.filmed import measured, read, stroke

DRIVE, CLIP = stroke(), fakes.grey_clip(9, 640, 360)


def judged(shot="cover_drive", **values):
    measures = [Measure(m, values.get(m.name), "Unseen.", error=4) for m in METRICS]
    return judge(measures, {shot: 1})


def names(cues):
    return [cue.measure for cue in cues]


@pytest.mark.parametrize(("fault", "view", "measure"), [
    ("head_falling", "front", "head_outside_line"),
    ("bat_away", "front", "bat_from_head"),
    ("low_elbow", "side", "elbow_lift"),
    ("no_stride", "side", "stride"),
])  # fmt: skip
def test_a_fault_gets_its_cue_and_the_model_stroke_is_praised_for_it(fault, view, measure):
    assert measure in names(measured(stroke(faults=(fault,)), view).cues)
    sound = measured(model_strokes("cover_drive", "right")[0], view)
    assert (sound.cues, measure in names(sound.strengths)) == ((), True)


@pytest.mark.parametrize("shot", [shot.name for shot in SHOTS])
def test_the_model_stroke_is_in_every_sound_range(shot):
    measures = judged(shot, **exact_measures(model_strokes(shot, "right")[0])).measures
    assert [m.name for m in measures if m.sound and not m.sound[0] <= m.value <= m.sound[1]] == []


def test_a_cue_must_pass_the_sound_range_by_more_than_the_error():
    [(low, _)] = (rule.sound for rule in RULES if rule.measure == "elbow_lift")
    found = [judged(elbow_lift=low - gap) for gap in (0, 3.9, 4.1)]
    assert [(len(f.strengths), len(f.cues)) for f in found] == [(1, 0), (0, 0), (0, 1)]
    assert f"give or take 4%. Sound is {low}% to" in found[2].cues[0].because
    assert judged("pull", elbow_lift=low - 9).cues == ()


def test_weight_that_is_dead_centre_is_a_strength():
    findings = judged(balance=0)
    assert (findings.cues, names(findings.strengths)) == ((), ["balance"])


def test_a_sound_balance_excuses_a_head_that_is_outside_the_line_by_two_errors_at_most():
    cases = ((13.9, 0), (14.1, 0), (13.9, 8))
    found = [judged(head_outside_line=head, balance=balance) for head, balance in cases]
    assert [names(f.cues) for f in found] == [[], ["head_outside_line"], ["head_outside_line"]]


@pytest.mark.parametrize(
    ("azimuth", "given", "view"),
    [(-60, None, "side"), (-60, "front", "front"), (-30, None, "front")],
)
def test_an_oblique_camera_gets_the_nearer_view_unless_one_is_given(
    monkeypatch, azimuth, given, view
):
    estimates = read(DRIVE, azimuth=azimuth)
    monkeypatch.setattr("cricshot.technique.pipeline.load_pose_estimator", lambda: None)
    monkeypatch.setattr("cricshot.technique.pipeline.estimate_poses", lambda *_: estimates)
    found = replace(fakes.analysis(), view="front", hand="right")
    found = replace(found, strokes=(found,))
    technique = measure_stroke(Mock(), CLIP, found, Overrides(view=given), "cover_drive")
    assert [stroke.view for stroke in technique.analysis.strokes] == [view]
    assert (technique.view, technique["stride"].value is not None) == (view, view == "side")


def test_a_short_stride_is_a_fault_only_where_the_back_foot_is_known_to_have_stayed():
    assert names(judged(stride=20, back_foot_back=1).cues) == ["stride"]
    assert judged(stride=20, back_foot_back=18).cues == ()
    assert judged(stride=20).cues == ()
    assert "Feet movement" in judged(stride=20).unmeasured


def test_every_aspect_has_a_rule_and_none_judges_a_speed():
    metrics = [metric_named(rule.measure) for rule in RULES]
    assert len({metric.aspect for metric in metrics}) == 8
    assert SPEED not in {metric.unit for metric in metrics}


def unsure(motion, view, **probabilities):
    found = {"status": "uncertain", "shot": next(iter(probabilities))}
    return measured(motion, view, probabilities=probabilities, **found)


def test_an_unsure_shot_keeps_only_the_rules_that_its_rivals_share():
    shared = unsure(stroke("pull"), "front", pull=0.55, hook=0.45)
    mixed = unsure(stroke("pull"), "front", pull=0.55, flick=0.45)
    assert (shared["bat_angle"].sound, mixed["bat_angle"].sound) == ((40, 90), None)
    assert "say which it is" in mixed.notes[0]


def test_a_faulty_drive_that_is_taken_for_a_cut_is_judged_as_a_drive_and_a_cut_is_not():
    chances = {"square_cut": 0.8, "cover_drive": 0.2}
    drive = unsure(away := stroke(faults=("bat_away",)), "front", **chances)
    assert (drive.reference_shot, "bat_from_head" in names(drive.cues)) == ("cover_drive", True)
    assert "judged as one" in drive.notes[0]
    cut = unsure(stroke("square_cut"), "front", **chances)
    assert (cut.reference_shot, cut.cues, cut.notes) == ("square_cut", (), ())
    assert measured(away, shot="square_cut").reference_shot == "square_cut"


def test_a_drive_that_is_surely_called_a_cut_is_not_told_to_swing_across():
    sure = measured(stroke(), shot="square_cut")
    assert (sure.cues, sure["bat_angle"].sound) == ((), None)
    assert "say which it is" in sure.notes[0]
    assert measured(stroke("square_cut"), shot="square_cut")["bat_angle"].sound == (40, 90)


def test_a_doubted_drive_loses_its_rules_and_gets_no_other_shots():
    cut = unsure(stroke("square_cut"), "front", cover_drive=0.8, sweep=0.2)
    assert (cut.reference_shot, cut.cues) == ("cover_drive", ())
    assert [m.name for m in cut.measures if m.sound] == ["finish_balance"]


def test_nothing_measured_is_no_pass():
    technique = measured(DRIVE, estimates=read(DRIVE, focal=0.7))
    card = FeedbackCard.of(CLIP, technique)
    assert (len(technique.not_measured), technique.curves) == (8, {})
    assert [verdict.text for verdict in card.verdicts] == ["Not enough to say."] * 2
    assert card.details[0].text.endswith("too small in the picture. Film from closer.")
    assert "Could not measure" in as_text(technique)
    assert ": the batter is too small in the picture. Film " in as_text(technique)


def test_speed_is_withheld_while_the_pace_of_slow_motion_is_a_guess():
    assert "give the slowdown" in measured(DRIVE, "side", slowdown=4)["hand_speed"].reason
    assert measured(DRIVE, "side", slowdown=4, given=Overrides(slowdown=4))["hand_speed"].value > 1


def test_two_strokes_differ_clearly_only_beyond_their_errors_and_from_one_side():
    first = measured(DRIVE, "side")
    rows = Comparison(first, measured(stroke(faults=("no_stride",)), "side")).differences
    assert {"stride", "stance_width"} & {row.first.name for row in rows if row.clear} == {"stride"}
    assert all(row.value is None for row in Comparison(first, measured(DRIVE)).differences)


@pytest.mark.parametrize(("hand", "azimuth"), [("right", -90), ("right", 90), ("left", 90)])
def test_the_model_stroke_faces_the_way_that_the_player_does(hand, azimuth):
    motion = stroke(hand=hand)
    technique = measured(motion, "side", read(motion, "side", azimuth=azimuth))
    feet = [POINT["back_ankle"], POINT["front_ankle"]]
    player, model = technique.key_frames[2].points, model_stroke(technique, "contact")[1]
    assert np.diff(player[feet, 0]) * np.diff(model[feet, 0]) > 0


def test_the_card_calls_the_model_stroke_by_a_noun():
    card = FeedbackCard.of(CLIP, measured(stroke("defensive"), "side"))
    assert card.pictures[1][0] == "Simulated defensive shot"


def test_the_card_has_a_strength_a_cue_its_drill_and_the_note():
    technique = measured(stroke(faults=("low_elbow",)), "side")
    card, [cue] = FeedbackCard.of(CLIP, technique), technique.cues
    assert [v.text for v in card.verdicts] == [technique.strengths[0].advice, cue.advice]
    assert [caption for caption, _ in card.pictures] == ["You, at contact", "Simulated cover drive"]
    assert card.details[0][:2] == ("Drill", cue.drill)
    plain, noted = card.draw(), card.draw("x" * 100)
    assert (noted.width, noted.height > plain.height + 80) == (WIDTH, True)
    with pytest.raises(ArgumentError, match="No font on this machine"):
        card.draw("\U000f0000")
    assert len(FeedbackCard.of(CLIP, replace(technique, reference_shot="my_shot")).pictures) == 1


def test_only_the_card_of_a_guess_asks_which_shot_was_meant():
    guessed = unsure(DRIVE, "side", cover_drive=0.8, sweep=0.2)
    cards = (FeedbackCard.of(CLIP, technique) for technique in (guessed, measured(DRIVE, "side")))
    assert [card.details[-1].heading == "Another shot?" for card in cards] == [True, False]
