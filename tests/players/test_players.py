"""Filing, a player's figures, and looking after players, from Python and from the command."""

import csv
import datetime
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from av import VideoFrame

from cricshot import ArgumentError, CricShotError, Player, players_api
from cricshot.api import Scan
from cricshot.cli.main import main
from cricshot.innings.joining import join_score
from cricshot.innings.score import Ball, Score
from cricshot.innings.shot_list import Library
from cricshot.innings.view import ShotListView
from cricshot.live import recording
from cricshot.players import measuring, strokes
from cricshot.players.dates import read_date, recording_date
from cricshot.players.roster import DATABASE, Roster
from cricshot.video.picture import Picture
from cricshot.vision.stroke import StrokeProposal
from cricshot.workspace import workspace_folder
from tests import videos
from tests.innings_fakes import AWKWARD_NAMES, fake_record
from tests.players_fakes import FPS, HIGH, LOW, METRIC, SIZE, made_up_scan, measure_greys


@pytest.fixture(autouse=True)
def asked(pipeline, tmp_path, monkeypatch):
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "home"))
    labels = SimpleNamespace(find_label=str)
    loaded = SimpleNamespace(_worker=SimpleNamespace(classifier=pipeline, model=labels))
    monkeypatch.setattr(players_api, "_model", lambda choice: loaded)
    return measure_greys(monkeypatch)


@pytest.fixture
def nets(tmp_path):
    """A player shows its first frame at 1 s."""
    times = [1 + frame / FPS for frame in range(13 * FPS)]
    return made_up_scan(tmp_path, "nets.mp4", (40, 80, 120, 160), times=times)


def rows(name, *columns):
    return Player(name).to_dataframe()[list(columns)].to_numpy().tolist()


def greys(name):
    """The values, to the nearest ten."""
    return [round(value, -1) for [value] in rows(name, METRIC.name)]


def names():
    return [player.name for player in Player.all()]


def test_a_scan_is_filed_once_and_follows_its_corrections(nets, asked):
    first, second, third, fourth = (entry.id for entry in nets.entries())
    nets.edit([second], standing="replay")
    filed = Player("Asha").file("nets", date="2026-05-01")
    assert filed == (
        "Filed 3 strokes under Asha, a new player. Session of 2026-05-01. Measured 3 strokes.",
        (),
    )
    assert greys("Asha") == [40, 120, 160]

    nets.edit([first], shot="hook")
    nets.edit([third], standing="deleted")
    nets.edit([fourth], hand="left")
    # By its video this time, and with no date.
    assert "Took out 1 stroke" in Player("Asha").file(nets.video()).summary
    assert rows("Asha", "date", "contact_s", "shot", "status", "hand") == [
        ["2026-05-01", 3, "hook", "checked", "right"],
        ["2026-05-01", 12, "pull", "shot", "left"],
    ]
    assert [given.hand for given in asked] == [None, None, None, "left"]


def test_only_the_chosen_batters_strokes_are_filed(nets):
    ids = [entry.id for entry in nets.entries()]
    Player("Asha").file("nets.mp4")
    nets.edit(ids[:2], batter="ASHA")
    nets.edit(ids[2:3], batter="B")
    [problem] = Player("Ben").file("nets.mp4").problems
    assert problem.endswith("strokes to file: ASHA, B, Not named.")
    assert names() == ["Asha"]
    assert "Moved 1 stroke from Asha to Ben" in Player("Ben").file("nets", batter="b").summary
    nets.edit(ids[3:], batter="Cy")
    Player("Asha").file("nets.mp4")
    assert (greys("Asha"), greys("Ben")) == ([40, 80], [120])


def test_filing_part_of_a_scan_whose_batter_has_been_named_since_keeps_the_rest(nets):
    Player("Asha").file("nets.mp4")
    nets.update(batter="Asha")
    nets.edit([nets.entries()[0].id], shot="hook")
    Player("Asha").file(Scan(ShotListView.of(nets)).filter(shot="hook"))
    assert greys("Asha") == [40, 80, 120, 160]


