"""Which frames are read, and what the bat finder makes of its maps."""

from dataclasses import replace

import numpy as np
import pytest

from cricshot.technique.body import estimate_poses
from cricshot.vision.bat import CELLS, load_bat_finder
from cricshot.vision.framing import Framing
from cricshot.vision.stroke import Stroke, StrokeProposal
from tests import fakes
from tests.videos import clip_of


def middle(crops):
    return np.full((len(crops), 3, 2), 0.5)


def read(slowdown=1, reach=0, events=(0.2, 0.43, 0.61, 0.9), framing=Framing(), bats=middle):
    clip, track = fakes.grey_clip(), fakes.still_track()
    slow = clip_of(map(clip.rgb, range(len(clip))), clip.times * slowdown)
    track = replace(track, times=track.times * slowdown, framing=framing)
    proposal = StrokeProposal(track, Stroke(*np.multiply(events, slowdown)), 1, -1, slowdown)
    return estimate_poses(slow, proposal, fakes.dancer, bats, reach)


def test_a_gentle_strokes_finish_is_read_too():
    assert read(events=(0, 0.02, 0.2, 0.52)).offsets_s[-1] == pytest.approx(0.42, abs=0.021)
    assert read(events=(0, 0.02, 0.2, 0.92)).offsets_s[-1] == pytest.approx(0.72)


def test_the_bat_and_the_pose_are_read_in_the_framed_clip():
    def bats(crops):
        assert (crops == 180).all()
        return middle(crops)

    assert read(framing=Framing(1, 2, 2, 2), bats=bats).size == (180, 320)


def test_slow_motion_is_read_in_the_batters_own_time():
    life, slow = read(), read(slowdown=4)
    assert life.offsets_s[life.contact] == pytest.approx(-0.01)
    assert slow.frames.tolist() == life.frames.tolist()
    assert slow.offsets_s == pytest.approx(life.offsets_s)


@pytest.mark.parametrize(("reach", "frames"), [(0, [15]), (1, [14, 15, 16])])
def test_the_bat_is_looked_for_round_contact(reach, frames):
    readings = read(reach=reach)
    assert readings.frames[np.isfinite(readings.bats).all(axis=(1, 2))].tolist() == frames
    assert readings.helmet == pytest.approx(readings.squares[0].reshape(2, 2).mean(axis=0), abs=0.5)


def maps(*cells):
    """Logits that put the grip, the toe and the helmet each in a (column, row), or nowhere."""
    logits = np.full((1, 4, CELLS, CELLS), -20.0)
    for part, cell in enumerate(cells):
        if cell:
            logits[0, part, cell[1], cell[0]] = 20
    return logits


@pytest.mark.parametrize(("toe", "found"), [((4, 27), True), (None, False), ((17, 19), False)])
def test_a_bat_needs_both_ends_and_some_length(monkeypatch, toe, found):
    monkeypatch.setattr(load_bat_finder(), "logits", lambda logits: logits)
    filmed = maps((18, 18), toe, (20, 9))
    [places] = load_bat_finder().locate(filmed, filmed[..., ::-1]) * CELLS - 0.5
    expected = [(18, 18), toe] if found else [(np.nan, np.nan)] * 2
    assert places == pytest.approx(np.array([*expected, (20, 9)]), abs=0.01, nan_ok=True)
