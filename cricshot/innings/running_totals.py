"""Refuses a score sheet in which a column may add up, where it should give each ball's own."""

import math
import re
from itertools import groupby, pairwise

from cricshot.errors import DataError
from cricshot.innings.score import Ball
from cricshot.innings.score_rows import (
    EXTRAS,
    NO,
    RUNS,
    WHOLE_NUMBER,
    Line,
    heading_key,
    read_shorthand,
    read_wicket,
)

_CHANCES: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(RUNS, (0.38, 0.38, 0.07, 0.007, 0.11, 0.002, 0.05, 0.0005)),
    **dict.fromkeys(("extras", *EXTRAS), (0.9, 0.06, 0.01)),
    "wicket": (0.96, 0.04, 0.001),
}
"""Roughly how often one ball brings 0, 1, 2 and so on. The last is for any more."""
_TOTAL_FROM = 20
"""Numbers that are so many times likelier as a running total may be one, whatever their heading."""
_SAYS_PER_BALL = re.compile(r"(this|per)ball")
_SAYS_TOTAL = re.compile(r"cum|running|sofar")
_HINTS_PER_BALL = re.compile(r"off(the)?bat|result|outcome|iswicket")
_HINTS_TOTAL = re.compile(r"^score|total")


def refuse_running_totals(lines: list[Line], balls: list[Ball]) -> None:
    """A running total that stays small reads as well as each ball's own runs, extras or wicket."""
    for headings, same in groupby(zip(lines, balls, strict=True), lambda row: row[0].headings):
        rows = list(same)
        for field in (rows[0][0].runs_field, "extras", *EXTRAS, "wicket"):
            if field in headings and _may_be_total(rows, field, heading_key(headings[field])):
                heading = re.sub(r" *[(\[].*", "", headings[field])
                raise DataError(
                    f"the column {heading!r:.40} may be a running total. If it is, write each "
                    f'ball\'s own number in it. If not, call it "{heading} (this ball)"'
                )


def _may_be_total(rows: list[tuple[Line, Ball]], field: str, heading: str) -> bool:
    """Whether a column may add up over an innings, an over or a batter's stay."""
    says_total, hints_total = _SAYS_TOTAL.search(heading), _HINTS_TOTAL.search(heading)
    hints_per_ball = _HINTS_PER_BALL.search(heading) and not (says_total or hints_total)
    if hints_per_ball or _SAYS_PER_BALL.search(heading):
        return False
    is_runs, chances = field in RUNS, _CHANCES[field]
    numbers = [WHOLE_NUMBER.fullmatch(line[field]) for line, _ in rows]
    others = [row for row, number in zip(rows, numbers, strict=True) if is_runs and not number]
    # Where a dot ball has no number, a total is written only when it rises.
    least_rise = any(not (ball.extra or ball.wicket) for _, ball in others)
    is_named = says_total or (hints_total and not any(line[field] for line, _ in others))
    for within in ("innings", "over", "batter") if is_runs else ("innings",):
        columns: dict[object, list[tuple[int, Line]]] = {}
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


def _has_its_own(line: Line, field: str) -> bool:
    """Whether another of a row's cells shows that this ball had the extra, or the wicket."""
    outcome = read_shorthand(line.runs, "runs")
    if field == "wicket":
        return bool(outcome.wicket or read_wicket(line["how"]) or line["dismissed"])
    kinds = {outcome.extra, read_shorthand(line["extra_kind"], "extras").extra}
    if field == "extras":
        return any(kinds) or any(line[extra].casefold() not in NO for extra in EXTRAS)
    return field in kinds