def test_a_score_says_whose_strokes_are_whose_once_it_is_anchored(nets):
    balls = (Ball(innings=1, name=f"0.{n}", over=0, batter=who) for n, who in enumerate("AABB"))
    join_score(nets, Score(name="sheet.csv", balls=tuple(balls)), [])
    [problem] = Player("A").file("nets").problems
    assert (problem.endswith("Anchor some first."), names()) == (True, [])
    join_score(nets, None, [(3 + 3 * n, f"0.{n}") for n in range(4)])
    Player("A").file("nets")
    assert greys("A") == [40, 80]


def test_the_doubtful_strokes_that_may_be_the_players_are_reported(nets):
    batters = enumerate(["J. Root"] * 3 + ["Ben"] * 2)
    balls = (Ball(innings=1, name=f"0.{n}", over=0, batter=who) for n, who in batters)
    anchors = [(3, "0.0"), (9, "0.3"), (12, "0.4")]
    join_score(nets, Score(name="sheet.csv", balls=tuple(balls)), anchors)
    assert ShotListView.of(nets).joins == {"anchored": 3, "doubtful": 1}
    assert "Skipped" not in Player("Ben").file("nets").summary
    summary = Player("Joe").file("nets", batter="root").summary
    assert "Filed 1 stroke under Joe, a new player. Skipped 1 stroke whose ball is in" in summary
    join_score(nets, None, [(6, "0.1")])
    assert "Skipped" not in Player("J Root").file("nets").summary
    assert greys("J Root") == [40, 80]


def test_a_saved_live_session_is_filed_by_its_name(pipeline, tmp_path, monkeypatch):
    """The session's video holds only the seconds round each stroke, so its times are new."""
    monkeypatch.setattr(recording, "stroke_record", lambda *named: fake_record(named[-1].at_s))
    session, levels = recording.Recording(tmp_path, pipeline), {4: 60, 11: 180}
    for frame in range(14 * FPS):
        level = levels.get(time_s := frame / FPS, 0)
        rgb = np.full((*SIZE[::-1], 3), level, np.uint8)
        session.push(time_s, Picture.of(VideoFrame.from_ndarray(rgb)))
        if level:
            named = SimpleNamespace(at_s=time_s, stroke=None)
            session.keep(None, StrokeProposal(None, None, 1, 0), named)
    saved = session.save(Library())
    session.video.unlink()
    assert Player("Asha").file(session.video.stem).problems == ()
    assert (greys("Asha"), saved.state().duration_s < 6) == ([60, 180], True)
    assert rows("Asha", "date") == [[session.video.stem.split()[1]]] * 2


def test_a_stroke_whose_batter_is_no_longer_known_stays_filed(nets):
    ids = [entry.id for entry in nets.entries()]
    nets.edit(ids[:2], batter="A")
    Player("A").file("nets")
    nets.edit(ids[1:2], batter="")
    Player("A").file("nets")
    assert greys("A") == [40, 80]


def test_a_filtered_scan_files_only_what_it_lists(nets):
    nets.edit([nets.entries()[1].id], shot="hook")
    Player("Asha").file(Scan(ShotListView.of(nets)).filter(shot="hook"))
    assert greys("Asha") == [80]


def test_a_stroke_that_was_not_one_players_counts_for_the_next(nets):
    Player("Asha").file("nets")
    roster = Roster()
    roster.update(roster.strokes(roster.named("Asha"))[1], left_out=True)
    Player("Asha").file("nets")
    nets.edit([nets.entries()[1].id], batter="Ben")
    Player("Ben").file("nets")
    assert (greys("Asha"), greys("Ben")) == ([40, 120, 160], [80])


@pytest.mark.parametrize("stop_at", [("Finding strokes", 0.5), ("Measuring", 0.5)])
def test_a_filing_that_is_stopped_goes_on_and_measures_nothing_twice(nets, asked, stop_at):
    def interrupt(*step):
        if step == stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Player("Asha").file("nets", progress=interrupt)
    assert Player("Asha").to_dict()["unmeasured"] == 2
    Player("Asha").file("nets")
    assert (greys("Asha"), len(asked)) == ([40, 80, 120, 160], 4)


