"""Reads a `Score` from Cricsheet's ball-by-ball CSV, or from a scorer's own sheet.

What could be read in two ways is refused, with its line and the cure.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

from cricshot.errors import DataError
from cricshot.innings.names import clean_name, name_key
from cricshot.innings.score import CREDIT, STRIKERS_OWN, Ball, Score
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
_RUNS = ("off_bat", "runs", "total")
_EXTRAS = {
    "wide": ("wd", "w", "wide", "wides", "wds"),
    "no-ball": ("nb", "noball", "noballs"),
    "leg bye": ("lb", "legbye", "legbyes"),
    "bye": ("b", "bye", "byes"),
}
_EXTRA_OF = {word: extra for extra, words in _EXTRAS.items() for word in words}
_NOT_HIT = ("wide", "bye", "leg bye")
_BOWLED_AGAIN = {"wide": "wd", "no-ball": "nb", "extra": "x"}
_WICKET_OF = {"c": "caught", "ct": "caught", "st": "stumped", "ro": "run out", "runout": "run out"}
_WICKET_OF |= {word: word for word in ("caught", "bowled", "stumped", "lbw")}
_WICKET_OF |= dict.fromkeys(("out", "wkt", "wicket"), "out")
_HOW_OF = _WICKET_OF | {"b": "bowled"}
_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_BLANKS = {*_DASHES, "n/a", "#n/a", "na", "nan", "null", "none"}
_DOTS = {".", "\N{BULLET}", "\N{MIDDLE DOT}", "\N{BLACK CIRCLE}", "dot", "dot ball", "no run"}
_YES = {"1", "w", "x", "y", "yes", "true", "\N{CHECK MARK}"}
_NOT_OUT = {"not out", "n/o", "retired", "retired hurt", "retired not out"}
_NO = {"", "0", "n", "no", "false", *_NOT_OUT, *_DOTS}
_DITTO = {'"', "''", "\N{DITTO MARK}", "\N{RIGHT DOUBLE QUOTATION MARK}", "ditto"}
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_MOST_RUNS, _LONGEST_OVER = 8, 30
_CHANCES: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(_RUNS, (0.38, 0.38, 0.07, 0.007, 0.11, 0.002, 0.05, 0.0005)),
    **dict.fromkeys(("extras", *_EXTRAS), (0.9, 0.06, 0.01)),
    "wicket": (0.96, 0.04, 0.001),
}
"""Roughly how often one ball brings 0, 1, 2 and so on. The last is for any more."""
_TOTAL_FROM = 20
"""Numbers that are so many times likelier as a running total may be one, whatever their heading."""
_SAYS_PER_BALL = re.compile(r"(this|per)ball")
_SAYS_TOTAL = re.compile(r"cum|running|sofar")
_HINTS_PER_BALL = re.compile(r"off(the)?bat|result|outcome|iswicket")
_HINTS_TOTAL = re.compile(r"^score|total")
_NO_HEADER = (
    "it needs a header with columns for the ball (or the over and the ball) and the runs, and a "
    "row for each delivery. Of Cricsheet's files, take the CSV without _info in its name"
)


@dataclass
class _Line:
    """One delivery's row."""

    where: str
    cells: dict[str, str]
    """By field, for each column that the sheet has."""
    headings: dict[str, str]
    """By field too, as the sheet spells them."""

    def __getitem__(self, field: str) -> str:
        return self.cells.get(field, "")

    @property
    def runs_field(self) -> str:
        return next(field for field in _RUNS if field in self.cells)

    @property
    def runs(self) -> str:
        return self.cells[self.runs_field]

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(f"{self.where}: {str(error).rstrip('.')}") from None


