"""Replays, on a drawn batter who swings before a fixed camera."""

import cv2
import numpy as np
import pytest

from cricshot.innings.replays import Sighting, Signature, match_footage, with_replay_marked
from cricshot.vision.framing import Framing
from cricshot.vision.stroke import Stroke, StrokeProposal
from cricshot.vision.tracking import Track
from tests.innings_fakes import fake_record
from tests.videos import clip_of

BLUE, YELLOW, GRASS, CONCRETE = (30, 60, 200), (240, 220, 40), (70, 150, 60), (170, 170, 180)
NOISE = cv2.resize(np.random.default_rng(0).normal(0, 12, (12, 20)), (200, 120))[..., None]


def drawn(t, ball, kit, ground):
    """The picture `t` seconds after contact. The feet and the swing differ from ball to ball."""
    rng, frame = np.random.default_rng(ball), (NOISE + ground).clip(0, 255).astype(np.uint8)
    hips, hands, foot = np.array([[100, 62], [100, 52], [108, 88]]) + np.cumsum(
        rng.normal(0, 5, (3, 2)) * np.sin(rng.uniform(4, 9, (3, 2)) * t + rng.uniform(0, 6)), axis=0
    )
    toe = hands + 24 * np.array([np.sin(7 * t), np.cos(7 * t)])
    limbs = [(hips, hips - (0, 22), kit, 15), (hips, foot, kit, 7), (hips, (92, 88), kit, 7)]
    for *ends, colour, width in [*limbs, (hands, toe, (250, 240, 220), 4)]:
        cv2.line(frame, *np.int32(np.multiply(ends, 16)), colour, width, cv2.LINE_AA, 4)
    return frame


def signature(ball=1, zoom=1, slowdown=1, kit=BLUE, ground=GRASS, late_s=0, turns=0, length_s=1):
    """Its contact is found `late_s` late, its pace 20% wrong and its box a little astray."""
    moments = np.arange(-length_s / 2, length_s / 2, 0.04 / slowdown)
    shift = (1 - zoom) * np.array([95, 60])
    warp = np.column_stack([np.eye(2) * zoom, shift])
    frames = (cv2.warpAffine(drawn(t, ball, kit, ground), warp, (200, 120)) for t in moments)
    clip = clip_of([np.rot90(frame, -turns) for frame in frames], moments * slowdown)
    box = (np.array([84, 30, 116, 92]) + late_s * np.array([30, -40, 50, 20])) * zoom
    boxes = np.tile(box + np.tile(shift, 2), (len(clip), 1))
    track = Track(clip.times, boxes, np.ones(len(clip)), Framing(turns))
    stroke, stretch = Stroke(*[(length_s / 2 + late_s) * slowdown] * 4), max(1, 0.8 * slowdown)
    made = Signature.of(clip, StrokeProposal(track, stroke, 1, -1, stretch, (stretch, stretch)))
    return Signature.from_bytes(made.to_bytes())


def sighting(contact_s, made, slowdown=1, view="front", **facts):
    """It comes a second after a change of camera, unless that is given."""
    facts = {"camera_since_s": contact_s - 1, "seems_slow": slowdown > 1} | facts
    return Sighting(fake_record(contact_s, slowdown=slowdown, view=view, **facts).prediction, made)


def verdict(new, *earlier):
    marked = with_replay_marked(new, earlier or [sighting(10, signature())])
    return marked.replay_of_s, marked.maybe_replay_of_s


REPLAY, MAYBE, STROKE = (10, None), (None, 10), (None, None)
FIXED, SLOW = {"camera_since_s": 0}, {"slowdown": 4}


@pytest.mark.parametrize(("zoom", "slowdown", "turns"), [(1, 1, 1), (1.3, 2, 0), (1.7, 8, 0)])
def test_the_same_footage_is_matched_at_any_size_and_pace(zoom, slowdown, turns):
    again = signature(zoom=zoom, slowdown=slowdown, late_s=0.08, turns=turns)
    match = match_footage(again, signature())
    assert match.likeness > 0.9
    assert (match.zoom, match.slowdown) == pytest.approx((zoom, slowdown), rel=0.1)


@pytest.mark.parametrize(
    ("pictures", "facts", "expected"),
    [
        pytest.param({}, {}, REPLAY, id="same footage after a cut"),
        pytest.param({"zoom": 1.2}, FIXED, REPLAY, id="enlarged, with no cut seen"),
        pytest.param({}, FIXED, MAYBE, id="same footage from a fixed camera"),
        pytest.param({"length_s": 0.1}, {}, STROKE, id="too few frames"),
        pytest.param({"ball": 2}, FIXED, STROKE, id="drill"),
        pytest.param({"ball": 2}, {}, STROKE, id="next ball"),
        pytest.param({"ball": 2}, SLOW | FIXED, STROKE, id="slow, from a fixed camera"),
        pytest.param({"ball": 2}, SLOW, REPLAY, id="slow"),
        pytest.param({"ball": 2}, {"slowdown": 2}, MAYBE, id="a little slow"),
        pytest.param({"ball": 2}, SLOW | {"hand": "left"}, MAYBE, id="other hand"),
        pytest.param({"ball": 2}, SLOW | {"shot": "sweep"}, MAYBE, id="other shot"),
        pytest.param({"ball": 2}, SLOW | {"shot": "sweep", "view": "side"}, REPLAY, id="slow side"),
        pytest.param({"ball": 2}, {"view": "side"}, MAYBE, id="side-on at life speed"),
        pytest.param({"ball": 2, "kit": YELLOW}, SLOW, STROKE, id="other kit"),
        pytest.param({"ball": 2, "ground": CONCRETE}, SLOW, STROKE, id="other ground"),
    ],
)
def test_what_is_taken_for_a_replay(pictures, facts, expected):
    assert verdict(sighting(20, signature(**pictures), **facts)) == expected


def test_a_replay_comes_soon_and_points_to_the_first_showing():
    same, other = signature(), signature(ball=2)
    assert verdict(sighting(60, other, **SLOW)) == verdict(sighting(101, same)) == STROKE
    assert verdict(sighting(101, same), sighting(20, same, replay_of_s=10)) == REPLAY
    live, doubtful = sighting(10, same), sighting(20, signature(ball=3), 2, maybe_replay_of_s=10)
    assert verdict(sighting(30, other, **SLOW), live, doubtful) == REPLAY
    assert verdict(sighting(20, same), sighting(10, None)) == STROKE
