"""Strokes are joined to a score, which then reaches the filters and the exports."""

import csv
import json

import numpy as np
import pytest
from kloppy import sportscode

import cricshot
from cricshot.cli.main import main
from cricshot.errors import DataError
from cricshot.innings.entries import Edits, Entry, Filter, Landing
from cricshot.innings.joining import join_score, joined
from cricshot.innings.score import Ball, Score
from cricshot.innings.score_file import read_score
from cricshot.innings.shot_list import Library
from cricshot.innings.view import ShotListView
from cricshot.reports.innings import LISTS
from tests import videos
from tests.innings_fakes import AWKWARD_NAMES, fake_record, made_up_score, scored

PREDICTION = fake_record(1.0).prediction


def entry(number, time_s, anchor=None, **found):
    prediction = PREDICTION.model_copy(update={"contact_s": time_s, **found})
    return Entry(number, prediction, Edits(ball=anchor))


def outcomes(entries, score):
    return [e.ball.key if e.ball else e.join.status for e in joined(entries, score)]


def played(balls):
    """Each ball's time, with the breaks for overs and wickets."""
    rng, time_s = np.random.default_rng(0), 0.0
    for ball, last in zip(balls, [balls[0], *balls], strict=False):
        time_s += rng.uniform(30, 38) + 35 * (ball.over != last.over) + 70 * bool(last.wicket)
        yield time_s, ball


@pytest.mark.parametrize(("match", "innings"), [(1216517, 1), (1252666, 2)])
def test_one_anchor_joins_an_innings_with_gaps_and_replays(cricsheet, match, innings):
    score, entries, truth = read_score(cricsheet / f"{match}.csv"), [], []
    for number, (time_s, ball) in enumerate(
        played([b for b in score.balls if b.innings == innings])
    ):
        if ball.extra != "wide" and not (ball.name.endswith(".3") and ball.over % 2):
            entries.append(entry(len(entries), time_s, ball.key if number == 1 else None))
            truth.append(ball.key)
            if ball.runs == 6:
                entries.append(entry(len(entries), time_s + 12, seems_slow=True))
                truth.append("unscored")
    found = outcomes(entries, score)
    assert all(one in (right, "doubtful") for one, right in zip(found, truth, strict=True))
    assert found.count("doubtful") < 0.1 * len(found)


def test_strokes_after_the_end_of_the_sheet_are_of_no_ball(cricsheet):
    whole = read_score(cricsheet / "335982.csv")
    timed = enumerate(played(whole.balls[:60]))
    entries = [entry(n, time_s, None if n else ball.key) for n, (time_s, ball) in timed]
    found = outcomes(entries, Score(name="", balls=whole.balls[:25]))
    assert found == [ball.key for ball in whole.balls[:25]] + ["unscored"] * 35


def test_a_hand_settles_what_the_times_leave_in_doubt():
    balls = (
        Ball(innings=1, name=f"0.{n}", over=0, batter=batter, runs=1)
        for n, batter in enumerate("LLRRLRLR", start=1)
    )
    score = Score(name="", balls=tuple(balls))

    def between(hand):
        known = [
            entry(n, 30 * n, f"1/0.{n}", hand="left" if n < 3 else "right") for n in range(1, 5)
        ]
        entries = [*known, entry(5, 170, hand=hand), entry(7, 220, "1/0.7", hand="left")]
        return joined(entries, score)[4].join

    unknown = between(None)
    assert (unknown.status, unknown.ball) == ("doubtful", None)
    assert {ball.name for ball, _ in unknown.candidates} == {"0.5", "0.6"}
    assert [between(hand).ball.name for hand in ("left", "right")] == ["0.5", "0.6"]


def test_a_find_soon_after_a_boundary_is_its_replay_and_a_ball_is_never_that_early():
    def third(runs, time_s):
        balls = (Ball(innings=1, name=f"0.{n}", over=0, runs=runs * (n == 2)) for n in range(1, 7))
        known = [entry(n, 35 * n, f"1/0.{n}") for n in (1, 2, 4, 5, 6)]
        entries = [*known[:2], entry(3, time_s), *known[2:]]
        return outcomes(entries, Score(name="", balls=tuple(balls)))[2]

    assert [third(4, 82), third(0, 76), third(0, 103)] == ["unscored", "unscored", "1/0.3"]