@dataclass
class _Outcome:
    """What a row says came of its ball."""

    runs: int = 0
    extra: str = ""
    extra_runs: int = 0
    wicket: str = ""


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
        _refuse_running_totals(lines, balls)
    except DataError as error:
        raise DataError(printable(f"{name} cannot be used as a score: {error}.")) from error
    header = tables[0][0].cells
    if {"matchid", "runsoffbat", "otherwickettype"} <= {*map(_key, header)}:
        return Score(name=name, balls=tuple(balls), credit=CREDIT)
    read = _columns_of(header).values()
    unread = (printable(cell) for place, cell in enumerate(header) if cell and place not in read)
    return Score(name=name, balls=tuple(balls), unread=tuple(unread))


def _key(text: str) -> str:
    """What two spellings of a heading share, whatever their case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")


def _columns_of(header: Sequence[str]) -> dict[str, int]:
    """The column number of each known field. A remark in brackets may follow a name."""
    known = {name for names in _COLUMNS.values() for name in names.split()}
    keys = [_key(c) if _key(c) in known else _key(re.sub(r"[(\[].*", "", c)) for c in header]
    found = {field: [n for n in names.split() if n in keys] for field, names in _COLUMNS.items()}
    return {field: keys.index(names[0]) for field, names in found.items() if names}


def _known_columns(header: list[str]) -> int:
    fields = _columns_of(header).keys()
    return len(fields) if fields & {"over", "ball"} and fields & {*_RUNS} else 0


def _lines(table: list[Row]) -> Iterator[_Line]:
    """Yield the deliveries' rows, and not the totals, remarks and headers among them."""
    header = table[0].cells
    columns, keys = _columns_of(header), [*map(_key, header)]
    for place in columns.values():
        if keys.count(keys[place]) > 1:
            raise DataError(f"two columns are called {header[place]!r}. Rename one")
    lines, above, headings = [], dict[str, str](), {f: header[i] for f, i in columns.items()}
    for where, cells in ((row.where, row.cells) for row in table[1:]):
        if any(cells[len(header) :]):
            raise DataError(f"{where} has more cells than the header. Quote any with a comma")
        texts = {f: _tidied(cells[i], f) if i < len(cells) else "" for f, i in columns.items()}
        texts = {f: above.get(f, "") if t in _DITTO else t for f, t in texts.items()}
        line = _Line(where, texts, headings)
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
    if field in _RUNS:
        return "." if text in _DASHES else text
    return "" if text.casefold() in _BLANKS else text


def _sort_wicket_cells(lines: list[_Line]) -> None:
    """A column called Out or Dismissed may say who was out, or how, or only whether."""
    batters = {name_key(line["batter"]) for line in lines} - {""}
    marks = {*_NO, *_YES, *_HOW_OF, *STRIKERS_OWN, "run out"}
    for line in lines:
        whether, who = line["wicket"], line["dismissed"]
        if who.casefold() in marks and name_key(who) not in batters:
            whether, who = whether or who, ""
        if whether.casefold() not in marks and name_key(whether) in batters:
            whether, who = "", who or whether
        line.cells |= {"wicket": whether or "out" * bool(who), "dismissed": who}


def _balls(lines: list[_Line]) -> Iterator[Ball]:
    outcomes, last, names = _outcomes(lines), None, dict[str, str]()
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


def _places(lines: list[_Line]) -> Iterator[tuple[int, int, int]]:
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


def _numbers(lines: list[_Line]) -> Iterator[tuple[int, int]]:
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
            place = _whole(over, "over", 999), _whole(line["ball"], "ball", 999)
        yield place


def _decimals(lines: list[_Line], field: str) -> Iterator[tuple[int, int]]:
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


def _whole(text: str, what: str, most: int) -> int:
    found = re.fullmatch(r"\+?(\d{1,4})([.,]0+)?", text)
    if not found or int(found[1]) > most:
        raise DataError(f"the {what} is {text!r:.40}, and should be a whole number up to {most}")
    return int(found[1])


