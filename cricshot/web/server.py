"""Puts the page together and serves it."""

import os
from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from cricshot.classifier import load_classifier
from cricshot.errors import CricShotError
from cricshot.models.bundle import ModelSource
from cricshot.pipeline import LivePipeline
from cricshot.reports.innings.report import CHARTS_STYLE
from cricshot.web import cards
from cricshot.web.choices import Choices, Live
from cricshot.web.classify_tab import add_classify_tab
from cricshot.web.compare_tab import add_compare_tab
from cricshot.web.examples import Examples, folder_examples, public_examples
from cricshot.web.innings.tab import add_innings_tab
from cricshot.web.models_tab import add_models_tab
from cricshot.web.technique.tab import add_technique_tab

KEPT_S = 3600
"""Uploads and overlays are deleted once they are this old."""
LARGEST_UPLOAD, LARGEST_LOCAL_UPLOAD = "500mb", "20gb"
_SWEEP_S = 300
# Gradio scopes a style sheet's media rules to the inside of this element.
_PHONE_MARGINS = (
    "<style>@media (width < 640px) { .app { padding-inline: 10px !important } }</style>"
)
_HERE = Path(__file__).parent
STYLE = _HERE / "style.css"
_SCRIPTS = ("strip.js", "technique/motion.js", "innings/player.js")
_STYLES = (STYLE, CHARTS_STYLE, _HERE / "technique/style.css", _HERE / "innings/style.css")


def build_page(
    live: Live,
    examples: Examples,
    suggestions: bool = True,
    also: Sequence[ModelSource] = (),
    private: bool = True,
) -> gr.Blocks:
    """A page that is not `private` shows none of this machine's other models or results."""
    choices = Choices(live, also, private)
    with gr.Blocks(
        title="CricShot", analytics_enabled=False, delete_cache=(_SWEEP_S, KEPT_S), fill_width=True
    ) as page:
        gr.HTML(cards.HEADER)
        with gr.Tab("Classify"):
            add_classify_tab(page, choices, examples, KEPT_S, suggestions)
        with gr.Tab("Innings") as innings:
            add_innings_tab(innings, live, private, KEPT_S)
        with gr.Tab("Technique"):
            add_technique_tab(page, choices, examples, KEPT_S)
        with gr.Tab("Compare"):
            add_compare_tab(page, choices, examples, KEPT_S)
        with gr.Tab("Models") as tab:
            add_models_tab(tab, private)
    assert isinstance(page, gr.Blocks)
    return page


def is_local(host: str | None) -> bool:
    """Whether, as far as can be told, only this machine will reach the demo."""
    shared = os.environ.get("GRADIO_SHARE", "").lower() == "true"
    return _host(host) in ("127.0.0.1", "localhost", "::1") and not shared and not _is_a_space()


def _host(chosen: str | None) -> str:
    return chosen or os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")


def _is_a_space() -> bool:
    return "SPACE_ID" in os.environ


def theme() -> gr.Theme:
    # System fonts: Gradio's own themes fetch theirs from the network.
    return gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="slate",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(body_text_color_subdued="*neutral_500")


def launch(page: gr.Blocks, host: str | None, port: int | None, wait: bool = True) -> str:
    """Serve a page, on loopback unless `host` or GRADIO_SERVER_NAME says otherwise."""
    script = "".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            theme=theme(),
            css_paths=_STYLES,
            head=f"{_PHONE_MARGINS}<script>{script}</script>",
            max_file_size=LARGEST_LOCAL_UPLOAD if is_local(host) else LARGEST_UPLOAD,
            footer_links=["api"],
            ssr_mode=False,
            prevent_thread_lock=not wait,
        )
    except (OSError, OverflowError) as error:
        place = f"{_host(host)}:{port or 7860}"
        raise CricShotError(f"Cannot listen on {place}; choose another with --port.") from error
    return url


def serve(
    model: ModelSource | None = None,
    examples: Path | None = None,
    host: str | None = None,
    port: int | None = None,
    suggestions: bool = True,
    also: Sequence[ModelSource] = (),
) -> None:
    """Without a `model`, it answers with whichever is live. Visitors may `also` choose these."""
    offered = folder_examples(examples) if examples else public_examples()
    fixed = load_classifier(model) if model else None
    live = (lambda: fixed) if fixed else LivePipeline()
    # A Space has no lasting disk, so a suggestion would be thanked for and lost.
    page = build_page(live, offered, suggestions and not _is_a_space(), also, is_local(host))
    launch(page, host, port)
