"""The measures of one or two strokes, each drawn among the training strokes of its shot."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby

from cricshot.shots import title
from cricshot.technique.measures import METRICS, Measure, Metric
from cricshot.technique.result import Comparison, Difference, Technique
from cricshot.web.technique.panels import badge

_BASES = {"body": "", "bat": "from the bat", "hands": "hands stand in for the bat"}


def table(strokes: Mapping[str, Technique]) -> str:
    if not strokes:
        return ""
    pair = Comparison(*strokes.values()).differences if len(strokes) > 1 else ()
    differences = {difference.first.name: difference for difference in pair}
    sections = "".join(
        f"<section><h4>{aspect}</h4>"
        + "".join(_row(metric, strokes, differences.get(metric.name)) for metric in metrics)
        + "</section>"
        for aspect, metrics in groupby(METRICS, lambda metric: metric.aspect)
    )
    among = " and ".join(
        dict.fromkeys(
            f"the {title(t.reference_shot).lower()}" for t in strokes.values() if t.reference_shot
        )
    )
    key = f"""Each bar is the middle half of the training strokes of {escape(among)}, and its line
      their middle 90%. There is none where they are too few."""
    return f"""
    <h3 class="section">Measures</h3>
    <p class="quiet">% is of the batter's height. {key if among else ""}</p>
    <div class="measures">{sections}</div>"""


def _row(metric: Metric, strokes: Mapping[str, Technique], difference: Difference | None) -> str:
    measures = {letter: technique[metric.name] for letter, technique in strokes.items()}
    reasons = {measure.reason for measure in measures.values()}
    if len(reasons) == 1 and (reason := reasons.pop()):
        return f"""
        <div class="measure withheld" data-name="{metric.name}">
          <b>{metric.title}</b><span class="reason">{escape(reason)}</span>
        </div>"""
    basis = _BASES[metric.basis] or "depth is inferred" * metric.inferred
    ends = _ends(list(measures.values()))
    lines = "".join(
        f'<div class="finding {letter.lower()}">{_finding(m, badge(letter, strokes), ends)}</div>'
        for letter, m in measures.items()
    )
    return f"""
    <div class="measure" data-name="{metric.name}">
      <b>{metric.title}</b>{f'<span class="basis">{basis}</span>' if basis else ""}
      <small>{metric.meaning}</small>{lines}{_change(difference)}
    </div>"""


def _ends(measures: Sequence[Measure]) -> tuple[float, float]:
    """Of the one scale on which a measure's bars are drawn."""
    places = [measure.value for measure in measures if measure.value is not None] or [0]
    places += [m.rank.distribution.at(p) for m in measures if m.rank for p in (5, 95)]
    margin = measures[0].metric.tolerance / 2
    return min(places) - margin, max(places) + margin


def _finding(measure: Measure, mark: str, ends: tuple[float, float]) -> str:
    if measure.value is None:
        return f'<span class="reason">{mark}{escape(measure.reason or "")}</span>'
    number, _, unit = measure.metric.format(measure.value).partition(" ")
    word = measure.reading or unit
    value = f'<span class="value">{mark}{number}{f"<small>{word}</small>" if word else ""}</span>'
    if not measure.rank:
        return value
    distribution = measure.rank.distribution
    places = {f"p{p}": distribution.at(p) for p in (5, 25, 50, 75, 95)} | {"here": measure.value}
    style = ";".join(
        f"--{n}:{(at - ends[0]) / (ends[1] - ends[0]):.1%}" for n, at in places.items()
    )
    return f"""{value}
    <span class="spread" style="{style}"><i class="whisker"></i><i class="box"></i>
      <i class="median"></i><i class="here"></i></span>
    <small>{measure.rank.text.capitalize()};
      <span>usually {measure.usual_range}</span></small>"""


def _change(difference: Difference | None) -> str:
    if difference is None or difference.first.value is None or difference.second.value is None:
        return ""
    if difference.value is None:
        return f'<p class="change">{escape(difference.reason or "")}</p>'
    amount = f"B less A: {difference.first.metric.format(difference.value, signed=True)}"
    if difference.clear:
        return f'<p class="change clear">{amount}</p>'
    return f'<p class="change">{amount}, too small to tell from noise</p>'
