from dataclasses import replace

import numpy as np
import pytest

from cricshot.video.reader import read_clip
from cricshot.video.writer import open_writer
from cricshot.vision.sound import DELAY_S, MOST_MOVE_S, listen
from tests.sounds import at_level, clock, drums, hiss, knocks, music, placed, seen_at, sounding
from tests.videos import clip_of, scene

SEEN, DUE_S = seen_at(2), 2 + DELAY_S
QUIET = hiss(4)
HIT = QUIET + knocks(4, [DUE_S])
HUM = at_level(np.sin(2 * np.pi * np.outer([200, 400, 600], clock(4))).sum(axis=0), -35)
ECHO = placed(4, [(DUE_S, hiss(1, -28, seed=1) * 10 ** (-3 * clock(1)))])


@pytest.mark.parametrize(
    ("late_s", "move_s"), [(0, 0), (0.04, 0.02), (-0.04, -0.02), (0.09, MOST_MOVE_S), (0.15, 0)]
)
def test_a_knock_is_met_half_way_if_it_is_in_step(late_s, move_s):
    heard = listen(clip := sounding(QUIET + knocks(4, [DUE_S + late_s])), SEEN)
    assert (heard.heard, heard.score) == (True, SEEN.score)
    assert heard.stroke == replace(SEEN.stroke, contact_s=pytest.approx(2 + move_s, abs=0.003))
    assert listen(clip, heard) is heard


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        pytest.param(HIT + HUM, True, id="a hit beside a fan"),
        pytest.param(HIT + ECHO, True, id="a hit indoors"),
        pytest.param(HIT - QUIET, True, id="a hit with the hiss removed"),
        pytest.param(HIT + knocks(4, [1.8, 2.5], 0.1), True, id="a bounce, a hit and the net"),
        pytest.param(QUIET, False, id="a shadow stroke"),
        pytest.param(QUIET + HUM, False, id="a shadow stroke beside a fan"),
        pytest.param(QUIET + knocks(4, [0.7]), False, id="a tap and a shadow stroke"),
        pytest.param(0 * QUIET, None, id="silence"),
        pytest.param(hiss(4, -95), None, id="a dead microphone"),
        pytest.param(hiss(2), None, id="sound that ends too soon"),
        pytest.param(hiss(4, -20), None, id="din"),
        pytest.param(hiss(4, -70) + knocks(4, [DUE_S], 0.02), None, id="too faint for a hit"),
        pytest.param(QUIET + knocks(4, [DUE_S + 0.35]), None, id="sound out of step"),
        pytest.param(HIT + knocks(4, [1.2]), None, id="the next net"),
        pytest.param(HIT + knocks(4, [DUE_S - 1, DUE_S + 1], 0.1), None, id="a stressed beat"),
        pytest.param(QUIET + knocks(4, [0.3, 1.5, 2.7, 3.9]), None, id="between beats"),
    ],
)
def test_what_is_heard(samples, expected):
    heard = listen(sounding(samples), SEEN)
    assert heard.heard is expected
    assert expected or heard.stroke == SEEN.stroke


@pytest.mark.parametrize("make", [music, drums])
def test_music_tells_nothing_at_any_level(make):
    for seed, decibels in enumerate(range(-45, -10, 5)):
        samples = at_level(make(4, np.random.default_rng(seed)), decibels) + hiss(4, -70)
        assert listen(sounding(samples), SEEN) is SEEN


def test_no_sound_and_slow_motion_change_nothing():
    assert listen(clip_of(scene(2), [0, 4]), SEEN) is SEEN
    assert listen(sounding(HIT), slow := seen_at(2, slowdown=4)) is slow


def test_contact_stays_where_it_was_given_and_within_its_track():
    clip = sounding(QUIET + knocks(4, [DUE_S + 0.08]))
    given = listen(clip, replace(SEEN, score=1))
    assert (given.heard, given.stroke) == (True, SEEN.stroke)
    short = replace(SEEN, track=replace(SEEN.track, times=np.array([1, 2.01])))
    assert listen(clip, short).stroke.contact_s == 2.01


def test_a_knock_is_heard_through_a_file(tmp_path):
    with open_writer(path := tmp_path / "a.mp4", (32, 16), 1, with_sound=True) as writer:
        for time_s, frame in enumerate(scene(4, 32, 16)):
            writer.write_frame(frame, time_s)
        writer.write_sound(np.float32([HIT, HIT]))
    heard = listen(read_clip(path), seen_at(1.96))
    assert (heard.heard, heard.stroke.contact_s) == (True, pytest.approx(1.98, abs=0.003))
