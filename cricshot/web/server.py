"""Puts the page together and serves it."""

import os
from pathlib import Path

import gradio as gr

from cricshot.errors import CricShotError
from cricshot.models.bundle import ModelSource
from cricshot.pipeline import Pipeline, load_pipeline
from cricshot.web.classify_tab import add_classify_tab
from cricshot.web.examples import Examples, folder_examples, public_examples

KEPT_S = 3600
"""Uploads and overlays are deleted once they are this old."""
LARGEST_UPLOAD = "500mb"
_SWEEP_S = 300
# Gradio scopes a style sheet's media rules to the inside of this element.
_PHONE_MARGINS = (
    "<style>@media (width < 640px) { .app { padding-inline: 10px !important } }</style>"
)
_HERE = Path(__file__).parent


def build_page(pipeline: Pipeline, examples: Examples) -> gr.Blocks:
    with gr.Blocks(
        title="CricShot", analytics_enabled=False, delete_cache=(_SWEEP_S, KEPT_S), fill_width=True
    ) as page:
        add_classify_tab(pipeline, examples, KEPT_S)
    assert isinstance(page, gr.Blocks)
    return page


def launch(page: gr.Blocks, host: str | None, port: int | None, wait: bool = True) -> str:
    """Serve a page, on loopback unless `host` or GRADIO_SERVER_NAME says otherwise."""
    # System fonts: Gradio's own themes fetch theirs from the network.
    theme = gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="slate",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(body_text_color_subdued="*neutral_500")
    script = (_HERE / "strip.js").read_text(encoding="utf-8")
    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            theme=theme,
            css_paths=_HERE / "style.css",
            head=f"{_PHONE_MARGINS}<script>{script}</script>",
            max_file_size=LARGEST_UPLOAD,
            footer_links=["api"],
            ssr_mode=False,
            prevent_thread_lock=not wait,
        )
    except (OSError, OverflowError) as error:
        place = f"{host or os.environ.get('GRADIO_SERVER_NAME', '127.0.0.1')}:{port or 7860}"
        raise CricShotError(f"Cannot listen on {place}; choose another with --port.") from error
    return url


def serve(
    model: ModelSource | None = None,
    examples: Path | None = None,
    host: str | None = None,
    port: int | None = None,
) -> None:
    offered = folder_examples(examples) if examples else public_examples()
    launch(build_page(load_pipeline(model), offered), host, port)
