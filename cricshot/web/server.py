"""Puts the page together and serves it."""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from cricshot.classifier import load_classifier
from cricshot.errors import CricShotError
from cricshot.models.bundle import ModelSource
from cricshot.pipeline import LivePipeline
from cricshot.reports.innings import CHARTS_STYLE
from cricshot.web import cards
from cricshot.web.choices import Choices, Live
from cricshot.web.classify_tab import add_classify_tab
from cricshot.web.compare_tab import add_compare_tab
from cricshot.web.endpoint import add_endpoint
from cricshot.web.examples import Examples, folder_examples, public_examples
from cricshot.web.innings.tab import add_innings_tab
from cricshot.web.models_tab import add_models_tab
from cricshot.web.serving.door import Door
from cricshot.web.serving.housekeeping import keeping_house
from cricshot.web.serving.limits import MOST_SESSIONS, allowance
from cricshot.web.serving.page import PLAIN, Page
from cricshot.web.serving.reach import address, is_a_space, is_local, is_shared
from cricshot.web.serving.scratch import scratch
from cricshot.web.serving.turns import Turns
from cricshot.web.technique.tab import add_technique_tab

_EVENTS_AT_ONCE = 100
"""More than the queues hold, so that there are always some left for loading a page."""
# Gradio scopes a style sheet's media rules to the inside of this element.
_PHONE_MARGINS = (
    "<style>@media (width < 640px) { .app { padding-inline: 10px !important } }</style>"
)
_HERE = Path(__file__).parent
STYLE = _HERE / "style.css"
_SCRIPTS = ("controls.js", "strip.js", "technique/motion.js", "innings/player.js")
_STYLES = (STYLE, CHARTS_STYLE, _HERE / "technique/style.css", _HERE / "innings/style.css")


def build_page(
    live: Live,
    examples: Examples,
    suggestions: bool = True,
    also: Sequence[ModelSource] = (),
    private: bool = True,
) -> Page:
    """A page that is not `private` shows none of this machine's other models or results."""
    choices = Choices(live, also, private)
    page = Page("CricShot", private)
    with page:
        gr.HTML(cards.HEADER)
        turns = Turns(private)
        with gr.Tabs() as tabs:
            with gr.Tab("Classify"):
                pickers = add_classify_tab(page, choices, examples, turns, suggestions)
            # Its upload box must be on the page to notice a video that another tab puts there.
            with gr.Tab("Innings", id="innings", render_children=True) as innings:
                add_innings_tab(innings, live, private, turns)
            with gr.Tab("Technique"):
                pickers += add_technique_tab(choices, examples, turns)
            with gr.Tab("Compare"):
                pickers += add_compare_tab(page, choices, examples, turns)
            with gr.Tab("Models") as tab:
                add_models_tab(tab, private)
        [box] = (part for part in page.blocks.values() if part.elem_id == "innings-upload")
        assert isinstance(box, gr.File)
        for picker in pickers:
            picker.offer_innings(tabs, innings, box)
        if not private:
            gr.HTML(cards.PRIVACY)
        add_endpoint(page, live, turns.clips)
    return page


def theme() -> gr.Theme:
    # System fonts: Gradio's own themes fetch theirs from the network.
    return gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="slate",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(body_text_color_subdued="*neutral_500")


def launch(page: Page, host: str | None, port: int | None, wait: bool = True) -> str:
    """Serve a page, on loopback unless `host` or the environment says otherwise."""
    script = "".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    allowed = allowance(page.private)
    door = Middleware(Door, private=page.private, uploads=allowed)
    try:
        _, url, _ = page.launch(
            server_name=address(host),
            server_port=port,
            theme=theme(),
            css_paths=_STYLES,
            head=f"{_PHONE_MARGINS}<script>{script}</script>",
            share=is_shared(),
            app_kwargs={"middleware": [door], "lifespan": keeping_house(page)},
            max_file_size=allowed.upload_bytes,
            max_threads=_EVENTS_AT_ONCE,
            state_session_capacity=MOST_SESSIONS,
            footer_links=["api"],
            prevent_thread_lock=True,
            **PLAIN,
        )
    except (OSError, OverflowError) as error:
        place = f"{address(host)}:{port or 7860}"
        raise CricShotError(f"Cannot listen on {place}; choose another with --port.") from error
    if wait:
        _run_until_stopped(page)
    return url


def _run_until_stopped(page: Page) -> None:
    """Gradio's own wait heeds only Ctrl-C, and then waits for each open page to hang up."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while page.is_running:
            time.sleep(0.2)
    # First, since a service manager kills a server that is slow to stop.
    scratch().close()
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
    """Without a `model`, it answers with whichever is live. Visitors may `also` choose these."""
    offered = folder_examples(examples) if examples else public_examples()
    fixed = load_classifier(model) if model else None
    live = (lambda: fixed) if fixed else LivePipeline()
    # A Space has no lasting disk, so a suggestion would be thanked for and lost.
    suggestions = suggestions and not is_a_space()
    page = build_page(live, offered, suggestions, also, is_local(host) and not public)
    launch(page, host, port)
