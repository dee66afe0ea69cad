"""The annotation page: its layout and charts, what its controls do, and how it is refreshed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Literal

import gradio as gr
import plotly.graph_objects as go
from pydantic import BaseModel

from annotation import jobs
from annotation.overview import Overview, ShotCoverage
from annotation.sync import match_of, sync
from cricshot.dataset.feedback import last_ruling, revision, settle, unsettle
from cricshot.dataset.labels import Annotation, Consensus, Seconds, active_labels
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import CricShotError
from cricshot.models.config import FEWEST_CLIPS
from cricshot.models.history import return_to, roll_back
from cricshot.reports.candidate import Curve
from cricshot.shots import title
from cricshot.templating import Template
from cricshot.vision.stroke import Hand
from cricshot.web.rendering import GOLD, GREEN, GREY, ROWS, new_figure, plot
from cricshot.web.serving.page import PAGE, QUIET, Page, Values

REFRESH_S = 2
SHOWN_LOG_LINES = 200
_IN_ORDER: dict[str, Any] = QUIET | {"concurrency_id": "screen", "concurrency_limit": 1}
"""So that a refresh which began before an action cannot be drawn after it."""
_ACTIONS_JS = Path(__file__).with_name("actions.js").read_text(encoding="utf-8")


_STATES = {"incomplete": "Needs another label", "unclear": "Can't tell"}


def _outcome(consensus: Consensus) -> str:
    """A clip's settled shot, or why it has none."""
    return _STATES.get(consensus.state) or title(consensus.annotation.shot or consensus.state)


PANELS = Template(
    Path(__file__).with_name("templates") / "panels.html",
    active_labels=active_labels,
    last_ruling=last_ruling,
    local=lambda at, form: f"{at.astimezone():{form}}",
    match=match_of,
    outcome=_outcome,
    revision=revision,
    share=lambda share, digits=0: "" if share is None else f"{share:.{digits}%}",
    shot=lambda name: title(name or ""),
)
_LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"}


class _Action(BaseModel):
    """What a control sends. It names what was on screen, and acts on nothing else.

    Each default names no clip, job or model, so an action that lacks a field is refused.
    """

    do: Literal["open", "settle", "unsettle", "approve", "cancel", "roll back", "use"]
    tab: Literal["disputes", "clips"] = "clips"
    clip: str = ""
    revision: int = -1
    shot: str = ""
    hand: Hand | None = None
    contact_s: Seconds | None = None
    job: int = 0
    live: str = ""
    model: str = ""

    def run(self, store: Store) -> str:
        """Change a job, the live model or a clip's ruling, and say what came of it."""
        match self.do:
            case "approve":
                return f"{jobs.approve(self.job).model} is live."
            case "cancel":
                return f"{jobs.cancel(self.job).parent} stays live."
            case "roll back":
                return f"{roll_back(self.live)} is live again."
            case "use":
                return_to(self.model, self.live)
                return f"{self.model} is live again."
        if not (clip := store.clip(self.clip)):
            raise CricShotError("That clip has been removed.")
        if revision(store.history(clip.id)) != self.revision:
            raise CricShotError(f"The labels of {clip.name} have just changed. Look at them again.")
        if self.do == "unsettle":
            unsettle(store, clip)
            return f"The ruling on {clip.name} is undone."
        annotation = Annotation(shot=self.shot, hand=self.hand, contact_s=self.contact_s)
        return f"{clip.name} is settled: {title(settle(store, clip, annotation, 'the page'))}."


@dataclass
class _PageState:
    """What one browser tab is showing."""

    opened: dict[str, str] = field(default_factory=dict)
    """The id of the clip that is open on each tab. It stays open when it has been settled."""
    search: str = ""
    sent: dict[int, str] = field(default_factory=dict)


