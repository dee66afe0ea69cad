"""Reads a `Score` from Cricsheet's ball-by-ball CSV, or from a scorer's own sheet.

What could be read in two ways is refused, with its line and the cure.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from cricshot.errors import DataError
from cricshot.innings.names import clean_name, name_key
from cricshot.innings.running_totals import refuse_running_totals
from cricshot.innings.score import CREDIT, STRIKERS_OWN, Ball, Score
from cricshot.innings.score_rows import (
    DASHES,
    HOW_OF,
    NO,
    RUNS,
    YES,
    Line,
    heading_key,
    read_outcomes,
    read_whole,
)
from cricshot.sheets import Row, read_tables
from cricshot.wording import printable

# Where a sheet has several of a field's names, the first here is the one read.
_COLUMNS = {
    "match": "matchid",
    "innings": "innings inning inns inn inningsno inningsnumber battingteam battingside team",
    "over": "over overs ov overno overnumber overnum",
    "ball": "ball overball overandball ballno ballnumber ballnum ballinover delivery del balls",
    "batter": "striker batter batsman batswoman onstrike facing strikername battername batsmanname",
    "bowler": "bowler bowlername bowling",
    "off_bat": "runsoffbat runsoffthebat offbat offthebat batterruns batsmanruns batruns",
    "runs": "runs run runsscored r result outcome score",
    "total": "totalruns total",
    "extras": "extras extra extraruns extrasruns runsextras ext",
    "extra_kind": "extratype extrastype extrakind typeofextra",
    "wide": "wides wide wd wideruns",
    "no-ball": "noballs noball nb noballruns",
    "bye": "byes bye byeruns",
    "leg bye": "legbyes legbye lb legbyeruns",
    "how": "wickettype wicketkind dismissalkind dismissaltype howout dismissal modeofdismissal",
    "wicket": "wicket iswicket wkt out wickets wkts w",
    "dismissed": "playerdismissed dismissed playerout batterout batsmanout whoout",
}
_NUMBERS = {"match", "innings", "over", "ball"}
_BOWLED_AGAIN = {"wide": "wd", "no-ball": "nb", "extra": "x"}
_BLANKS = {*DASHES, "n/a", "#n/a", "na", "nan", "null", "none"}
_DITTO = {'"', "''", "\N{DITTO MARK}", "\N{RIGHT DOUBLE QUOTATION MARK}", "ditto"}
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_LONGEST_OVER = 30
_NO_HEADER = (
    "it needs a header with columns for the ball (or the over and the ball) and the runs, and a "
    "row for each delivery. Of Cricsheet's files, take the CSV without _info in its name"
)


def read_score(path: Path) -> Score:
    """Read one match, or raise `DataError` with the line that is at fault."""
    name = printable(path.name)
    try:
        tables = read_tables(path, _known_columns)
        if not (lines := [line for table in tables for line in _lines(table)]):
            raise DataError(_NO_HEADER)
        if len(matches := {line["match"] for line in lines} - {""}) > 1:
            raise DataError(f"it holds {len(matches)} matches. Keep only the video's in it")
        _sort_wicket_cells(lines)
        balls = _with_suffixes(_with_dismissed(list(_balls(lines))))
        refuse_running_totals(lines, balls)
    except DataError as error:
        raise DataError(printable(f"{name} cannot be used as a score: {error}.")) from error
    header = tables[0][0].cells
    if {"matchid", "runsoffbat", "otherwickettype"} <= {*map(heading_key, header)}:
        return Score(name=name, balls=tuple(balls), credit=CREDIT)
    read = _columns_of(header).values()
    unread = (printable(cell) for place, cell in enumerate(header) if cell and place not in read)
    return Score(name=name, balls=tuple(balls), unread=tuple(unread))


def _columns_of(header: Sequence[str]) -> dict[str, int]:
    """The column number of each known field. A remark in brackets may follow a name."""
    known = {name for names in _COLUMNS.values() for name in names.split()}
    keys = [
        heading_key(c) if heading_key(c) in known else heading_key(re.sub(r"[(\[].*", "", c))
        for c in header
    ]
    found = {field: [n for n in names.split() if n in keys] for field, names in _COLUMNS.items()}
    return {field: keys.index(names[0]) for field, names in found.items() if names}


def _known_columns(header: list[str]) -> int:
    fields = _columns_of(header).keys()
    return len(fields) if fields & {"over", "ball"} and fields & {*RUNS} else 0


def _lines(table: list[Row]) -> Iterator[Line]:
    """Yield the deliveries' rows, and not the totals, remarks and headers among them."""
    header = table[0].cells
    columns, keys = _columns_of(header), [*map(heading_key, header)]
    for place in columns.values():
        if keys.count(keys[place]) > 1:
            raise DataError(f"two columns are called {header[place]!r}. Rename one")
    lines, above, headings = [], dict[str, str](), {f: header[i] for f, i in columns.items()}
    for where, cells in ((row.where, row.cells) for row in table[1:]):
        if any(cells[len(header) :]):
            raise DataError(f"{where} has more cells than the header. Quote any with a comma")
        texts = {f: _tidied(cells[i], f) if i < len(cells) else "" for f, i in columns.items()}
        texts = {f: above.get(f, "") if t in _DITTO else t for f, t in texts.items()}
        line = Line(where, texts, headings)
        is_remark = len(filled := [*filter(None, cells)]) == 1 and re.search(r"[^\d.,]", filled[0])
        is_total = re.match(r"(sub|grand )?totals?\b|sum$|end of ", filled[0].casefold())
        number = line["ball"] if "ball" in columns else line["over"]
        if _known_columns(cells) and _columns_of(cells) != columns:
            raise DataError(f"{where} has other columns than the first header. Make them alike")
        if is_remark or is_total or _known_columns(cells):
            continue
        if not number and not line["batter"]:
            sums_an_over = line["over"] and "batter" in columns
            if sums_an_over or not line.runs or cells is table[-1].cells:
                continue
        elif len(cells) <= columns[line.runs_field]:
            raise DataError(f"{where} ends before its runs. Write 0 for a dot ball")
        lines.append(line)
        above = line.cells
    # A printed sheet numbers balls that were never bowled.
    while lines and not {f for f, text in lines[-1].cells.items() if text} - _NUMBERS:
        lines.pop()
    yield from lines


