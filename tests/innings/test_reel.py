"""The highlight reel: its choice of strokes, its captions, its crop and its size."""

from types import SimpleNamespace

import numpy as np
import pytest

from cricshot.errors import DataError
from cricshot.innings import following
from cricshot.innings.entries import Filter
from cricshot.innings.following import follow_striker
from cricshot.innings.shot_list import Library
from cricshot.innings.view import ShotListView
from cricshot.reports.lettering import Caption, can_draw
from cricshot.reports.reel import Reel, caption_lines, strokes_to_cut
from cricshot.video.clip import Clip, DrawnPicture
from cricshot.video.reader import read_clip
from cricshot.vision.framing import Framing
from cricshot.vision.tracking import Track
from tests import videos
from tests.innings_fakes import AWKWARD_NAMES, fake_record, scored


def test_the_best_are_those_with_most_runs_and_stay_in_order(shot_list, tmp_path):
    def best(count):
        return [s.entry for s in strokes_to_cut([ShotListView.of(shot_list)] * 2, count)]

    assert [entry.contact_s for entry in best(3)] == [2, 10, 18]
    scored(shot_list, tmp_path)
    assert [entry.contact_s for entry in best(1)] == [10]
    assert [caption_lines(entry) for entry in best(None)][:3] == [
        ["Ana", "Pull · 4 runs"],
        [AWKWARD_NAMES[1], "Cover drive · 6 runs"],
        [AWKWARD_NAMES[1], "Bowled"],
    ]


def test_a_caption_stays_in_the_picture_and_draws_no_empty_box():
    def drawn(name):
        return Caption([name], (360, 640), "#ff0000").over(np.zeros((640, 360, 3), np.uint8))

    long = drawn("W" * 60)
    assert (long[..., 1].max() > 150, long[:, -8:].max(), long[:500].max()) == (True, 0, 0)
    # A long name is cut short, and so keeps most of the height of a short one.
    assert long[..., 2].any(axis=1).sum() > 0.6 * drawn("W")[..., 2].any(axis=1).sum()
    assert (drawn("Zoë") != drawn("Zoe")).any()
    assert (can_draw("Pull · 4 runs"), can_draw("Ana \U0010fffd")) == (True, False)


def test_a_reel_of_two_videos_keeps_to_its_cap(shot_list, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (90, 96, 128, 3), np.uint8)
    other = Library(tmp_path).open(videos.encode(tmp_path / "noise.mp4", noise, fps=30))
    other.record([fake_record(1.5, "cover_drive")], model_id="one", batter="\U00013000\U00012000")
    views = [ShotListView.of(shots, Filter(["cover_drive"])) for shots in (other, shot_list)]
    path = tmp_path / "reel.mp4"
    Reel().write(path, views)
    assert path.stat().st_size > 400_000
    notes = Reel(most_mb=0.25).write(path, views)
    assert 50_000 < path.stat().st_size <= 250_000
    assert videos.beeps(path) == pytest.approx([3 + 1.88], abs=0.03)
    assert len(notes) == (not can_draw(other.state().batter))
    with pytest.raises(DataError, match=r"keep the best 1, or allow 0\.3 MB"):
        Reel(most_mb=0.2).write(tmp_path / "small.mp4", views)
    assert not (tmp_path / "small.mp4").exists()


def test_a_video_that_adds_nothing_to_the_reel_is_named(shot_list, tmp_path):
    other = Library(tmp_path).open(videos.encode(tmp_path / "away.mp4", videos.scene(50, 64, 48)))
    other.record([fake_record(1.0)], model_id="one")
    views = [ShotListView.of(s, Filter(runs=[6])) for s in (scored(shot_list, tmp_path), other)]
    notes = Reel(captioned=False).write(tmp_path / "reel.mp4", views)
    assert notes == ["No stroke of away.mp4 passes the filter."]


def test_the_portrait_crop_follows_a_batter_across_the_picture(pipeline, pull_clip):
    clip = read_clip(pull_clip)
    analysis = pipeline.analyse(clip, "")
    shifts = (100 + 150 * clip.times).astype(int)
    rolled = [np.roll(clip.rgb(i), shift, axis=1) for i, shift in enumerate(shifts)]
    panned = Clip([DrawnPicture(clip[0].size, frame.copy) for frame in rolled], clip.times)
    crop = follow_striker(panned, analysis.stroke.contact_s, pipeline)
    boxes = np.array([analysis.evidence.track.box_at(time) for time in clip.times])
    assert crop.centres[:, 0] == pytest.approx(boxes[:, ::2].mean(axis=1) + shifts, abs=60)
    assert np.ptp(crop.centres[:, 0]) > 100
    assert crop.of(rolled[0], 0, (90, 160)).shape == (160, 90, 3)


@pytest.mark.parametrize("framing", [Framing(tilt=20), Framing(turns=1, tilt=-20)])
def test_the_portrait_crop_holds_a_batter_in_a_tilted_picture(framing, monkeypatch):
    frame = np.zeros((600, 800, 3), np.uint8)
    frame[195:205, 595:605] = 255
    clip = Clip([DrawnPicture((800, 600), frame.copy)] * 3, np.arange(3) / 10)
    middle = np.argwhere(framing.image(frame)[..., 0]).mean(axis=0)[::-1]
    boxes = np.tile([*middle - 40, *middle + 40], (3, 1))
    found = SimpleNamespace(track=Track(clip.times, boxes, np.ones(3), framing))
    bundle = SimpleNamespace(finder=None, spotter=SimpleNamespace(localise_near=lambda *_: found))
    monkeypatch.setattr(following, "striker_tracks", lambda *_: [])
    shown = follow_striker(clip, 0.1, SimpleNamespace(bundle=bundle)).of(frame, 1, (90, 160))
    assert np.argwhere(shown[..., 0]).mean(axis=0) == pytest.approx([79.5, 44.5], abs=2)
