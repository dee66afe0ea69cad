"""One row of a score sheet, and what its cells say came of the ball, in a scorer's shorthand."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cricshot.errors import DataError
from cricshot.innings.names import clean_name

RUNS = ("off_bat", "runs", "total")
EXTRAS = {
    "wide": ("wd", "w", "wide", "wides", "wds"),
    "no-ball": ("nb", "noball", "noballs"),
    "leg bye": ("lb", "legbye", "legbyes"),
    "bye": ("b", "bye", "byes"),
}
_EXTRA_OF = {word: extra for extra, words in EXTRAS.items() for word in words}
_NOT_HIT = ("wide", "bye", "leg bye")
_WICKET_OF = {"c": "caught", "ct": "caught", "st": "stumped", "ro": "run out", "runout": "run out"}
_WICKET_OF |= {word: word for word in ("caught", "bowled", "stumped", "lbw")}
_WICKET_OF |= dict.fromkeys(("out", "wkt", "wicket"), "out")
HOW_OF = _WICKET_OF | {"b": "bowled"}
DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_DOTS = {".", "\N{BULLET}", "\N{MIDDLE DOT}", "\N{BLACK CIRCLE}", "dot", "dot ball", "no run"}
YES = {"1", "w", "x", "y", "yes", "true", "\N{CHECK MARK}"}
_NOT_OUT = {"not out", "n/o", "retired", "retired hurt", "retired not out"}
NO = {"", "0", "n", "no", "false", *_NOT_OUT, *_DOTS}
WHOLE_NUMBER = re.compile(r"\+?(\d{1,4})([.,]0+)?")
_MOST_RUNS = 8


@dataclass
class Line:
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
        return next(field for field in RUNS if field in self.cells)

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


def heading_key(text: str) -> str:
    """What two spellings of a heading share, whatever their case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")


def read_whole(text: str, what: str, most: int) -> int:
    found = WHOLE_NUMBER.fullmatch(text)
    if not found or int(found[1]) > most:
        raise DataError(f"the {what} is {text!r:.40}, and should be a whole number up to {most}")
    return int(found[1])


def read_outcomes(lines: list[Line]) -> list[_Outcome]:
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


def _outcome(line: Line) -> _Outcome:
    outcome = read_shorthand(line.runs, "runs")
    stated, named = (read_shorthand(line[field], "extras") for field in ("extras", "extra_kind"))
    amounts = {
        extra: 1 if text in YES else read_whole(text, f"number of {extra}s", _MOST_RUNS)
        for extra in EXTRAS
        if (text := line[extra].casefold()) not in NO
    }
    kinds = {outcome.extra, stated.extra, named.extra, *filter(amounts.get, amounts)}
    kind = next((extra for extra in EXTRAS if extra in kinds), "extra" * bool(stated.runs))
    # Shorthand such as nb+4 has told the extras from the runs already.
    apart = stated.runs + stated.extra_runs or sum(amounts.values()) or int(bool(kind))
    wordings = read_wicket(line["how"]) or read_wicket(line["wicket"]), outcome.wicket
    wicket = max(wordings, key=lambda how: (bool(how), how != "out"))
    is_out = line["how"].casefold() not in _NOT_OUT
    return _Outcome(outcome.runs, kind, 0 if outcome.extra else apart, wicket * is_out)


def read_shorthand(cell: str, what: str) -> _Outcome:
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


def read_wicket(cell: str) -> str:
    text = re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", unicodedata.normalize("NFKC", cell).casefold())
    if text in NO:
        return ""
    if text not in YES and not re.search(r"[^\W\d]", text):
        raise DataError(f"the wicket is {cell!r:.40}. Mark only the ball on which one fell")
    # A scorebook has "c Smith b Patel".
    if found := re.match(r"(ct?|st|b|lbw|run ?out)\b", text):
        text = found[1]
    known = HOW_OF | dict.fromkeys(YES, "out")
    return known.get(text.replace(" ", "")) or clean_name(text) or ""
