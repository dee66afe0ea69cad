"""Writes a player's strokes and figures as CSV, as JSON, and as text for a terminal."""

import json
from pathlib import Path
from typing import Any

from cricshot.errors import ArgumentError, DataError
from cricshot.files import atomic_file
from cricshot.players.profile import Profile, Summary, Trend
from cricshot.players.strokes import FiledStroke
from cricshot.sheets import write_table
from cricshot.shots import title
from cricshot.technique.measures import MEASURES_VERSION, METRICS
from cricshot.wording import counted, printable

COLUMNS = (
    *("player", "date", "video", "contact_s", "shot", "status", "counted_as", "view", "hand"),
    *(metric.name for metric in METRICS),
    "note",
)


def write_export(path: Path, profile: Profile) -> None:
    """Write a new ``.csv`` or a ``.json`` file, as the path's suffix says."""
    if (suffix := path.suffix.lower()) not in (".csv", ".json"):
        raise ArgumentError("Give a file whose name ends in .csv or .json.")
    if path.exists():
        raise DataError(
            printable(f"{path} is there already; choose a new name, so nothing is lost.")
        )
    with atomic_file(path) as partial:
        if suffix == ".json":
            partial.write_text(json.dumps(json_document(profile), indent=2) + "\n", "utf-8")
        else:
            write_table(partial, COLUMNS, table_rows(profile))


def table_rows(profile: Profile) -> list[dict[str, Any]]:
    """Return a row of `COLUMNS` for each counted stroke. It lacks a measure that has no value."""
    rows = map(_stroke, profile.counted)
    return [{"player": profile.player.name} | row.pop("measures") | row for row in rows]


def json_document(profile: Profile) -> dict[str, Any]:
    """Return all that a player's page shows, but for the pictures."""
    return {
        "player": profile.player.name,
        "measures_version": MEASURES_VERSION,
        "sessions": [str(day) for day in profile.sessions],
        "totals": {"shots": dict(profile.shot_mix), "unsure": profile.unsure},
        "unmeasured": profile.unmeasured,
        "measures": [
            {"shot": group.shot, "view": group.view} | _summary(summary)
            for group in profile.groups
            for summary in group.summaries
        ],
        "trends": [_trend(trend) for trend in profile.trends],
        "strokes": [_stroke(stroke) for stroke in profile.counted],
    }


def text_lines(profile: Profile) -> list[str]:
    """Return a player's page as lines of text."""
    mix = [f"{title(shot).lower()} {count}" for shot, count in profile.shot_mix]
    mix += [f"not sure {profile.unsure}"] * bool(profile.unsure)
    lines = [headline(profile), f"Shots: {', '.join(mix) or 'none'}", ""]
    lines += [f"{t.headline}. {t.detail}" for t in profile.trends] or [profile.why_no_trend]
    for group in profile.groups:
        lines += ["", f"{group.title}: mean, spread and strokes"]
        for one in group.summaries:
            mean = one.metric.format(one.mean)
            spread = "" if one.spread is None else f"± {one.metric.format(one.spread)}"
            lines.append(f"  {one.metric.title:38} {mean:>14} {spread:16} {len(one.values):3}")
    lines += ["", "Coach's notes"] * bool(profile.noted)
    for stroke in profile.noted:
        note = " ".join(stroke.facts.note.split())
        lines.append(f"  {stroke.facts.date}, {title(stroke.shot).lower()}: {note}")
    return lines


def headline(profile: Profile) -> str:
    """Say in one line how much is filed under a player."""
    sessions = f"{counted(len(profile.sessions), 'session')}, the last on {max(profile.sessions)}"
    waiting = f"; {profile.unmeasured} still to be measured" * bool(profile.unmeasured)
    return (
        f"{profile.player.name}: {counted(len(profile.counted), 'stroke')} in {sessions}{waiting}"
    )


def _stroke(stroke: FiledStroke) -> dict[str, Any]:
    facts, taken = stroke.facts, stroke.measurement
    return {
        "date": str(facts.date),
        "video": facts.file,
        "contact_s": facts.time_s,
        "shot": stroke.shot,
        "status": stroke.status,
        "counted_as": "unsure" if stroke.status == "uncertain" else stroke.shot,
        "view": taken and taken.view,
        "hand": taken and taken.hand,
        "note": facts.note,
        "measures": {name: _rounded(v) for name, v in taken.values.items()} if taken else {},
    }


def _summary(summary: Summary) -> dict[str, Any]:
    metric, figures = summary.metric, {"mean": summary.mean, "spread": summary.spread}
    facts = {"name": metric.name, "unit": metric.unit, "strokes": len(summary.values)}
    return facts | {name: value and _rounded(value) for name, value in figures.items()}


def _trend(trend: Trend) -> dict[str, Any]:
    group, metric = trend.group, trend.summary.metric
    facts = {"shot": group.shot, "view": group.view, "name": metric.name, "unit": metric.unit}
    figures = {n: _rounded(getattr(trend.change, n)) for n in ("before", "after", "spread")}
    return facts | {"since": str(trend.since)} | figures


def _rounded(value: float) -> float:
    return round(value, 2) + 0.0
