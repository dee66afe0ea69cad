"""The annotation page's panels and Plotly figures."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import plotly.graph_objects as go

from annotation.overview import ShotCoverage
from annotation.sync import match_of
from cricshot.dataset.examples import FEWEST_CLIPS
from cricshot.dataset.feedback import last_ruling, revision
from cricshot.dataset.labels import Consensus, active_labels
from cricshot.reports.candidate import Curve
from cricshot.shots import title
from cricshot.templating import Template
from cricshot.web.rendering import GOLD, GREEN, GREY, styled

_STATES = {"incomplete": "Needs another label", "unclear": "Can't tell"}


def outcome(consensus: Consensus) -> str:
    """A clip's settled shot, or why it has none."""
    return _STATES.get(consensus.state) or title(consensus.annotation.shot or consensus.state)


PANELS = Template(
    Path(__file__).with_name("templates") / "panels.html",
    active_labels=active_labels,
    last_ruling=last_ruling,
    local=lambda at, form: f"{at.astimezone():{form}}",
    match=match_of,
    outcome=outcome,
    revision=revision,
    share=lambda share, digits=0: "" if share is None else f"{share:.{digits}%}",
    shot=lambda name: title(name or ""),
)
_LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"}


def coverage_figure(coverage: Sequence[ShotCoverage]) -> go.Figure:
    """Each shot's number of clips, against the fewest that can teach it."""
    ordered = sorted(coverage, key=lambda entry: -entry.remembered - entry.labelled)
    names = [escape(title(entry.shot)) for entry in ordered]
    figure = go.Figure()
    for name, colour, counts in (
        ("came with the model", GREY, [entry.remembered for entry in ordered]),
        ("labelled here", GREEN, [entry.labelled for entry in ordered]),
    ):
        figure.add_bar(x=counts, y=names, name=name, orientation="h", marker_color=colour)
    totals = [f"{s.remembered} + {s.labelled}" if s.labelled else s.remembered for s in ordered]
    figure.data[-1].update(text=totals, textposition="outside", cliponaxis=False)
    figure.add_vline(FEWEST_CLIPS, line={"color": GOLD, "dash": "dot"}, layer="below")
    figure.update_xaxes(showgrid=False, title="clips")
    figure.update_yaxes(autorange="reversed", showgrid=False, ticksuffix="  ")
    return styled(figure, 26 * len(names) + 100).update_layout(
        barmode="stack", showlegend=True, legend=_LEGEND, margin={"r": 60}
    )


def curve_figure(curves: Mapping[str, Curve]) -> go.Figure:
    """Each stream's loss through a fine-tuning job."""
    figure = go.Figure()
    for (stream, curve), colour in zip(curves.items(), (GREEN, GOLD, "#6366f1"), strict=False):
        for name, losses, dash in (
            ("held out", curve.held_out, "solid"),
            ("training", curve.training, "dot"),
        ):
            line = {"color": colour, "dash": dash}
            figure.add_scatter(
                x0=1, y=losses, name=f"{escape(stream)}, {name}", line=line, mode="lines"
            )
    figure.update_xaxes(title="step", showgrid=False)
    figure.update_yaxes(title="loss, mean of the folds", rangemode="tozero")
    return styled(figure, 440).update_layout(showlegend=True, legend=_LEGEND)