class _Layout:
    """Lays out the page's components, and fills them from the store."""

    def __init__(self, store: Store, hub_flavour: str | None) -> None:
        self._store = store
        self.with_controls: list[gr.HTML] = []
        gr.HTML(PAGE.masthead("Annotation: label clips, and teach the model"))
        self.tiles = gr.HTML(elem_id="tiles")
        with gr.Row(equal_height=False):
            with gr.Column(scale=3):
                self.sync_line = gr.HTML()
            self.sync = gr.Button("Sync now", min_width=130)
            paid = f" on {hub_flavour} (paid)" if hub_flavour else ""
            self.train = gr.Button(f"Fine-tune now{paid}", variant="primary", min_width=150)
        self.job = self._controls("job")
        with gr.Tab("Shots"), gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.coverage = plot(elem_id="coverage")
            self.missing = gr.HTML(elem_id="missing")
        with gr.Tab("Queue"):
            self.queue = gr.HTML(elem_id="queue")
        with gr.Tab("Clips"), gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.search = gr.Textbox(
                    label="Find", placeholder="A shot, a file, a match or an id", elem_id="search"
                )
                self.clips = self._controls("clips", max_height=520)
            with gr.Column(scale=3, min_width=320):
                self.clip = self._controls("clip")
        with gr.Tab("Agreement"):
            self.agreement = gr.HTML(elem_id="agreement")
        with gr.Tab("Disputes"), gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.disputes = self._controls("disputes", max_height=520)
            with gr.Column(scale=3, min_width=320):
                self.dispute = self._controls("dispute")
        with gr.Tab("Training"):
            with gr.Row():
                self.scores = gr.HTML(elem_id="scores")
                self.curves = plot(elem_id="curves")
            with gr.Accordion("The latest job's log", open=False):
                self.log = gr.HTML(elem_id="log")
        with gr.Tab("Models"):
            self.history = self._controls("history")
        self.state = gr.State(_PageState())
        parts = vars(self).values()
        self.outputs = [p for p in parts if isinstance(p, gr.HTML | gr.Plot) or p is self.train]

    def _controls(self, name: str, max_height: int | None = None) -> gr.HTML:
        panel = gr.HTML(js_on_load=_ACTIONS_JS, elem_id=name, max_height=max_height)
        self.with_controls.append(panel)
        return panel

    def act(self, state: _PageState, event: gr.EventData) -> Values:
        action = _Action.model_validate(event.action)
        if action.do == "open":
            state.opened[action.tab] = action.clip
        else:
            with _showing_refusals():
                gr.Info(escape(action.run(self._store)))
        return self.refresh(state)

    def find(self, state: _PageState, text: str) -> Values:
        state.search = text
        return self.refresh(state)

    def refresh(self, state: _PageState) -> Values:
        """Send only what has changed, so that a video plays on and a menu stays open."""
        seen = Overview(self._store)
        job = seen.job
        report = next(filter(None, (job.report() for job in reversed(seen.jobs))), None)
        log = job.log.read_text("utf-8", "replace") if job and job.log.is_file() else ""
        values: Values = {
            self.tiles: PANELS.tiles(seen),
            self.sync_line: PANELS.sync_line(seen.synced),
            self.train: gr.update(interactive=not (job and job.state == "running")),
            self.job: PANELS.job_card(job),
            self.missing: PANELS.missing(seen.coverage),
            self.queue: PANELS.queue(seen),
            self.agreement: PANELS.agreement(seen.agreement),
            self.scores: PANELS.scores(report),
            self.log: PANELS.log("".join(log.splitlines(True)[-SHOWN_LOG_LINES:])),
            self.history: PANELS.models(seen),
            self.coverage: seen.coverage,
            self.curves: report.curves if report else {},
        } | self._clip_panels(seen, state)
        now = {place: repr(value) for place, value in enumerate(values.values())}
        changed = {p: v for i, (p, v) in enumerate(values.items()) if now[i] != state.sent.get(i)}
        state.sent = now
        if self.coverage in changed:
            changed[self.coverage] = coverage_figure(seen.coverage)
        if self.curves in changed:
            curves = report and report.curves
            changed[self.curves] = curve_figure(curves) if curves else None
        return changed or {self.train: gr.skip()}

    def _clip_panels(self, seen: Overview, state: _PageState) -> dict[gr.HTML, str]:
        disputes, opened = seen.disputes, state.opened
        if disputes and opened.get("disputes") not in seen.clips:
            opened["disputes"] = disputes[0].id
        disputed, chosen = (seen.clips.get(opened.get(tab, "")) for tab in ("disputes", "clips"))
        following = next((clip for clip in disputes if clip != disputed), None)
        none = "No labelled clip matches." if state.search else "No clip has been labelled yet."
        found, listed = _matching(seen, state.search), partial(PANELS.clip_list, seen)
        return {
            self.clips: listed(found, "clips", chosen, none),
            self.clip: PANELS.review(seen, chosen, "clips"),
            self.disputes: listed(disputes, "disputes", disputed, "Nothing is disputed."),
            self.dispute: PANELS.review(seen, disputed, "disputes", following),
        }


