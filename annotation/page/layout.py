"""The layout of the annotation page, and which control does what."""

from collections.abc import Callable
from functools import wraps
from html import escape
from typing import Any

import gradio as gr

from annotation import jobs
from annotation.consensus import settle
from annotation.overview import overview
from annotation.page import figures, panels
from annotation.sync import sync
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError
from cricshot.models.history import DEFAULT_MODEL, roll_back
from cricshot.shots import CANT_TELL, NO_SHOT, title
from cricshot.web.serving.page import Page

REFRESH_S = 2
_QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}


class _Page:
    def __init__(self, store: Store, hub_flavour: str | None) -> None:
        self._store = store
        gr.HTML(panels.HEADER)
        self.tiles = gr.HTML(elem_id="tiles")
        with gr.Row(equal_height=False):
            with gr.Column(scale=3):
                self.sync_line = gr.HTML()
            self.sync = gr.Button("Sync now", min_width=130)
            paid = f" on {hub_flavour} (paid)" if hub_flavour else ""
            self.train = gr.Button(f"Fine-tune now{paid}", variant="primary", min_width=150)
            self.cancel = gr.Button("Cancel the job", variant="stop", visible=False, min_width=150)
        self.job = gr.HTML(elem_id="job")
        with gr.Tab("Shots"), gr.Row():
            with gr.Column(scale=2, min_width=320):
                self.supply = gr.Plot(show_label=False, elem_id="supply")
            self.missing = gr.HTML(elem_id="missing")
        with gr.Tab("Queue"):
            self.queue = gr.HTML(elem_id="queue")
        with gr.Tab("Agreement"):
            self.agreement = gr.HTML(elem_id="agreement")
        with gr.Tab("Disputes"), gr.Row(elem_id="disputes"):
            with gr.Column(scale=2, min_width=320):
                self.dispute = gr.HTML(elem_id="dispute")
            with gr.Column(elem_id="settling"):
                # The choices change under the browser, so the handlers check them instead.
                free: dict[str, Any] = {"interactive": True, "allow_custom_value": True}
                self.disputed = gr.Dropdown(label="Disputed clip", elem_id="disputed", **free)
                self.shot = gr.Dropdown(label="It shows", elem_id="ruling", **free)
                self.settle = gr.Button("Settle", variant="primary")
        with gr.Tab("Training"):
            with gr.Row():
                self.scores = gr.HTML(elem_id="scores")
                self.curves = gr.Plot(show_label=False, elem_id="curves")
            with gr.Accordion("The latest job's log", open=False):
                self.log = gr.HTML(elem_id="log")
        with gr.Tab("Models"):
            self.history = gr.HTML(elem_id="history")
            self.roll_back = gr.Button("Roll back to the previous model")
        self.shown = gr.State(dict)
        self.outputs = [part for part in vars(self).values() if isinstance(part, gr.blocks.Block)]

    def refresh(self, shown: dict[int, str], chosen: str | None) -> dict[Any, Any]:
        """Only what has changed is sent, so that a video plays on and a menu stays open."""
        seen = overview(self._store)
        job = seen.job
        running = bool(job and job.state == "running")
        report = next(filter(None, (job.report() for job in reversed(seen.jobs))), None)
        disputes = {clip.id: clip for clip in seen.disputes}
        clip = disputes.get(chosen or "") or next(iter(disputes.values()), None)
        shots = [*(supply.shot for supply in seen.supplies), NO_SHOT, CANT_TELL]
        values: dict[Any, Any] = {
            self.tiles: panels.tiles(seen),
            self.sync_line: panels.sync_line(seen),
            self.train: gr.update(visible=not running),
            self.cancel: gr.update(visible=running),
            self.job: panels.job_card(job),
            self.missing: panels.missing(seen),
            self.queue: panels.queue(seen),
            self.agreement: panels.agreement(seen),
            self.dispute: panels.dispute(clip, seen.histories[clip.id] if clip else []),
            self.disputed: gr.update(
                choices=[(str(c), c.id) for c in disputes.values()], value=clip and clip.id
            ),
            self.shot: gr.update(choices=[(title(shot), shot) for shot in shots], value=None),
            self.scores: panels.scores(report),
            self.log: panels.log(job),
            self.history: panels.history(seen),
            self.roll_back: gr.update(interactive=seen.live != DEFAULT_MODEL),
            self.supply: seen.supplies,
            self.curves: report.curves if report else {},
        }
        now = {place: repr(value) for place, value in enumerate(values.values())}
        changed = {p: v for i, (p, v) in enumerate(values.items()) if now[i] != shown.get(i)}
        if self.supply in changed:
            changed[self.supply] = figures.supply_figure(seen.supplies)
        if self.curves in changed:
            curves = report and report.curves
            changed[self.curves] = figures.curve_figure(curves) if curves else None
        return changed | {self.shown: now}


def build_page(store: Store, hub_flavour: str | None) -> gr.Blocks:
    def sync_now() -> None:
        while (synced := sync(store)).left:
            pass
        gr.Info(synced.summary())

    def rule(clip_id: str | None, shot: str | None) -> None:
        if not (clip := store.clip(clip_id or "")) or not shot:
            raise CricShotError("Choose a clip, and the shot that it shows.")
        gr.Info(escape(f"{clip.name} is settled as {settle(store, clip, shot, 'the page')}."))

    blocks = Page("CricShot annotation", private=True)
    with blocks:
        page = _Page(store, hub_flavour)
        refresh = (page.refresh, [page.shown, page.disputed], page.outputs)
        gr.on([blocks.load, gr.Timer(REFRESH_S).tick, page.disputed.input], *refresh, **_QUIET)
        for button, action, inputs in (
            (page.sync, sync_now, []),
            (page.train, lambda: jobs.start(store, hub_flavour), []),
            (page.cancel, jobs.cancel, []),
            (page.settle, rule, [page.disputed, page.shot]),
            (page.roll_back, roll_back, []),
        ):
            button.click(_with_messages(action), inputs, **_QUIET).then(*refresh, **_QUIET)
    return blocks


def _with_messages(action: Callable[..., object]) -> Callable[..., None]:
    @wraps(action)
    def handler(*values: object) -> None:
        try:
            action(*values)
        except (CricShotError, OSError) as error:
            # Gradio shows a message as HTML.
            raise gr.Error(escape(str(error)), print_exception=False) from error

    return handler
