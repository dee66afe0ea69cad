"""How a long piece of work says where it has got to."""

import sys
from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Told what is being done, and the share of that step that is."""


def silent(step: str, done: float) -> None:
    """For callers that do not ask."""


class Printed:
    """To standard error: each step, and each quarter of it."""

    def __init__(self) -> None:
        self._last = ("", 0)

    def __call__(self, step: str, done: float) -> None:
        if (now := (step, int(done * 4))) != self._last:
            print(f"{step}: {done:.0%}" if done else step, file=sys.stderr, flush=True)
            self._last = now