def test_of_two_finds_at_about_a_balls_time_the_faint_one_is_false():
    def middle(*scores):
        balls = (Ball(innings=1, name=f"0.{n}", over=0, runs=1) for n in range(1, 7))
        known = [entry(n, 35 * n, f"1/0.{n}") for n in (1, 2, 4, 5, 6)]
        finds = (
            entry(7 + i, 103 + 4 * i, sure=False, stroke_score=s) for i, s in enumerate(scores)
        )
        return outcomes([*known[:2], *finds, *known[2:]], Score(name="", balls=tuple(balls)))[2:4]

    assert middle(0.5, 1) == ["unscored", "1/0.3"]
    assert middle(1, 1) == ["doubtful", "doubtful"]


def test_a_faint_find_that_is_replayed_is_likelier_to_be_a_stroke():
    def chance(*replays):
        balls = (Ball(innings=1, name=f"0.{n}", over=0) for n in range(1, 7))
        known = [entry(n, 35 * n, f"1/0.{n}") for n in (1, 2, 4, 5, 6)]
        shown_again = [entry(10 + n, 35 * n + 8, replay_of_s=35 * n) for n in replays]
        entries = [*known, entry(3, 105, sure=False, stroke_score=0.5), *shown_again]
        entries.sort(key=lambda e: e.contact_s)
        faint = next(e for e in joined(entries, Score(name="", balls=tuple(balls))) if e.id == 3)
        return faint.join.candidates[0][1]

    assert 1 - chance(1, 3) < (1 - chance(1, 5)) / 5


def test_an_innings_is_joined_alike_whatever_others_the_score_holds():
    def over(innings):
        return [Ball(innings=innings, name=f"0.{n}", over=0, runs=1) for n in range(1, 7)]

    # The first ball and the last are each a delay away from the rest.
    times = 0, 80, 115, 150, 185, 265
    entries = [entry(n, time_s, "2/0.3" if n == 2 else None) for n, time_s in enumerate(times)]
    alone, among = (
        [e.join.candidates[0] for e in joined(entries, Score(name="", balls=tuple(balls)))[::5]]
        for balls in (over(2), over(1) + over(2) + over(3))
    )
    assert [ball.key for ball, _ in among] == ["2/0.1", "2/0.6"]
    assert dict(among) == pytest.approx(dict(alone), abs=0.05)


def test_one_anchor_reaches_across_the_interval(cricsheet):
    score = read_score(cricsheet / "335982.csv")
    second = score.places["2/0.1"]
    balls = score.balls[second - 20 : second + 20]
    for anchor in (0, 39):
        entries = [
            entry(n, time_s + 900 * ball.innings, ball.key if n == anchor else None)
            for n, (time_s, ball) in enumerate(played(balls))
        ]
        assert outcomes(entries, score) == [ball.key for ball in balls]


def test_an_anchor_is_checked_and_displaces_those_that_contradict_it(shot_list, tmp_path):
    def anchors():
        return [e.edits.ball for e in shot_list.entries()]

    score = read_score(made_up_score(tmp_path))
    for given, cause in (
        ([(2, "2/0.1")], "Its innings are 1"),
        ([(2, "0.9")], "That over has 1/0.1"),
        ([(2, "0.3"), (10, "0.1")], "contradict each other"),
        ([(2, "0.1"), (40, "0.3")], "The nearest is at 0:18.0"),
        ([(2, "0.1"), (3, "0.2")], "Two anchors are nearest"),
    ):
        with pytest.raises(DataError, match=cause):
            join_score(shot_list, score, given)
    assert (shot_list.score(), anchors()) == (None, [None] * 5)
    join_score(shot_list, score, [])
    assert ShotListView.of(shot_list).joins == {"doubtful": 4}
    join_score(shot_list, None, [(1, "0.4"), (18.5, "1/0.5")])
    join_score(shot_list, None, [(10, "0.3"), (14, "none")])
    assert anchors() == [None, None, "1/0.3", "none", "1/0.5"]


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        (Filter(batters=["Ana"]), [2, 18]),
        (Filter(bowlers=[AWKWARD_NAMES[0]], runs=[4, 6]), [2, 10]),
        (Filter(bowlers=[AWKWARD_NAMES[0].upper()], runs=[1]), [18]),
        (Filter(runs=[6], wickets=True), [10, 14]),
        (Filter(overs=[1]), []),
        (Filter(innings=[1], runs=[0]), [14]),
    ],
)
def test_the_score_reaches_the_filters(shot_list, tmp_path, chosen, expected):
    view = ShotListView.of(scored(shot_list, tmp_path), chosen)
    assert [e.contact_s for e in view.entries] == expected


