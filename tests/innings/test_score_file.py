"""Cricsheet's files, and one over as scorers write it."""

import csv
import io

import pytest
from openpyxl import Workbook

from cricshot.errors import DataError
from cricshot.innings.score import Tally
from cricshot.innings.score_file import read_score

CLEAN = """Ball,Striker,Bowler,Runs off bat,Wides,No balls,Leg byes,Wicket type
0.1,José,O'Neil,0,,,,
0.2,José,O'Neil,0,1,,,
0.3,José,O'Neil,4,,1,,
0.4,José,O'Neil,0,,,1,
0.5,Zoë,O'Neil,0,,,,out
1.1,José,Müller,6,,,,
"""
OVER = [
    ("0.1", "José", "O'Neil", 0, "", False),
    ("0.2", "José", "O'Neil", 0, "wide", False),
    ("0.3", "José", "O'Neil", 4, "no-ball", False),
    ("0.4", "José", "O'Neil", 0, "leg bye", False),
    ("0.5", "Zoë", "O'Neil", 0, "", True),
    ("1.1", "José", "Müller", 6, "", False),
]
SHORTHAND = """Firsts v Town, 3 May

Over;Batsman;Bowler;Result;Notes
0,10;José;O'Neil;•
0,20;JOSÉ;;wd
0,30;José.;O\u2019Neil;nb+4;dropped
0,40;José;;1lb
0,50;Zoë;;W
End of over;;;7
1,10;José;Müller;6
1,20;;;
Total;;;13
"""
TOTALS = """Over\tBall\tBatter\tBowler\tRuns\tExtras\tExtra type\tOut?
0\t1\tJosé\tO'Neil\t-\t\t\tno
\t2\tJosé\tO'Neil\t1\t1\tWide\tno
\t3\tJosé\tO'Neil\t5\t1\tno-ball\tno
\t4\tJosé\tO'Neil\t1\t1\tlb\tno
\t5\tZoë\tO'Neil\t0\t\t\tYes
1\t1\tJosé\tMüller\t6.0\t\t\tno
"""