def _outcomes(lines: list[_Line]) -> list[_Outcome]:
    outcomes, writes_dots = [], any(line.runs in {"0", *_DOTS} for line in lines)
    for line in lines:
        with line.reading():
            outcomes.append(outcome := _outcome(line))
            if writes_dots and not (line.runs or outcome.extra or outcome.wicket):
                raise DataError("it has no runs. Write 0 for a dot ball")
    with_extras = [outcome for outcome in outcomes if outcome.extra_runs]
    includes_extras = "off_bat" not in lines[0].cells and (
        "runs" not in lines[0].cells or _include_extras(with_extras)
    )
    for outcome in outcomes:
        if outcome.extra in _NOT_HIT:
            outcome.runs = 0
        elif includes_extras:
            outcome.runs = max(0, outcome.runs - outcome.extra_runs)
    return outcomes


def _include_extras(outcomes: list[_Outcome]) -> bool:
    """Tell from the balls with extras whether a column of runs counts those too."""
    if not outcomes or any(outcome.runs < outcome.extra_runs for outcome in outcomes):
        return False
    # Nothing comes off the bat from a wide or a bye, and seldom as much as from another extra.
    if any(o.extra in _NOT_HIT or (o.extra, o.runs) == ("extra", o.extra_runs) for o in outcomes):
        return True
    raise DataError('its runs may count the extras or not. Call that column "Off bat" or "Total"')


def _outcome(line: _Line) -> _Outcome:
    outcome = _shorthand(line.runs, "runs")
    stated, named = (_shorthand(line[field], "extras") for field in ("extras", "extra_kind"))
    amounts = {
        extra: 1 if text in _YES else _whole(text, f"number of {extra}s", _MOST_RUNS)
        for extra in _EXTRAS
        if (text := line[extra].casefold()) not in _NO
    }
    kinds = {outcome.extra, stated.extra, named.extra, *filter(amounts.get, amounts)}
    kind = next((extra for extra in _EXTRAS if extra in kinds), "extra" * bool(stated.runs))
    # Shorthand such as nb+4 has told the extras from the runs already.
    apart = stated.runs + stated.extra_runs or sum(amounts.values()) or int(bool(kind))
    wordings = _wicket(line["how"]) or _wicket(line["wicket"]), outcome.wicket
    wicket = max(wordings, key=lambda how: (bool(how), how != "out"))
    is_out = line["how"].casefold() not in _NOT_OUT
    return _Outcome(outcome.runs, kind, 0 if outcome.extra else apart, wicket * is_out)


def _shorthand(cell: str, what: str) -> _Outcome:
    """Read such as ``4``, ``.``, ``W``, ``1lb``, ``2wd``, ``nb+4`` or ``1+W``."""
    outcome, text = _Outcome(), re.sub(r"(?<=\d)[.,]0+$", "", unicodedata.normalize("NFKC", cell))
    for part in re.split(r"\+|&|,(?!\d)", "" if text.casefold() in _DOTS else text):
        found = re.fullmatch(r"(\d{0,3})([a-z]*)(\d?)", re.sub(r"[ ()]|(?<=\D)-", "", part.lower()))
        count, word = (int(found[1] or found[3] or 0), found[2]) if found else (0, "?")
        is_capital_w = word == "w" and "W" in part
        if what == "runs" and word == "w" and is_capital_w == bool(count):
            raise DataError(
                f"{cell!r} may be a wide or a wicket. Write wd for a wide, W for a wicket, and "
                "1+W for a run and a wicket"
            )
        if what == "runs" and _EXTRA_OF.get(word) == "no-ball" and count > 1:
            raise DataError(f"{cell!r} may count the no-ball or not. Write nb+4 for 4 off the bat")
        if what == "runs" and word == "b" and not count:
            raise DataError(f"{cell!r} may be a bye or bowled. Write 1b or W")
        if what == "runs" and (is_capital_w or word in _WICKET_OF):
            outcome.wicket, outcome.runs = _WICKET_OF.get(word, "out"), outcome.runs + count
        elif word in _EXTRA_OF:
            outcome.extra, outcome.extra_runs = outcome.extra or _EXTRA_OF[word], count or 1
        elif word in ("", "run", "runs", "pen", "penalty") and count <= _MOST_RUNS:
            outcome.runs += count
        else:
            raise DataError(
                f"the {what} are {cell!r:.40}, and should be one ball's, such as 0, 4, W, 1lb or wd"
            )
    return outcome