def test_a_bad_clip_or_stroke_loses_nothing_else(nets, tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "clips").mkdir()
    (folder / "a.mp4").write_text("not a video")
    shutil.copy(nets.video(), folder / "b.mp4")
    shutil.copy(nets.video(), folder / "c.mp4")
    measure, faults = measuring.measure_technique, [IndexError("odd")]

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return measure(*arguments)

    monkeypatch.setattr(measuring, "measure_technique", fail_once)
    assert main(["players", "file", "Asha", str(folder)]) == 1
    said = capsys.readouterr()
    assert "a.mp4: The file is damaged" in said.err
    assert "at 0:03.0: It could not be worked on (IndexError: odd)" in said.err
    assert "Measured 3 strokes" in said.out
    assert main(["players", "measure", "asha"]) == 0
    assert greys("Asha") == [40, 80, 120, 160]


def test_values_of_other_measures_are_withheld_and_taken_again_without_the_video(nets, monkeypatch):
    Player("Asha").file("nets")
    nets.video().unlink()
    nets.delete()
    for module in (strokes, measuring):
        monkeypatch.setattr(module, "MEASURES_VERSION", 999)
    page = Player("Asha").to_dict()
    assert (page["unmeasured"], page["measures"], page["totals"]["shots"]) == (4, [], {"pull": 4})
    assert Player("Asha").measure().summary == "Measured 4 strokes."
    assert greys("Asha") == [40, 80, 120, 160]


def test_figures_and_trends_never_mix_views_or_count_a_guess(tmp_path, capsys):
    made_up_scan(tmp_path, "2026-05-01.mp4", LOW)
    later = made_up_scan(tmp_path, "2026-06-01.mp4", (*HIGH, 250))
    later.record([fake_record(20.0, share=0.55)])
    asha = Player("Asha")
    asha.file("2026-05-01")
    asha.file("2026-06-01", view="side")
    page = asha.to_dict()
    assert (page["totals"], page["trends"]) == ({"shots": {"pull": 12}, "unsure": 1}, [])
    figures = {
        one["view"]: [one["strokes"], one["mean"], one["spread"]] for one in page["measures"]
    }
    assert figures["front"] == pytest.approx([6, 40.7, 2.2], abs=1.5)
    assert figures["side"] == pytest.approx([6, 140.7, 2.2], abs=1.5)
    main(["players", "show", "Asha"])
    assert "too few strokes to tell" in capsys.readouterr().out

    asha.file("2026-06-01", view="front")
    [trend] = asha.to_dict()["trends"]
    assert (trend["name"], trend["since"]) == (METRIC.name, "2026-06-01")
    assert trend["after"] - trend["before"] == pytest.approx(100, abs=2)
    main(["players", "show", "Asha"])
    assert f"{METRIC.title} has gone up" in capsys.readouterr().out


def test_spellings_of_one_name_are_one_player_and_like_names_are_pointed_out(nets, tmp_path):
    Player(" José  O'Neil ").file("nets")
    for typed in ("jose\u0301 o\u2019neil", "JOSÉ\u00a0O'NEIL\u200b", "\uff2aosé ONeil."):
        assert Player(typed).name == "José O'Neil"
    made_up_scan(tmp_path, "other.mp4", [200])
    other = Player("Jose ONeil")
    assert other.file("other").summary.endswith("If Jose ONeil is José O'Neil, merge them.")
    with pytest.raises(CricShotError, match="If they are one person, merge them"):
        other.rename("josé o'neil")
    with pytest.raises(CricShotError, match="two different"):
        other.merge_into("JOSE ONEIL")
    other.merge_into("josé o'neil")
    other.rename("JOSÉ O'NEIL")
    assert (names(), greys(other.name)) == (["JOSÉ O'NEIL"], [40, 80, 120, 160, 200])
    for blank in ("", " \u200d ", None):
        with pytest.raises(ArgumentError):
            Player(blank)
    with pytest.raises(LookupError, match="Choose from: JOSÉ O'NEIL"):
        Player("Jose").to_dict()