@pytest.fixture
def read(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_text(text, encoding)
        return read_score(tmp_path / "sheet.csv")

    return saved


def facts(score):
    return [(b.name, b.batter, b.bowler, b.runs, b.extra, b.striker_out) for b in score.balls]


def test_cricsheets_files_give_their_scorecards(cricsheet):
    opener, tied, hundred = (read_score(cricsheet / f"{n}.csv") for n in (335982, 1216517, 1252666))
    century = Tally.of(ball for ball in opener.balls if ball.batter == "BB McCullum")
    assert (century, century.strike_rate) == ((73, 158, 10, 13, 0), 216.4)
    assert (tied.innings, tied.find("5/0.8").runs) == ([1, 2, 3, 4, 5, 6], 2)
    assert sum(bool(ball.wicket) - ball.striker_out for ball in tied.balls) == 1
    assert [ball.name for ball in hundred.balls[4:6]] == ["0.5", "1.1"]
    assert ("Cricsheet" in opener.credit, opener.unread) == (True, ())


@pytest.mark.parametrize("text", [CLEAN, SHORTHAND, TOTALS])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_sheet_reads_alike_however_it_was_written_and_saved(read, text, encoding):
    score = read(text, encoding)
    assert (facts(score), score.credit) == (OVER, "")
    assert score.unread == ("Notes",) * (text is SHORTHAND)


def test_a_workbook_has_a_sheet_for_each_innings(tmp_path):
    book = Workbook()
    book.active.append(["Notes on the pitch"])
    for sheet in (book.create_sheet(), book.create_sheet()):
        for row in csv.reader(io.StringIO(CLEAN.replace("1.1", "2.1"))):
            sheet.append([float(cell) if cell[:1].isdigit() else cell for cell in row])
    book.save(tmp_path / "match.xlsx")
    score = read_score(tmp_path / "match.xlsx")
    assert (facts(score)[6:11], score.innings) == (OVER[:5], [1, 2])


@pytest.mark.parametrize(
    ("written", "keys"),
    [
        ("0.1 0.9 0.10 0.11 1.1", "0.1 0.9 0.10 0.11 1.1"),
        ("0.1 0.9 0.1 0.11 1.1", "0.1 0.9 0.10 0.11 1.1"),
        ("0.10 0.90 0.10 0.11 1.10", "0.1 0.9 0.10 0.11 1.1"),
        ("0.2 0.30000000000000004 1 1.1", "0.2 0.3 1.0 1.1"),
        ("0.1,wd 0.1,wd 0.1,nb 0.1 0.2", "0.1wd 0.1wd2 0.1nb 0.1 0.2"),
    ],
)
def test_balls_keep_their_names(read, written, keys):
    rows = (row if "," in row else f"{row},1" for row in written.split())
    score = read("\n".join(["ball,runs", *rows]))
    assert [score.find(key) for key in keys.split()] == list(score.balls)


def test_a_striker_who_bats_on_was_not_the_one_run_out(read):
    first, _ = read("ball,batter,runs\n0.1,Ana,1+ro\n0.2,Ana,2").balls
    assert (first.result, first.striker_out) == ("1 run, non-striker run out", False)


@pytest.mark.parametrize(
    ("columns", "cells", "result", "who"),
    [
        ("Dismissed", "No", "no run", ""),
        ("Dismissed", "0", "no run", ""),
        ("Dismissed", "Yes", "out", "Sam Jones"),
        ("Dismissed", "Bowled", "bowled", "Sam Jones"),
        ("Out", "Sam Jones", "out", "Sam Jones"),
        ("Out", "Bo Lee", "non-striker out", "Bo Lee"),
        ("How out", "c Smith b Patel", "caught", "Sam Jones"),
        ("How out", "b. Patel", "bowled", "Sam Jones"),
        ("How out", "Run out (Smith)", "run out", "Sam Jones"),
        ("How out", "retired", "no run", ""),
        ("How out,Player out", "run out,Jones", "run out", "Sam Jones"),
        ("How out,Player out", "run out,Lee", "non-striker run out", "Bo Lee"),
        ("How out,Player out", "caught,S Jones", "caught", "S Jones"),
        ("Wicket,Player out", "retired hurt,Sam Jones", "no run", ""),
    ],
)
def test_a_wicket_is_read_by_what_its_cells_hold(read, columns, cells, result, who):
    first, last = read(f"Over,Batter,Runs,{columns}\n0.1,Bo Lee,1\n0.2,Sam Jones,0,{cells}").balls
    assert (first.wicket, last.result, last.dismissed) == ("", result, who)


@pytest.mark.parametrize(
    ("cells", "wicket"),
    [
        ("W,,", "out"),
        ("W,lbw,1", "lbw"),
        ("ct,,yes", "caught"),
        ("ct,out,", "caught"),
        ("0,b,2", "bowled"),
    ],
)
def test_a_wicket_takes_its_most_specific_wording(read, cells, wicket):
    assert read(f"Over,Runs,How out,Wicket\n0.1,{cells}").balls[0].wicket == wicket


def sheet_of(headings, rows):
    """Six balls an over, with a row's cells in each word."""
    numbered = (f"{n // 6}.{n % 6 + 1},{cells}" for n, cells in enumerate(rows.split(" ")))
    return "\n".join([f"Ball,{headings}", *numbered])


@pytest.mark.parametrize(
    ("headings", "rows"),
    [
        ("Score", "1 1"),
        ("Total", "0 1 5 6"),
        ("Total runs", "1.0 2.0"),
        ("Score", "1  2  6"),
        ("Runs (cumulative)", "0 1 2"),
        ("Runs", "0 1 1 2 2 6"),
        ("Runs", "4 4 W 5 wd 7"),
        ("Runs", "1 - 2 - 3"),
        ("Runs", "0 1 1 2 6 6 1 1 2 2 3 3"),
        ("Innings,Score", "1,1 1,2 2,0 2,4 2,4"),
        ("Batter,Runs", "A,4 A,4 A,5 B,0 B,1 A,5"),
        ("Runs,Wickets", "1,0 0,1 4,1"),
        ("Runs,How out,Wickets", "1,, 0,bowled,1 4,,1"),
        ("Off bat,Extras", "1,0 0,1 4,1 0,1"),
        ("Runs,Wides", "0,1 4,1 0,2"),
        ("Runs (running total)", "1 W 2"),
        ("Off bat (cumulative)", "1 1 2"),
        ("Runs off bat (total)", "1 1 2 3 7 7"),
        ("Runs,How out,Wickets", "1,no,0 0,bowled,1 4,no,1"),
        ("Off bat,Extra type,Extras", "0,wd,1 4,0,1 1,0,1"),
    ],
)
def test_what_may_be_a_running_total_is_refused_until_its_heading_says(read, headings, rows):
    heading = headings.split(",")[-1].split(" (")[0]
    with pytest.raises(DataError, match=f"column '{heading}' may be a running total") as refusal:
        read(sheet_of(headings, rows))
    cured = ",".join([*headings.split(",")[:-1], str(refusal.value).split('"')[1]])
    assert len(read(sheet_of(cured, rows)).balls) == len(rows.split(" "))


@pytest.mark.parametrize(
    ("headings", "rows", "runs"),
    [
        ("Runs", "1 1 1 1 1 1 1 1", 8),
        ("Runs", "0 1 2 4 6", 13),
        ("Runs", "4 4 4", 12),
        ("Runs", "4 . 4 . 4 . 4", 16),
        ("Result", "6 6 6 6 6 6", 36),
        ("Off bat", "1 2 3", 6),
        ("Score", "0 0 4", 4),
        ("Score", "1 W 4", 5),
        ("Total", "1 4 0", 5),
        ("Runs,Score", "1,1 0,1 4,5", 5),
        ("Runs,Wickets", "1,0 0,1 4,0", 5),
        ("Runs,Wickets,How out", "1,0, 0,1,lbw 0,1,bowled", 1),
        ("Runs,Wides", "1, 0,1 0,1", 1),
        ("Runs,Extras,Extra type", "0,1,wd 0,1,wd 0,1,lb", 0),
        ("Runs", "0 0 0 0 0 0", 0),
        ("Runs,Wickets", "1,0 4,0 0,1", 5),
        ("Runs,Wicket", "1, W,1 W,1", 1),
        ("Runs,Is wicket", "1,0 0,1 0,1", 1),
        ("Runs,Extras", "1, wd,1 wd,1 1lb,1", 1),
        ("Runs,Wides", "1, wd,1 wd,1 wd,1", 1),
        ("Off bat,Extras,Wides,Byes", "0,1,1,0 0,1,0,1 0,1,1,0", 0),
    ],
)
def test_an_ordinary_short_sheet_is_no_running_total(read, headings, rows, runs):
    assert Tally.of(read(sheet_of(headings, rows)).balls).runs == runs


def test_a_batter_who_is_bowled_in_pairs_cricket_is_out_and_bats_on(read):
    first, _ = read("ball,batter,runs,player out\n0.1,Ana,bowled\n0.2,Ana,2").balls
    assert (first.result, first.dismissed) == ("bowled", "Ana")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("version,2.1.0\ninfo,team,Kent", "without _info"),
        ("ball,runs\n0.1,w", "line 2: 'w' may be a wide or a wicket"),
        ("ball,runs\n0.1,1W", "may be a wide or a wicket"),
        ("ball,runs\n0.1,4nb", "may count the no-ball or not"),
        ("ball,runs\n0.1,b", "a bye or bowled"),
        ("ball,runs\n0.1,#N/A", "the runs are '#N/A'"),
        ("ball,runs\n0.1,0\n0.2,\n0.3,1", "line 3: it has no runs"),
        ("ball,score\n0.1,6\n0.2,12", "should be one ball's"),
        ("ball,runs,extras\n0.1,4,1", "may count the extras or not"),
        ("ball,runs,wickets\n0.1,0,1\n0.2,0,2", "only the ball on which one fell"),
        ("ball,runs\n0.1,0\n03-Apr,1", "made a date of it"),
        ("ball;runs\n03. Jan;0\n03. Feb;1", "line 2: .*made a date of it"),
        ("ball,batter,runs\n0.1,????? ?????,0", "has lost its letters"),
        ("ball,runs\n0.1,0\n0.1,1", "comes twice"),
        ("ball,runs\n0.1,0\n0.10,1\n0.2,1", "1/0.2 comes after 1/0.10"),
        ("ball,runs\n1,0\n2,1", "an Over and a Ball column"),
        ("ball,runs,Runs\n0.1,0,1", "two columns are called"),
        ("ball,batter,bowler,runs\n0.1,A,B,0\nball,bowler,batter,runs", "line 3 has other columns"),
        ("ball,runs\n0,1,4", "more cells than the header"),
        ("match_id,ball,runs\n1,0.1,0\n2,0.2,0", "holds 2 matches"),
        ('ball,runs\n0.1,"4\n0.2,1', "check its quotes"),
        ("PK\x03\x04 cut short", "not an .xlsx workbook"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, cause):
    with pytest.raises(DataError, match=f"sheet.csv cannot be used as a score: .*{cause}"):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "cp1251"])
def test_another_encoding_is_refused_and_no_name_is_garbled(tmp_path, encoding):
    (path := tmp_path / "score.csv").write_text("Over,Batter,Runs\n0.1,Zo\u2019e,4\n", encoding)
    with pytest.raises(DataError, match="CSV UTF-8"):
        read_score(path)


def test_an_old_workbook_is_called_one(tmp_path):
    (path := tmp_path / "score.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    with pytest.raises(DataError, match=r"an old \.xls workbook"):
        read_score(path)
