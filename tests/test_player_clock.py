"""Every time that a user sees is the one that a player shows, wherever the picture starts."""

import csv
import json
import sqlite3
from contextlib import closing
from xml.etree.ElementTree import parse

import numpy as np
import pytest

from cricshot.dataset.feedback import Outcome, send_checked
from cricshot.errors import DataError
from cricshot.explain.overlay import key_frames, marked_frame, replay_moments
from cricshot.innings.scanner import add_stroke, scan
from cricshot.innings.shot_list import DATABASE, Library, ShotList
from cricshot.innings.view import ShotListView
from cricshot.progress import silent
from cricshot.reports.explanation import draw_explanation
from cricshot.reports.innings import export_names, write_exports
from cricshot.technique.pipeline import measure_technique
from cricshot.video.clip import Clip
from cricshot.video.reader import read_clip
from cricshot.vision.stroke import Overrides
from cricshot.vision.tracking import Pointer
from tests import videos
from tests.innings_fakes import made_up_list

TIMES = np.arange(25) / 25
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}
IN_A_BROWSER = {
    "late-picture.mp4": {"times": TIMES + 2, "sound_s": 4},
    "late-picture.mkv": {"times": TIMES + 2, "sound_s": 4},
    # Chromium will not seek past the length of this one, although its clock runs on.
    "all-late.mp4": {"times": TIMES + 0.4, "beeps_s": [0.5]},
    "all-late.webm": {"times": TIMES + 5, "codec": "libvpx-vp9"},
    "fragmented.mp4": {"times": TIMES, "container_options": FRAGMENTED},
    "trimmed.mp4": {"times": TIMES - 0.2},
}
# Runs in the browser: a frame's number, from its bars, once the player is at that time.
NUMBER_AT = """async ([name, time]) => {
  const video = document.createElement("video"), eye = new OffscreenCanvas(8, 1).getContext("2d");
  video.src = URL.createObjectURL(await (await fetch(name)).blob());
  await new Promise((go) => (video.onloadeddata = go));
  video.currentTime = time;
  await new Promise((go) => (video.onseeked = go));
  // On a busy machine the frame may reach the player a moment after the event.
  let frame;
  for (let tries = 0; !frame && tries < 200; tries++)
    frame = await createImageBitmap(video).catch(() => new Promise((go) => setTimeout(go, 50)));
  eye.drawImage(frame, 0, 0, 8, 1);
  const bars = eye.getImageData(0, 0, 8, 1).data.filter((_, i) => i % 4 === 0);
  return bars.reduce((number, level) => 2 * number + (level > 127), 0);
}"""


@pytest.fixture(scope="module")
def late_picture(data_dir):
    """A pull whose picture starts 2 s after its sound. A player shows contact at 2.95 s."""
    return data_dir / "failing" / "late-picture.mp4"


def test_chromium_shows_a_frame_at_its_player_time(file_server, open_page):
    folder, url = file_server
    page = open_page(url)
    for name, how in IN_A_BROWSER.items():
        clip = read_clip(videos.encode(folder / name, videos.numbered(25), **how))
        shown = page.evaluate(NUMBER_AT, [name, clip.player_times[10] + 0.01])
        assert (name, shown) == (name, videos.number_shown(clip.rgb(10)))


@pytest.mark.parametrize(
    ("name", "how", "start_s"),
    [
        ("broadcast.ts", {"times": TIMES + 5000}, 0),
        ("late-picture.ts", {"times": TIMES + 2, "sound_s": 4}, 2.128),
        ("reordered.avi", {}, 0),
    ],
)
def test_what_no_browser_plays_counts_from_its_earliest_stream(name, how, start_s, tmp_path):
    clip = read_clip(videos.encode(tmp_path / name, videos.numbered(25), **how))
    assert (clip.start_s, clip.times[0]) == (pytest.approx(start_s), 0)


def test_an_analysis_is_on_the_players_clock_and_draws_the_same_frames(pipeline, late_picture):
    late = read_clip(late_picture)
    technique = measure_technique(pipeline, late, "late")
    analysis = technique.analysis
    assert analysis.stroke.contact_s == pytest.approx(2.95, abs=0.05)
    assert all(2 <= time_s < 3.4 for time_s in technique.to_dict()["key_frames_s"].values())
    explained = json.loads(draw_explanation(late, analysis)["analysis.json"])
    assert max(abs(look["time_s"] - 3) for look in explained["attention"]) < 0.6

    prompt = Clip(list(map(late.__getitem__, range(len(late)))), late.times)
    plain = pipeline.analyse(prompt, "prompt")
    assert analysis.probabilities == plain.probabilities
    assert replay_moments(late, analysis) == pytest.approx(replay_moments(prompt, plain))
    for drawn, expected in (
        (key_frames(late, analysis, "pull"), key_frames(prompt, plain, "pull")),
        (marked_frame(late, analysis, 3), marked_frame(prompt, plain, 1)),
    ):
        assert np.abs(np.subtract(drawn, expected, dtype=int)).mean() < 0.05

    x, y = analysis.evidence.track.box_at(2.2).reshape(2, 2).mean(axis=0)
    pointed = pipeline.analyse(late, "late", Overrides(pointer=Pointer(2.2, x, y)))
    assert pointed.stroke.contact_s == pytest.approx(2.95, abs=0.1)