def test_the_score_and_the_wagon_wheel_reach_every_export(shot_list, tmp_path):
    first, _, left_handed, *_ = scored(shot_list, tmp_path).entries()
    shot_list.edit([first.id, left_handed.id], landing=Landing(direction_deg=100, distance=1))
    view, (bowler, name) = ShotListView.of(shot_list), AWKWARD_NAMES[:2]
    for file, write in LISTS.items():
        write(tmp_path / file, view)
    text = {file: (tmp_path / file).read_text("utf-8-sig") for file in LISTS}
    wanted = ("innings", "ball", "batter", "bowler", "runs", "wicket", "join", "zone")
    rows = [[row[c] for c in wanted] for row in csv.DictReader(text["shots.csv"].splitlines())]
    assert rows[:3] == [
        ["1", "0.1", "Ana", f"'{bowler}", "4", "", "anchored", "midwicket"],
        ["1", "0.3", name, f"'{bowler}", "6", "", "aligned", "cover"],
        ["1", "0.4", name, f"'{bowler}", "0", "bowled", "aligned", ""],
    ]
    by_shot = json.loads(text["shots.json"])["score"]["by_shot"]
    figures = {shot: (t["runs"], t["strike_rate"], t["dismissals"]) for shot, t in by_shot.items()}
    assert figures == {"cover_drive": (6, 600, 0), "pull": (5, 250, 0), "unsure": (0, 0, 1)}
    labels = sportscode.load(str(tmp_path / "shots.xml")).codes[2].labels
    assert [labels[k] for k in ("Bowler", "Ball", "Runs", "Wicket")] == [bowler, 0.4, 0, "bowled"]
    assert f"0.1, {bowler} bowling: Ana swivels into a pull. 4 runs." in text["shots.vtt"]
    assert "<img src=x" not in text["report.html"] + text["shots.vtt"]
    assert (
        "Runs by shot" in text["report.html"],
        'd="M0,0 L98.5,17.4"' in text["report.html"],
    ) == (True, True)


def test_each_of_several_videos_finds_its_own_bowler_by_surname(store, pipeline, tmp_path):
    bowlers, paths = ["P Kumar", "Z Khan"], []
    for frames, bowler in enumerate(bowlers, start=50):
        paths.append(videos.encode(tmp_path / f"{frames}.mp4", videos.scene(frames, 64, 48)))
        shots = Library().open(paths[-1])
        shots.record([fake_record(1.0)], model_id=pipeline.id, finished=True)
        ball = Ball(innings=1, name="0.1", over=0, bowler=bowler)
        join_score(shots, Score(name="sheet.csv", balls=(ball,)), [(1, "0.1")])
    options = ["--out", str(tmp_path / "out"), "--bowler", "Kumar", "--bowler", "Khan"]
    assert main(["scan", *map(str, paths), *options]) == 0
    with (tmp_path / "out" / "shots.csv").open(encoding="utf-8-sig") as file:
        assert [row["bowler"] for row in csv.DictReader(file)] == bowlers


def test_the_command_and_python_join_alike(store, shot_list, pipeline, tmp_path, capsys):
    shot_list.update(model_id=pipeline.id)
    video, out, sheet = shot_list.video(), tmp_path / "out", made_up_score(tmp_path)
    shot_list.folder.parent.rename(Library().folder)

    def command(*options):
        assert main(["scan", str(video), "--out", str(out), *map(str, options)]) == 0
        with (out / "shots.csv").open(encoding="utf-8-sig") as file:
            return [(row["batter"], row.get("runs")) for row in csv.DictReader(file)]

    assert command("--batter", "Jo") == [("Jo", None)] * 4
    anchors = ("--anchor", "0:02=1/0.1", "--anchor", "18=1/0.5")
    assert command("--score", sheet, *anchors, "--batter", "ana") == [("Ana", "4"), ("Ana", "1")]
    said = capsys.readouterr()
    assert "4 joined to the score, 0 in doubt" in said.out
    assert f"run: cricshot players file Ana {video}\n" in said.err
    assert main(["scan", str(video), "--out", str(out), "--innings", "7"]) == 1
    assert "has no innings 7. Its innings are 1" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        command("--runs", "-3")
    assert "'-3' is not a number of runs" in capsys.readouterr().err
    scan = cricshot.scan(video, score=sheet, anchors={"0:02": "0.1"})
    assert scan.filter(runs=[4, 6], shot="Pull shot").to_dataframe().ball.tolist() == ["0.1"]
    assert scan.runs_by_shot().runs.to_dict() == {"cover_drive": 6, "pull": 5, "unsure": 0}
    assert cricshot.write_reel(scan, tmp_path / "best.mp4", best=1) == []
    assert "6 runs" in (tmp_path / "best.vtt").read_text("utf-8")
    with pytest.raises(cricshot.ArgumentError, match="is there already"):
        cricshot.write_reel(scan, video)