def _wicket(cell: str) -> str:
    text = re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", unicodedata.normalize("NFKC", cell).casefold())
    if text in _NO:
        return ""
    if text not in _YES and not re.search(r"[^\W\d]", text):
        raise DataError(f"the wicket is {cell!r:.40}. Mark only the ball on which one fell")
    # A scorebook has "c Smith b Patel".
    if found := re.match(r"(ct?|st|b|lbw|run ?out)\b", text):
        text = found[1]
    known = _HOW_OF | dict.fromkeys(_YES, "out")
    return known.get(text.replace(" ", "")) or clean_name(text) or ""


def _refuse_running_totals(lines: list[_Line], balls: list[Ball]) -> None:
    """A running total that stays small reads as well as each ball's own runs, extras or wicket."""
    for headings, same in groupby(zip(lines, balls, strict=True), lambda row: row[0].headings):
        rows = list(same)
        for field in (rows[0][0].runs_field, "extras", *_EXTRAS, "wicket"):
            if field in headings and _may_be_total(rows, field, _key(headings[field])):
                heading = re.sub(r" *[(\[].*", "", headings[field])
                raise DataError(
                    f"the column {heading!r:.40} may be a running total. If it is, write each "
                    f'ball\'s own number in it. If not, call it "{heading} (this ball)"'
                )


def _may_be_total(rows: list[tuple[_Line, Ball]], field: str, heading: str) -> bool:
    """Whether a column may add up over an innings, an over or a batter's stay."""
    says_total, hints_total = _SAYS_TOTAL.search(heading), _HINTS_TOTAL.search(heading)
    if _SAYS_PER_BALL.search(heading) or (_HINTS_PER_BALL.search(heading) and not says_total):
        return False
    is_runs, chances = field in _RUNS, _CHANCES[field]
    numbers = [re.fullmatch(r"\+?(\d{1,4})([.,]0+)?", line[field]) for line, _ in rows]
    others = [row for row, number in zip(rows, numbers, strict=True) if is_runs and not number]
    # Where a dot ball has no number, a total is written only when it rises.
    least_rise = any(not (ball.extra or ball.wicket) for _, ball in others)
    is_named = says_total or (hints_total and not any(line[field] for line, _ in others))
    for within in ("innings", "over", "batter") if is_runs else ("innings",):
        columns: dict[object, list[tuple[int, _Line]]] = {}
        for (line, ball), number in zip(rows, numbers, strict=True):
            if number or not is_runs:
                column = columns.setdefault((ball.innings, getattr(ball, within)), [])
                column.append((int(number[1]) if number else 0, line))
        steps = [
            (now - before, now)
            for column in columns.values()
            for (before, _), (now, line) in pairwise(column)
            if before and (now < before or not _has_its_own(line, field))
        ]
        if steps and all(rise >= least_rise for rise, _ in steps):
            last = len(chances) - 1
            odds = math.prod(chances[min(rise, last)] / chances[min(n, last)] for rise, n in steps)
            if odds >= _TOTAL_FROM or (is_named and within == "innings"):
                return True
    return False


def _has_its_own(line: _Line, field: str) -> bool:
    """Whether another of a row's cells shows that this ball had the extra, or the wicket."""
    outcome = _shorthand(line.runs, "runs")
    if field == "wicket":
        return bool(outcome.wicket or _wicket(line["how"]) or line["dismissed"])
    kinds = {outcome.extra, _shorthand(line["extra_kind"], "extras").extra}
    if field == "extras":
        return any(kinds) or any(line[extra].casefold() not in _NO for extra in _EXTRAS)
    return field in kinds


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