def _tidied(cell: str, field: str) -> str:
    """Runs that are missing are not blanked, as a blank would be a dot ball."""
    shown = (c for c in cell if c in "\u200c\u200d" or unicodedata.category(c) != "Cf")
    text = " ".join("".join(shown).split())
    if field in RUNS:
        return "." if text in DASHES else text
    return "" if text.casefold() in _BLANKS else text


def _sort_wicket_cells(lines: list[Line]) -> None:
    """A column called Out or Dismissed may say who was out, or how, or only whether."""
    batters = {name_key(line["batter"]) for line in lines} - {""}
    marks = {*NO, *YES, *HOW_OF, *STRIKERS_OWN, "run out"}
    for line in lines:
        whether, who = line["wicket"], line["dismissed"]
        if who.casefold() in marks and name_key(who) not in batters:
            whether, who = whether or who, ""
        if whether.casefold() not in marks and name_key(whether) in batters:
            whether, who = "", who or whether
        line.cells |= {"wicket": whether or "out" * bool(who), "dismissed": who}


def _balls(lines: list[Line]) -> Iterator[Ball]:
    outcomes, last, names = read_outcomes(lines), None, dict[str, str]()
    for line, outcome, (innings, over, number) in zip(lines, outcomes, _places(lines), strict=True):
        with line.reading():
            batter, bowler, dismissed = (
                names.setdefault(name_key(name), name)
                for name in (_name(line[f]) for f in ("batter", "bowler", "dismissed"))
            )
            name = f"{over}.{number}"
            # Scorers write the last ball of over 3 as 4.0.
            if number == 0 and outcome.extra not in _BOWLED_AGAIN and last:
                over = last.over if last.innings == innings else over
            if last and (last.innings, last.over) == (innings, over):
                bowler = bowler or last.bowler
            ball = Ball(
                innings=innings,
                name=name,
                over=over,
                batter=batter,
                bowler=bowler,
                runs=outcome.runs,
                extra=outcome.extra,
                wicket=outcome.wicket,
                dismissed=dismissed,
            )
            is_again = last and (last.innings, last.name) == (innings, name)
            if last and is_again and not {last.extra, ball.extra} & _BOWLED_AGAIN.keys():
                raise DataError(f"ball {name} comes twice, and neither is a wide or a no-ball")
        yield (last := ball)


def _name(cell: str) -> str:
    """Excel's plain CSV has a question mark for each letter that it lacks, so two names are one."""
    if "??" in cell:
        raise DataError(
            f"the name {cell!r:.40} has lost its letters. Save the workbook as .xlsx or as "
            '"CSV UTF-8", and leave a name that is not known empty'
        )
    return clean_name(cell) or ""