def test_exports_keep_text_as_text_and_overwrite_nothing(tmp_path):
    made_up_scan(tmp_path, "=cmd.mp4", [80])
    for number, name in enumerate(AWKWARD_NAMES):
        Player(name).file("=cmd.mp4")
        table, document = tmp_path / f"{number}.csv", tmp_path / f"{number}.json"
        assert [main(["players", "export", name, str(p)]) for p in (table, document)] == [0, 0]
        [row] = csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
        assert (row["player"], row["video"]) == ("'" * (name[0] == "=") + name, "'=cmd.mp4")
        assert float(row[METRIC.name]) == pytest.approx(80, abs=2)
        assert json.loads(document.read_text())["player"] == name
    assert [main(["players", "export", name, str(p)]) for p in (table, tmp_path / "a.xls")] == [
        1,
        1,
    ]


def test_a_note_outlasts_filing_again_and_is_exported_as_text(nets, tmp_path, capsys):
    Player("Asha").file("nets", date="2026-05-01")
    roster, note = Roster(), '=1+1, "well"\nplayed'
    roster.update(roster.strokes(roster.named("Asha"))[1], note=note)
    Player("Asha").file("nets", view="side")
    Player("Asha").export(table := tmp_path / "asha.csv")
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert [row["note"] for row in csv.DictReader(file)] == ["", f"'{note}", "", ""]
    main(["players", "show", "Asha"])
    assert '2026-05-01, pull: =1+1, "well" played' in capsys.readouterr().out


def test_a_deleted_player_leaves_no_byte_behind(nets, tmp_path, capsys):
    made_up_scan(tmp_path, "other.mp4", [200])
    Player("Ben").file("other")
    Player("Zuleika Old").file("nets", date="2026-05-01")
    Player("Zuleika Old").rename("Zuleika")
    roster, file = Roster(), workspace_folder("players") / DATABASE
    footage = roster.footage(stroke := roster.strokes(roster.named("Zuleika"))[1])
    roster.update(stroke, note="Watch the ball")
    traces = [b"uleika", b"Watch the", b"nets.mp4", nets.id.encode(), footage.picture[-60:]]
    assert all(trace in file.read_bytes() for trace in traces)
    size = file.stat().st_size

    assert main(["players", "delete", "zuleika"]) == 1
    assert main(["players", "delete", "zuleika", "--date", "2026-05-02", "--yes"]) == 1
    assert main(["players", "delete", "zuleika", "--yes"]) == 0
    assert "deleted on the Innings tab: nets.mp4" in capsys.readouterr().out
    left = b"".join(path.read_bytes() for path in file.parent.iterdir())
    assert [trace for trace in traces if trace in left] == []
    assert file.stat().st_size < size
    assert (names(), greys("Ben"), len(Library().lists())) == (["Ben"], [200], 2)


@pytest.mark.parametrize(
    "name, made, expected",
    [
        ("VID_20240501_101500.mp4", "2025-03-04T12:00:00Z", "2025-03-04"),
        ("VID-20240501-WA0001.mp4", "1970-01-01T12:00:00Z", "2024-05-01"),
        ("Live 2026-02-03 16.30.mp4", None, "2026-02-03"),
        ("20991231 20241301.mp4", None, None),
    ],
)
def test_a_session_is_dated_by_its_video_or_else_today(tmp_path, name, made, expected):
    video = videos.encode(tmp_path / name, videos.scene(2, 64, 48))
    if made:
        # An MP4's header counts seconds from 1904.
        seconds = int(datetime.datetime.fromisoformat(made).timestamp()) + 2_082_844_800
        head, box, rest = video.read_bytes().partition(b"mvhd\0\0\0\0")
        video.write_bytes(head + box + seconds.to_bytes(4) + rest[4:])
    assert str(recording_date(video, name)) == (expected or str(datetime.date.today()))


@pytest.mark.parametrize("typed", ["05/06/2026", "2026-02-30", "1904-01-01", "May", ""])
def test_a_doubtful_date_is_refused(typed):
    with pytest.raises(ArgumentError, match="year first"):
        read_date(typed)


def test_a_date_in_the_future_is_refused_as_that():
    with pytest.raises(ArgumentError, match="2999-01-01 is in the future"):
        read_date("2999-01-01")
