"""A live session with the shipped model, on real strokes."""

import csv
import json
import signal
from contextlib import closing

import numpy as np
import pytest

from cricshot.cli.main import main
from cricshot.errors import VideoError
from cricshot.features import sport
from cricshot.innings.shot_list import Library
from cricshot.live import feed as feeds
from cricshot.live import sources
from cricshot.live.feed import Feed
from cricshot.live.recording import AFTER_S, BEFORE_S, Recording
from cricshot.live.session import Call, LiveSession, Skeleton
from cricshot.players.sources import find_sources
from cricshot.video.picture import Orientation
from cricshot.video.reader import read_clip
from cricshot.video.source import read_pictures
from cricshot.vision.keypoints import HEAD
from cricshot.wording import UNCHECKED
from cricshot.workspace import workspace_folder
from tests import videos


class Lockstep(Feed):
    """Gives each frame only when it is asked for, so that a slow machine drops none."""

    def __init__(self, pictures):
        super().__init__("test")
        self.pictures, self.now_s = iter(pictures), 0

    def take(self):
        while not self.backlog_s and (timed := next(self.pictures, None)):
            self.put(*timed)
            self.now_s = timed[0]
        return super().take() if self.backlog_s else None


def test_strokes_are_called_once_and_soon_across_a_gap_and_are_saved(pipeline, reel, tmp_path):
    lost_s, back_s = reel.contacts_s[0] + 0.3, reel.contacts_s[1] - 1.7
    feed = Lockstep(timed for timed in read_pictures(reel.path) if not lost_s < timed[0] < back_s)
    with closing(Recording(tmp_path, pipeline)) as recording:
        session = LiveSession(pipeline, feed, recording)
        calls = [(call.analysis, feed.now_s) for call in session.follow()]
        shots = recording.save(Library(tmp_path / "scans"))
    assert [one.contact_s for one, _ in calls] == pytest.approx(reel.contacts_s, abs=0.15)
    assert [one.shot for one, _ in calls] == reel.shots
    assert max(now_s - one.contact_s for one, now_s in calls[1:]) < 0.6
    assert session.tally["pull"] == 2 and session.tally.total() == 4

    state, saved = shots.state(), read_clip(shots.video())
    assert state.finished and state.duration_s <= 4 * (BEFORE_S + AFTER_S)
    assert [entry.shot for entry in shots.entries()] == reel.shots
    whole = read_clip(reel.path)
    for entry, (one, _) in zip(shots.entries(), calls, strict=True):
        then = whole.rgb(whole.index_at(one.contact_s)).astype(int)
        near = saved.index_at(entry.contact_s) + np.arange(-3, 4)
        assert abs(np.argmin([np.abs(saved.rgb(i) - then).mean() for i in near]) - 3) <= 1


def test_a_crouch_for_a_scoop_is_not_called(pipeline, data_dir):
    *timed, (last_s, last) = read_pictures(data_dir / "clips/scoop/e076d36159.mp4")
    held = [(last_s + step / 30, last) for step in range(18)]
    assert [*LiveSession(pipeline, Lockstep(timed + held)).follow()] == []


@pytest.mark.parametrize("way", [Orientation(), Orientation(transpose=True, flip_x=True)])
def test_the_skeleton_lies_on_the_batter_in_the_picture_as_it_came(pipeline, pull_clip, way):
    clip = read_clip(pull_clip)
    evidence = pipeline.analyse(clip, "").evidence
    x, y = evidence.skeletons[0, HEAD, :2] / (clip.width, clip.height)
    still = clip[clip.index_at(evidence.times[0])].upright(way)
    feed = Lockstep((number / 10, still) for number in range(9))
    *_, last = events = list(LiveSession(pipeline, feed).follow(skeletons=True))
    assert isinstance(last, Skeleton) and not any(isinstance(e, Call) for e in events)
    place = (1 - y, x) if way.transpose else (x, y)
    assert last.keypoints[HEAD, :2] == pytest.approx(place, abs=0.03)


@pytest.mark.parametrize("saves", [False, True])
def test_the_command_prints_each_stroke_and_keeps_it_only_if_asked(
    pull_clip, tmp_path, capsys, monkeypatch, saves
):
    monkeypatch.setattr(feeds, "BACKLOG_S", 60)
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))
    out = tmp_path / "out"
    assert main(["live", str(pull_clip), "--json", *["--out", str(out)] * saves]) == 0
    printed = capsys.readouterr()
    [answer] = map(json.loads, printed.out.splitlines())
    assert (answer["shot"], answer["file"]) == ("pull", str(pull_clip))
    assert answer["latency_s"] > 0.3 and "1 stroke: Pull 1." in printed.err
    assert workspace_folder("scans").exists() == saves
    if saves:
        rows = csv.DictReader((out / "shots.csv").read_text("utf-8-sig").splitlines())
        assert [row["shot"] for row in rows] == ["pull"]
        [view] = find_sources(
            printed.err.partition("run: cricshot players file PLAYER ")[2].strip()
        )
        assert [entry.shot for entry in view.counted] == ["pull"]


def test_the_command_leaves_no_new_folder_when_it_saves_nothing(tmp_path, capsys):
    empty = videos.encode(tmp_path / "empty.mp4", videos.scene(10))
    (own := tmp_path / "own").mkdir()
    for source, status in ((empty, 0), (tmp_path / "missing.mp4", 1)):
        for out in (own / "nets" / "monday", own):
            assert main(["live", str(source), "--out", str(out)]) == status
            assert ("nothing was saved" in capsys.readouterr().err) == (status == 0)
            assert list(own.iterdir()) == []


@pytest.mark.parametrize("status", [0, 1], ids=["terminated", "broken"])
def test_a_session_that_is_cut_short_is_still_counted_and_saved(
    pull_clip, tmp_path, capsys, monkeypatch, status
):
    class CutShort(Lockstep):
        def take(self):
            if frame := super().take():
                return frame
            if status:
                raise VideoError("Unplugged.")
            assert signal.getsignal(signal.SIGTERM) != before
            return signal.raise_signal(signal.SIGTERM)

    before, pictures = signal.getsignal(signal.SIGTERM), list(read_pictures(pull_clip))
    end_s, last = pictures[-1]
    feed = CutShort(pictures + [(end_s + number / 10, last) for number in range(1, 10)])
    monkeypatch.setattr(sources, "open_feed", lambda _: closing(feed))
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))
    assert main(["live", "0", "--out", str(tmp_path / "out")]) == status
    assert "1 stroke: Pull 1." in capsys.readouterr().err
    assert (tmp_path / "out" / "shots.csv").exists()
    assert signal.getsignal(signal.SIGTERM) == before


def test_the_command_says_once_that_it_could_not_check_the_sport(reel, capsys, monkeypatch):
    feed = Lockstep(read_pictures(reel.path))
    monkeypatch.setattr(sources, "open_feed", lambda _: closing(feed))
    monkeypatch.setattr(sport, "DOUBTFUL_GATE", (0, 2))
    monkeypatch.setattr(sport, "sport_shares", lambda *_: "No network.")
    assert main(["live", "0"]) == 0
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) > 1
    assert printed.err.count(f"{UNCHECKED} No network.") == 1