def _places(lines: list[Line]) -> Iterator[tuple[int, int, int]]:
    """Yield each line's innings, over and ball, which must never go back."""
    last, labels, label = (0, -1, 0), dict[str, int](), ""
    for line, (over, number) in zip(lines, _numbers(lines), strict=True):
        if label := line["innings"].casefold() or label:
            stated = re.fullmatch(r"(?:inn\w* ?)?(\d{1,2})([.,]0+|\D*)", _ordinal(label))
            innings = labels.setdefault(label, int(stated[1]) if stated else len(labels) + 1)
        else:
            starts_again = over <= 1 and number <= 1 and last[1] > over + 1
            innings = max(last[0] + starts_again, 1)
        if (innings, over, number) < last:
            raise DataError(
                f"{line.where}: ball {innings}/{over}.{number} comes after {last[0]}/{last[1]}."
                f"{last[2]}. Put the rows in the order of play, and number the innings in a column"
            )
        yield (last := (innings, over, number))


def _ordinal(label: str) -> str:
    return _ORDINALS.get(label.split()[0], label)


def _numbers(lines: list[Line]) -> Iterator[tuple[int, int]]:
    """Yield each line's over and ball, from one column or two."""
    fields = [field for field in ("ball", "over") if field in lines[0].cells]
    for field in fields:
        # A column that stands alone may hold nothing but the dates that a spreadsheet made of it.
        pattern = r"\d+[.,]\d*[1-9]\d*" + r"|.*\D.*" * (len(fields) == 1)
        if any(re.fullmatch(pattern, line[field]) for line in lines):
            yield from _decimals(lines, field)
            return
    over = ""
    for line in lines:
        with line.reading():
            if not (over := line["over"] or over) or "ball" not in line.cells:
                raise DataError("write the ball as 3.4, or give it an Over and a Ball column")
            place = read_whole(over, "over", 999), read_whole(line["ball"], "ball", 999)
        yield place


def _decimals(lines: list[Line], field: str) -> Iterator[tuple[int, int]]:
    """A spreadsheet turns 0.10 into 0.1, or 0.1 into 0.10, so the ball before has a say."""
    is_padded = not any(re.fullmatch(r"\d+[.,]\d", line[field]) for line in lines)
    last = (-1, 0)
    for line in lines:
        if not line[field]:
            raise DataError(f"{line.where} has no ball. Write it as 3.4, or delete the row")
        found = re.fullmatch(r"(\d{1,3})(?:[.,](\d{1,20}))?", line[field])
        digits = (found and found[2]) or "0"
        if len(digits) > 2:
            digits = f"{float(f'0.{digits}'):.2f}"[2:].rstrip("0") or "0"
        if not found or int(digits if digits[-1] != "0" else digits[0]) > _LONGEST_OVER:
            raise DataError(
                f"{line.where}: the ball is {line[field]!r:.40}, and should be such as 3.4. If a "
                "spreadsheet has made a date of it, format the column as text and type it again"
            )
        over, number = int(found[1]), int(digits)
        if digits[1:] in ("", "0"):
            tens = 10 * int(digits[0])
            follows = last in ((over, tens - 1), (over, tens))
            number = tens if follows or (digits[1:] and not is_padded) else tens // 10
        yield (last := (over, number))


def _with_dismissed(balls: list[Ball]) -> list[Ball]:
    """Where the sheet does not say who was out, it was the striker, unless they bat on."""
    last_faced = {(ball.innings, ball.batter): place for place, ball in enumerate(balls)}
    named = []
    for place, ball in enumerate(balls):
        # In pairs cricket, a batter who is bowled bats on.
        bats_on = ball.batter and last_faced[ball.innings, ball.batter] > place
        who = "non-striker" if bats_on and ball.wicket not in STRIKERS_OWN else ball.batter
        if ball.dismissed:
            who = _in_full(ball.dismissed, [name for i, name in last_faced if i == ball.innings])
        named.append(ball.model_copy(update={"dismissed": who if ball.wicket else ""}))
    return named


def _in_full(name: str, batters: list[str]) -> str:
    """The one batter whose name has all of this one's words, as it has a surname, or else this."""
    words = {*name_key(name).split()}
    alike = [batter for batter in batters if words <= {*name_key(batter).split()}]
    return alike[0] if len(alike) == 1 else name


def _with_suffixes(balls: list[Ball]) -> list[Ball]:
    """Of the deliveries with one name, the fair one keeps it bare, or else the last does."""
    named = []
    for _, same in groupby(balls, lambda ball: ball.key):
        group, seen = list(same), Counter[str]()
        bare = next((b for b in reversed(group) if b.extra not in _BOWLED_AGAIN), group[-1])
        for ball in group:
            seen[suffix := _BOWLED_AGAIN.get(ball.extra, "x")] += 1
            suffix += str(seen[suffix]) * (seen[suffix] > 1)
            named.append(ball if ball is bare else ball.model_copy(update={"suffix": suffix}))
    return named
