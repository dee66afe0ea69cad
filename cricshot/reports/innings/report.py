"""The charts, as HTML and SVG with no script, and the report that holds them in one file."""

import math
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cricshot.innings import summary
from cricshot.innings.entries import Entry, Filter
from cricshot.innings.view import View
from cricshot.reports.innings.colours import colour_of
from cricshot.shots import title
from cricshot.vision.pixels import data_address
from cricshot.wording import clock, counted, percent

CHARTS_STYLE = Path(__file__).with_name("templates") / "charts.css"


def _towards(bearing: float, radius: float) -> tuple[float, float]:
    angle = math.radians(bearing)
    return round(radius * math.sin(angle), 1), round(-radius * math.cos(angle), 1)


def _sureness(entry: Entry) -> str:
    if entry.status == "checked":
        return "checked"
    return percent(entry.confidence)


def in_words(chosen: Filter) -> str:
    """A filter as a phrase, which is empty where it narrows nothing down."""
    parts = [
        ", ".join(map(title, chosen.shots)),
        ", ".join(chosen.batters),
        f"confidence from {chosen.least_confidence:.0%}" if chosen.least_confidence else "",
        "only the unsure" if chosen.unsure_only else "",
    ]
    return "; ".join(filter(None, parts))


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {"summary": summary, "towards": _towards}
TEMPLATES.filters |= {
    "clock": clock,
    "colour": colour_of,
    "counted": counted,
    "data_address": data_address,
    "in_words": in_words,
    "percent": percent,
    "shot": title,
    "sureness": _sureness,
}


def write_report(path: Path, view: View) -> None:
    path.write_text(TEMPLATES.get_template("report.html").render(view=view), encoding="utf-8")