def _matching(seen: Overview, search: str) -> list[StoredClip]:
    """The labelled clips that hold every word, in their label, name, match, source or id."""
    words, found = search.casefold().replace("_", " ").split(), []
    for clip in seen.labelled:
        text = f"{_outcome(seen.consensuses[clip])} {clip.name} {clip.group} {clip.source}"
        if all(w in text.casefold() or (w[5:] and clip.id.startswith(w)) for w in words):
            found.append(clip)
    return found


def build_page(store: Store, hub_flavour: str | None) -> Page:
    """Build the page. With a `hub_flavour`, its fine-tuning runs on that Hugging Face hardware."""

    @_showing_refusals()
    def sync_now() -> None:
        while (synced := sync(store)).left:
            pass
        gr.Info(synced.summary())

    @_showing_refusals()
    def train() -> None:
        jobs.start(store, hub_flavour)

    blocks = Page("CricShot annotation", private=True)
    with blocks:
        page = _Layout(store, hub_flavour)
        refresh = (page.refresh, page.state, page.outputs)
        gr.on([blocks.load, gr.Timer(REFRESH_S).tick], *refresh, **_IN_ORDER)
        searching = (page.find, [page.state, page.search], page.outputs)
        page.search.change(*searching, trigger_mode="always_last", **_IN_ORDER)
        for panel in page.with_controls:
            panel.click(page.act, page.state, page.outputs, trigger_mode="multiple", **_IN_ORDER)
        for button, action in ((page.sync, sync_now), (page.train, train)):
            button.click(action, **QUIET).then(*refresh, **_IN_ORDER)
    return blocks


@contextmanager
def _showing_refusals() -> Iterator[None]:
    try:
        yield
    except (CricShotError, OSError) as error:
        # Gradio shows a message as HTML.
        gr.Warning(escape(str(error)), title="Not done")


def coverage_figure(coverage: Sequence[ShotCoverage]) -> go.Figure:
    """Each shot's number of clips, against the fewest that can teach it."""
    ordered = sorted(coverage, key=lambda entry: -entry.remembered - entry.labelled)
    names = [escape(title(entry.shot)) for entry in ordered]
    figure = new_figure(height=26 * len(names) + 100)
    totals = [f"{s.remembered} + {s.labelled}" if s.labelled else s.remembered for s in ordered]
    add = partial(figure.add_bar, y=names, orientation="h")
    add(x=[s.remembered for s in ordered], name="came with the model", marker_color=GREY)
    add(x=[s.labelled for s in ordered], name="labelled here", marker_color=GREEN)
    figure.data[-1].update(text=totals, textposition="outside", cliponaxis=False)
    figure.add_vline(FEWEST_CLIPS, line={"color": GOLD, "dash": "dot"}, layer="below")
    figure.update_xaxes(title="clips").update_yaxes(ticksuffix="  ", **ROWS)
    return figure.update_layout(barmode="stack", showlegend=True, legend=_LEGEND, margin_r=60)


def curve_figure(curves: Mapping[str, Curve]) -> go.Figure:
    """Each stream's loss through a fine-tuning job."""
    figure = new_figure(height=440)
    for (stream, curve), colour in zip(curves.items(), (GREEN, GOLD, "#6366f1"), strict=False):
        done = [(stage + 1) / len(curve.training) for stage in range(len(curve.training))]
        add = partial(figure.add_scatter, x=done, mode="lines", line_color=colour)
        add(y=curve.held_out, name=f"{escape(stream)}, held out", line_dash="solid")
        add(y=curve.training, name=f"{escape(stream)}, training", line_dash="dot")
    figure.update_xaxes(title="share of the training", tickformat=".0%")
    figure.update_yaxes(title="loss, mean of the folds", rangemode="tozero")
    return figure.update_layout(showlegend=True, legend=_LEGEND)
