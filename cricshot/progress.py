"""Progress callbacks for long work."""

import sys
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str, float], None]
"""A callback that is given the name of the current step, and the share of it that is done."""


def silent(step: str, done: float) -> None:
    """Discard progress. This is the default callback."""


def track(items: Collection[Item], step: str, progress: Progress) -> Iterator[Item]:
    """Yield the items, and report the share that is done before each."""
    for done, item in enumerate(items):
        progress(step, done / len(items))
        yield item


class ProgressPrinter:
    """A callback that prints each step, and each quarter of it, to standard error."""

    def __init__(self) -> None:
        self._last = ("", 0)

    def __call__(self, step: str, done: float) -> None:
        if (now := (step, int(done * 4))) != self._last:
            print(f"{step}: {done:.0%}" if done else step, file=sys.stderr, flush=True)
            self._last = now
