"""Finds the black bars of letterboxed and pillarboxed video.

A dark scene is told from a bar by being strict: bars come in roughly equal pairs, stay black
throughout but for a small logo, and end at a sharp, straight edge. In doubt nothing is cut.
"""

import numpy as np

from cricshot.video.picture import Box, Picture, Plane

_SAMPLES_PER_LINE = 96
# Luma levels above black.
_LIT_LEVEL = 10
_MAX_BAR_LEVEL = 5
_MIN_EDGE_STEP = 12
# Shares of a line, of a bar and of the picture's side.
_MIN_LIT_SHARE = 0.5
_MAX_LOGO_SHARE = 0.2
_MIN_CONTENT_SHARE = 0.15
_MAX_OFF_CENTRE_SHARE = 0.1
# Scaling and compression smear an edge over this many lines.
_EDGE_LINES = 2


class BarFinder:
    """Watches pictures of one size go by, and says which part of them is the real picture."""

    def __init__(self, width: int, height: int) -> None:
        self._rows = _Lines(height)
        self._columns = _Lines(width)

    def see(self, picture: Picture) -> None:
        """Take one more picture into account."""
        self._rows.see(picture.y, picture.colour.black)
        self._columns.see(picture.y.T, picture.colour.black)

    def content(self) -> Box:
        """The part inside the bars: the whole picture if there are none."""
        left, right = self._columns.content()
        top, bottom = self._rows.content()
        return Box(left, top, right - left, bottom - top)


class _Lines:
    """For each row (or column), the most of it ever lit at once and its highest mean level."""

    def __init__(self, count: int) -> None:
        self._lit = np.zeros(count)
        self._level = np.zeros(count)

    def see(self, luma: Plane, black: int) -> None:
        if self._level.min() > _MAX_BAR_LEVEL:
            return  # Levels only rise, so no line can be a bar any more.
        samples = np.ascontiguousarray(luma[:, :: max(1, luma.shape[1] // _SAMPLES_PER_LINE)])
        lit = (samples > black + _LIT_LEVEL).mean(axis=1, dtype=np.float32)
        np.maximum(self._lit, lit, out=self._lit)
        np.maximum(self._level, samples.mean(axis=1, dtype=np.float32) - black, out=self._level)

    def content(self) -> tuple[int, int]:
        """The first line inside the bars, and the line after the last."""
        count = len(self._lit)
        if self._lit.max() >= _MIN_LIT_SHARE:
            before, after = self._bar(direction=1), self._bar(direction=-1)
            paired = before and after and abs(before - after) <= _MAX_OFF_CENTRE_SHARE * count
            if paired and count - before - after >= _MIN_CONTENT_SHARE * count:
                return before, count - after
        return 0, count

    def _bar(self, direction: int) -> int:
        """How many lines thick the bar at one end is: 0 if there is none."""
        lit, level = self._lit[::direction], self._level[::direction]
        edge = int(np.argmax(lit >= lit.max() / 2))
        if not _EDGE_LINES <= edge < len(lit) - _EDGE_LINES:
            return 0
        inside, outside = level[edge + _EDGE_LINES], level[edge - _EDGE_LINES]
        if (
            level[:edge].min() > _MAX_BAR_LEVEL
            or lit[:edge].mean() > _MAX_LOGO_SHARE
            or inside - outside < _MIN_EDGE_STEP
            or lit[edge + _EDGE_LINES] - lit[edge - _EDGE_LINES] < lit.max() / 3
        ):
            return 0
        return edge + int(np.argmax(level[edge:] >= inside / 2))
