"""A stroke's technique, or two compared, as text for a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from cricshot.shots import title
from cricshot.technique.measures import METRICS, Measure, Metric
from cricshot.technique.result import Comparison, Difference, Technique
from cricshot.wording import DOUBTS, printable

LEGEND = "% is of the batter's height. Where a measure says (hands), they stand in for the bat."
RULES_CAVEAT = "The rules follow published coaching guidance, and no coach has checked them."


def _label(metric: Metric) -> str:
    return metric.title + ("" if metric.basis == "body" else f" ({metric.basis})")


_WIDTH = max(len(_label(metric)) for metric in METRICS) + 2


def as_text(result: Technique | Comparison) -> str:
    """Write a technique or a comparison as the lines that ``cricshot technique`` prints."""
    if isinstance(result, Comparison):
        lines = [*_heading(result.first, "A is "), *_heading(result.second, "B is "), ""]
        lines += _comparison(result) if result.first.frames or result.second.frames else ()
    else:
        lines = [*_heading(result), "", *(_measures(result) if result.frames else ())]
    return "\n".join(lines).strip()


def _heading(technique: Technique, prefix: str = "") -> Iterator[str]:
    analysis = technique.analysis
    if analysis.shot and analysis.stroke:
        unsure = analysis.status == "uncertain"
        doubt = f"{analysis.doubt} Best guess: " if unsure else ""
        verdict = f"{doubt}{title(analysis.shot)}, contact at {analysis.stroke.contact_s:.2f} s"
    else:
        verdict = f"error: {analysis.error}" if analysis.error else "no shot"
    yield printable(f"{prefix}{analysis.file}: {verdict}")
    if technique.frames:
        yield f"  {', '.join([f'Bats {analysis.hand}-handed', *analysis.filming(usual_too=True)])}."
    yield from (f"  {printable(note)}" for note in technique.notes if note not in DOUBTS)
    if others := analysis.stroke_lines():
        yield from (f"  {line}" for line in (*others, "To measure another, give its contact."))


def _measures(technique: Technique) -> Iterator[str]:
    for aspect, measures in groupby(technique.measures, lambda measure: measure.metric.aspect):
        yield aspect
        yield from (f"  {_label(m.metric):{_WIDTH}}{_value_text(m)}" for m in measures)
    yield LEGEND
    yield from ("", *_findings(technique), RULES_CAVEAT)


def _findings(technique: Technique, of: str = "") -> Iterator[str]:
    for heading, found in (("Strengths", technique.strengths), ("Cues", technique.cues)):
        yield from [f"{heading}{of}"] if found else ()
        for cue in found:
            yield f"  {cue.advice}\n    {cue.because}"
            yield from [f"    Drill: {cue.drill}"] if cue.drill else ()
    if technique.not_measured:
        yield f"Could not measure{of}"
        yield from (f"  {line}" for line in not_measured(technique))


def not_measured(technique: Technique) -> list[str]:
    """The aspects that could not be judged, in a line for each reason."""
    aspects = defaultdict[str, list[str]](list)
    for aspect, reason in technique.not_measured.items():
        aspects[reason].append(aspect.lower())
    return [
        f"{'; '.join(names).capitalize()}: {why[:1].lower()}{why[1:]}"
        for why, names in aspects.items()
    ]


def _value_text(measure: Measure) -> str:
    if measure.value is None:
        return f"no value. {measure.reason}"
    error = f"± {measure.metric.format(measure.error or 0).split()[0]}"
    sound = f"sound is {measure.sound_text}" if measure.sound else ""
    return f"{measure.text:19}{error:8}{sound}".rstrip()


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield f"  {'':{_WIDTH}}{'A':19}{'B':19}B less A"
    for aspect, rows in groupby(comparison.differences, lambda row: row.first.metric.aspect):
        yield aspect
        for row in rows:
            values = "".join(f"{m.text or '-':19}" for m in (row.first, row.second))
            yield f"  {_label(row.first.metric):{_WIDTH}}{values}{_change(row)}"
    yield LEGEND
    yield from ("", *_findings(comparison.first, " for A"))
    yield from (*_findings(comparison.second, " for B"), RULES_CAVEAT)


def _change(row: Difference) -> str:
    if row.value is None:
        return row.reason or ""
    change = row.first.metric.format(row.value, signed=True)
    return change if row.clear else f"{change} (within the error)"
