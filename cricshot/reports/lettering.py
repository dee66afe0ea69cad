"""Finds which of this machine's fonts has a text's letters, and draws a caption on frames."""

import os
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont, features
from platformdirs import user_data_path

from cricshot.arrays import Image

_BOLD = ("notosans-bold", "dejavusans-bold", "segoeuib", "arialbd", "arial bold", "nirmalab")
_REGULAR = ("dejavusans", "arial unicode", "arial")
_SIZES = (0.062, 0.048)
"""The height of the first line's letters and of the others', over the picture's shorter side."""
_LEAST_SCALE = 0.6
"""A line that would have to be made smaller than this to fit is cut short."""
_PLATE = (15, 23, 42, 190)
Font = ImageFont.FreeTypeFont


class Caption:
    """Lines of text on a dark plate, ready to be laid over frames of one size."""

    def __init__(self, lines: Sequence[str], size: tuple[int, int], colour: str) -> None:
        """Every line must be one that `can_draw`. `colour` is that of a stripe beside them."""
        (width, height), unit = size, min(size)
        pad = max(2, round(0.022 * unit))
        sizes = (unit * _SIZES[min(number, 1)] for number in range(len(lines)))
        drawn = [
            _line(line, size, width - 7 * pad) for line, size in zip(lines, sizes, strict=True)
        ]
        shape = max(line.width for line in drawn) + 3 * pad, sum(x.height for x in drawn) + pad
        plate, top = Pillow.new("RGBA", shape, _PLATE), pad // 2
        plate.paste(colour, (0, 0, pad // 2, plate.height))
        for line in drawn:
            plate.paste("white", (round(1.7 * pad), top), line)
            top += line.height
        # A phone's player has its controls along the bottom.
        self._top = max(0, height - plate.height - (height // 8 if height > width else 2 * pad))
        self._left = 2 * pad
        pixels = np.asarray(plate, np.float32)[: height - self._top, : width - self._left]
        self._opacity = pixels[..., 3:] / 255
        self._ink = pixels[..., :3] * self._opacity

    def over(self, frame: Image) -> Image:
        """Draw on a frame, and return it."""
        under = frame[self._top :, self._left :][: len(self._ink), : self._ink.shape[1]]
        under[:] = under * (1 - self._opacity) + self._ink
        return frame


def can_draw(text: str) -> bool:
    """Tell whether there are fonts for all of a text, and the means to join its letters."""
    return _can_shape(text) and all(_font_for(word) is not None for word in text.split())


def regular_font(text: str, size: float) -> Font | None:
    """One font that is not bold and can draw all of a text, if there is any."""
    file = _font_for(text, bold=False) if _can_shape(text) else None
    return None if file is None else _load(file, size)


def _can_shape(text: str) -> bool:
    is_simple = all(
        unicodedata.category(c)[0] != "M" and unicodedata.bidirectional(c) not in ("R", "AL")
        for c in text
    )
    return is_simple or bool(features.check("raqm"))


def _line(text: str, size: float, most_width: int) -> Pillow.Image:
    """A mask of one line, made smaller if it would be too wide. Each word may have its own font."""
    size, whole = max(size, 4), _font_for(text)
    words = [(whole, [text])] if whole is not None else groupby(text.split(), _font_for)
    runs = [(_load(file or "", size), " ".join(run) + " ") for file, run in words]
    lengths = [font.getlength(run) for font, run in runs]
    mask = Pillow.new("L", (round(sum(lengths)) + 1, round(1.45 * size)))
    for number, (font, run) in enumerate(runs):
        ImageDraw.Draw(mask).text((sum(lengths[:number]), 1.05 * size), run, 255, font, "ls")
    scale = min(1, max(most_width, 1) / mask.width)
    if scale < _LEAST_SCALE and (kept := int(len(text) * scale / _LEAST_SCALE) - 5) > 0:
        return _line(f"{text[:kept].rstrip()} ...", size, most_width)
    return mask.resize(
        [max(1, round(side * scale)) for side in mask.size], Pillow.Resampling.LANCZOS
    )


@lru_cache(maxsize=1024)
def _font_for(text: str, bold: bool = True) -> str | None:
    """The first font's file with every letter of a text. Pillow's own font has an empty name."""
    letters = {c for c in text if unicodedata.category(c) not in ("Zs", "Cf")} - {"\ufe0f"}
    for file in _font_files(bold):
        with suppress(OSError):
            font = _load(file, 24, ImageFont.Layout.BASIC)
            # A font draws one and the same box for all that it lacks.
            missing = bytes(font.getmask("\uffff"))
            if all(bytes(font.getmask(letter)) not in (missing, b"") for letter in letters):
                return file
    return None


def _load(file: str, size: float, layout: ImageFont.Layout | None = None) -> Font:
    font = Font(file, size, layout_engine=layout) if file else ImageFont.load_default(size)
    assert isinstance(font, Font)
    return font


@cache
def _font_files(bold: bool) -> list[str]:
    """The installed fonts, with the plain ones of that weight first."""

    def rank(file: Path) -> tuple[bool, bool, bool, bool, int, Path]:
        name = file.stem.casefold()
        is_odd = any(style in name for style in ("italic", "oblique", "mono", "serif", "math"))
        return (
            name not in (_BOLD if bold else _REGULAR),
            is_odd,
            "sans" not in name,
            ("bold" in name) != bold,
            len(name),
            file,
        )

    folders = (
        *("/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "/Library/Fonts"),
        *(user_data_path() / "fonts", "~/.fonts", "~/Library/Fonts"),
        *(r"%WINDIR%\Fonts", r"%LOCALAPPDATA%\Microsoft\Windows\Fonts"),
    )
    places = (Path(os.path.expandvars(folder)).expanduser() for folder in folders)
    files = (file for place in places for file in place.rglob("*.[oOtT][tT][cCfF]"))
    # macOS has a font that draws a placeholder for every letter.
    return [*(str(file) for file in sorted(files, key=rank) if file.stem != "LastResort"), ""]
