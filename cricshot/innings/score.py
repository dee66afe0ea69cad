"""A match's ball-by-ball score, and the totals of any of its balls."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from cricshot.errors import DataError
from cricshot.wording import counted, listed

CREDIT = "Ball-by-ball data from Cricsheet, cricsheet.org."
STRIKERS_OWN = {"bowled", "caught", "caught and bowled", "hit wicket", "lbw", "stumped"}
"""The ways in which only the striker can be out."""
_TYPED_BALL = re.compile(r"(?:(\d{1,3})/)?(\d{1,3})[.,](\d{1,3})((?:wd|nb|x)\d?)?")


class Ball(BaseModel):
    """One delivery. It is stored as JSON, so renaming a field needs a migration."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    innings: int
    name: str
    """As the score file spells it, such as ``3.4``."""
    suffix: str = ""
    """What tells a wide or a no-ball from another delivery of the same name, such as ``wd``."""
    over: int
    """The file's number for its over."""
    batter: str = ""
    bowler: str = ""
    runs: int = 0
    """Off the bat."""
    extra: str = ""
    """``wide``, ``no-ball``, ``bye`` or ``leg bye``; ``extra`` where the file does not say."""
    wicket: str = ""
    """How a wicket fell; ``out`` where the file does not say."""
    dismissed: str = ""
    """Who was out, which may be the non-striker."""

    @property
    def key(self) -> str:
        """What an anchor calls it, such as ``2/3.4``."""
        return f"{self.innings}/{self.name}{self.suffix}"

    @property
    def striker_out(self) -> bool:
        return self.wicket in STRIKERS_OWN or (bool(self.wicket) and self.dismissed == self.batter)

    @property
    def result(self) -> str:
        """What came of it, in words: ``4 runs``, ``leg bye`` or ``1 run, run out``."""
        wicket = self.wicket if self.striker_out else f"non-striker {self.wicket}"
        parts = counted(self.runs, "run") * bool(self.runs), self.extra, wicket * bool(self.wicket)
        return ", ".join(filter(None, parts)) or "no run"


class Score(BaseModel):
    """The deliveries of one match, in the order in which they were bowled."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    """The name of its file."""
    balls: tuple[Ball, ...]
    credit: str = ""
    unread: tuple[str, ...] = ()
    """The columns of a scorer's sheet that were passed over."""

    @cached_property
    def places(self) -> dict[str, int]:
        """Each ball's index, by its key."""
        return {ball.key: place for place, ball in enumerate(self.balls)}

    @cached_property
    def innings(self) -> list[int]:
        return [*dict.fromkeys(ball.innings for ball in self.balls)]

    @cached_property
    def batters(self) -> list[str]:
        return [*dict.fromkeys(ball.batter for ball in self.balls if ball.batter)]

    @cached_property
    def bowlers(self) -> list[str]:
        return [*dict.fromkeys(ball.bowler for ball in self.balls if ball.bowler)]

    def find(self, typed: str) -> Ball:
        """The ball that ``2/3.4`` names, or ``3.4`` in a score of one innings."""
        found = _TYPED_BALL.fullmatch("".join(typed.casefold().split()))
        if not found or not (found[1] or len(self.innings) == 1):
            raise DataError(f"{typed!r:.40} is not an innings and a ball, such as 2/3.4.")
        innings, over = int(found[1] or self.innings[0]), int(found[2])
        if (key := f"{innings}/{over}.{int(found[3])}{found[4] or ''}") in self.places:
            return self.balls[self.places[key]]
        balls = [ball for ball in self.balls if ball.innings == innings]
        if not balls:
            hint = f"Its innings are {listed(self.innings)}"
        elif near := [ball.key for ball in balls if ball.over == over]:
            hint = f"That over has {listed(near)}"
        else:
            hint = f"That innings runs from {balls[0].name} to {balls[-1].name}"
        raise DataError(f"{self.name} has no ball {key}. {hint}.")


class Tally(NamedTuple):
    """A batter's figures from some balls."""

    balls: int
    """Those faced, which a wide is not."""
    runs: int
    fours: int
    sixes: int
    dismissals: int
    """Of the striker only."""

    @classmethod
    def of(cls, balls: Iterable[Ball]) -> "Tally":
        balls = list(balls)
        runs, faced = [ball.runs for ball in balls], sum(ball.extra != "wide" for ball in balls)
        out = sum(ball.striker_out for ball in balls)
        return cls(faced, sum(runs), runs.count(4), runs.count(6), out)

    @property
    def strike_rate(self) -> float | None:
        """Runs for each 100 balls."""
        return round(100 * self.runs / self.balls, 1) if self.balls else None
