"""Puts the page together and serves it."""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from cricshot.errors import CricShotError
from cricshot.models.bundle import ModelSource
from cricshot.models.registry import load_model
from cricshot.pipeline import LivePipeline
from cricshot.reports.innings import CHARTS_STYLE
from cricshot.web.classify import add_classify_tab, add_endpoint
from cricshot.web.clip_input import Examples, folder_examples, public_examples
from cricshot.web.compare import add_compare_tab
from cricshot.web.innings.tab import add_innings_tab
from cricshot.web.model_catalog import ModelCatalog, ModelProvider
from cricshot.web.models import add_models_tab
from cricshot.web.serving import settings
from cricshot.web.serving.job_queue import Scheduler
from cricshot.web.serving.page import (
    LAUNCH_OPTIONS,
    PAGE,
    STATIC,
    Page,
    cleanup_lifespan,
    read_scripts,
)
from cricshot.web.serving.request_filter import RequestFilter
from cricshot.web.serving.storage import temp_storage
from cricshot.web.technique import add_technique_tab

_EVENTS_AT_ONCE = 100
"""More than the queues hold, so that there are always some left for loading a page."""
STYLE = STATIC / "style.css"
_SCRIPTS = ("controls.js", "strip.js", "technique.js", "innings.js")
_STYLES = (STYLE, CHARTS_STYLE, STATIC / "technique.css", STATIC / "innings.css")


def build_page(
    live: ModelProvider,
    examples: Examples,
    suggestions: bool = True,
    also: Sequence[ModelSource] = (),
    private: bool = True,
) -> Page:
    """Build the demo. Unless `private`, it shows none of this machine's other models or results."""
    catalog = ModelCatalog(live, also, private)
    page = Page("CricShot", private)
    with page:
        gr.HTML(PAGE.masthead("Which cricket shot is it, and why?"))
        scheduler = Scheduler(private)
        with gr.Tabs() as tabs:
            with gr.Tab("Classify"):
                clip_inputs = add_classify_tab(page, catalog, examples, scheduler, suggestions)
            # Its upload box must be on the page to notice a video that another tab puts there.
            with gr.Tab("Innings", id="innings", render_children=True) as innings:
                innings_upload = add_innings_tab(innings, live, private, scheduler)
            with gr.Tab("Technique"):
                clip_inputs += add_technique_tab(catalog, examples, scheduler)
            with gr.Tab("Compare"):
                clip_inputs += add_compare_tab(page, catalog, examples, scheduler)
            with gr.Tab("Models") as tab:
                add_models_tab(tab, private)
        for clip_input in clip_inputs:
            clip_input.offer_innings(tabs, innings, innings_upload)
        if not private:
            gr.HTML(PAGE.privacy(settings.KEPT_S))
        add_endpoint(page, live, scheduler.clips)
    return page


def theme() -> gr.Theme:
    """The pages' theme. It uses system fonts, where Gradio's own themes download theirs."""
    return gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="slate",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(body_text_color_subdued="*neutral_500")


def launch(page: Page, host: str | None, port: int | None, wait: bool = True) -> str:
    """Serve a page, on loopback unless `host` or the environment says otherwise."""
    limits = settings.limits_for(page.private)
    request_filter = Middleware(RequestFilter, private=page.private, uploads=limits)
    try:
        _, url, _ = page.launch(
            server_name=settings.listen_address(host),
            server_port=port,
            theme=theme(),
            css_paths=_STYLES,
            head=PAGE.head(read_scripts(*_SCRIPTS)),
            share=settings.is_shared(),
            app_kwargs={"middleware": [request_filter], "lifespan": cleanup_lifespan(page)},
            max_file_size=limits.upload_bytes,
            max_threads=_EVENTS_AT_ONCE,
            state_session_capacity=settings.MOST_SESSIONS,
            footer_links=["api"],
            prevent_thread_lock=True,
            **LAUNCH_OPTIONS,
        )
    except (OSError, OverflowError) as error:
        place = f"{settings.listen_address(host)}:{port or 7860}"
        raise CricShotError(f"Cannot listen on {place}; choose another with --port.") from error
    if wait:
        _run_until_stopped(page)
    return url


def _run_until_stopped(page: Page) -> None:
    """Wait for a signal to stop. Gradio's wait heeds only Ctrl-C, and then waits for visitors."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while page.is_running:
            time.sleep(0.2)
    # First, since a service manager kills a server that is slow to stop.
    temp_storage().close()
    page.close(verbose=False)


def serve(
    model: ModelSource | None = None,
    examples: Path | None = None,
    host: str | None = None,
    port: int | None = None,
    suggestions: bool = True,
    also: Sequence[ModelSource] = (),
    public: bool = False,
) -> None:
    """Serve the demo with `model`, or else the live one. Visitors may `also` choose others."""
    offered = folder_examples(examples) if examples else public_examples()
    fixed = load_model(model) if model else None
    live = (lambda: fixed) if fixed else LivePipeline()
    # A Space has no lasting disk, so a suggestion would be thanked for and lost.
    suggestions = suggestions and not settings.is_a_space()
    page = build_page(live, offered, suggestions, also, settings.is_local(host) and not public)
    launch(page, host, port)