def test_a_scan_and_an_added_stroke_are_on_the_players_clock(pipeline, late_picture, tmp_path):
    shots = Library(tmp_path).open(late_picture)
    list(scan(shots, pipeline))
    [entry] = ShotListView.of(shots).entries
    assert entry.contact_s == pytest.approx(2.95, abs=0.05)
    with pytest.raises(DataError, match=r"has a stroke at 0:0(2\.9|3\.0) already"):
        add_stroke(shots, pipeline, 3, "pull")
    with pytest.raises(DataError, match=r"runs from 0:02\.0 to 0:03\.4"):
        add_stroke(shots, pipeline, 1, "pull")


def test_a_late_start_is_not_taken_for_a_missing_end(pipeline, tmp_path):
    shots = Library(tmp_path).open(videos.encode(tmp_path / "a.mkv", videos.scene(25), TIMES + 30))
    list(scan(shots, pipeline))
    assert shots.state().unread_s == 0


def test_every_export_has_the_players_times_and_cuts_the_right_frames(tmp_path):
    out, view = tmp_path / "out", ShotListView.of(made_up_list(tmp_path, start_s=100))
    write_exports(out, export_names(clips=True, reel=True), view, silent)
    with (out / "shots.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert (row["start_s"], row["contact_s"], row["time"]) == ("101.6", "102.0", "1:42.0")
    document = json.loads((out / "shots.json").read_bytes())
    assert (document["first_frame_s"], document["duration_s"]) == (100, 120)
    assert [(r["contact_s"], r["replay_of_s"]) for r in document["replays"]] == [(106, 102)]
    assert parse(out / "shots.xml").findtext("*/instance/start") == "100.1"
    assert "00:01:40.100 --> 00:01:44.000" in (out / "shots.vtt").read_text(encoding="utf-8")
    assert "No. 1 · 1:42.0" in (out / "report.html").read_text(encoding="utf-8")
    for clip in (out / "clips").iterdir():
        assert videos.flashes(clip) == pytest.approx([1.88], abs=0.01)
        assert videos.beeps(clip) == pytest.approx([1.88], abs=0.025)
    assert len(videos.flashes(out / "highlights.mp4")) == 4


def as_version_1(shots):
    """Its rows are the same, but for the state's `start_s` and the replay's signature."""
    with closing(sqlite3.connect(shots.folder / DATABASE)) as database:
        database.executescript(
            """UPDATE state SET content = json_remove(content, '$.start_s');
            ALTER TABLE strokes DROP COLUMN signature;
            ALTER TABLE strokes RENAME COLUMN embedding TO signature;
            PRAGMA user_version = 1"""
        )


@pytest.mark.parametrize("found_again", ["never lost", "where it was", "elsewhere"])
def test_an_older_list_gets_the_players_clock_and_keeps_the_rest(found_again, tmp_path, store):
    shots = made_up_list(tmp_path, start_s=100)
    shots.edit([shots.entries()[0].id], shot="hook", batter="Ana")
    shots.update(finished=False, scanned_s=10.24)
    send_checked(store, ShotListView.of(shots))
    entries, state, video = shots.entries(), shots.state(), shots.video()
    as_version_1(shots)
    if found_again != "never lost":
        moved = video.rename(tmp_path / "moved.mp4")
        lost = ShotListView.of(ShotList(shots.folder))
        assert (lost.state.start_s, lost.everything) == (None, entries)
        if found_again == "elsewhere":
            Library(tmp_path / "scans").open(moved)
        else:
            moved.rename(video)

    view = ShotListView.of(ShotList(shots.folder))
    assert [entry.contact_s for entry in view.entries] == [102, 110, 114, 118]
    assert (view.shots.entries(), view.state.scanned_s) == (entries, state.scanned_s)
    assert list(send_checked(store, view).strokes) == [Outcome.UNCHANGED]
    [(clip, consensus)] = store.consensuses().items()
    assert videos.flashes(store.path(clip)) == pytest.approx(
        [consensus.annotation.contact_s], abs=0.01
    )
