"""A Gradio page that reports to nobody, and keeps no record of its visitors."""

import sys
from pathlib import Path
from typing import Any, Self

import gradio as gr

from cricshot.web.serving.scratch import scratch

PLAIN: dict[str, Any] = {
    "enable_monitoring": False,
    "mcp_server": False,
    "pwa": False,
    "run_history": False,
    "show_error": False,
    "ssr_mode": False,
}
"""For launching or mounting. Several are on by default, or on a Space."""
_MOST_EVENTS = 1000
"""Quick events that wait in Gradio's own queue. Slow ones have a `Line`."""
_POLL_S = 0.01
_CONNECTION = Path(__file__).with_name("connection.js").read_text(encoding="utf-8")


class Page(gr.Blocks):
    """A `private` one is for the machine that it runs on."""

    def __init__(self, title: str, private: bool) -> None:
        scratch()
        super().__init__(title=title, analytics_enabled=False, fill_width=True)
        self.private = private
        # On a Space, the page would fetch a badge and fonts from other hosts.
        self.space_id = None
        # Or a caller could skip the queue.
        self.api_open = False
        queue = self._queue
        queue.max_size = _MOST_EVENTS
        # Even with analytics off, it would keep 10,000 events and sum them up after each one.
        queue.ANALYTICS_MAX_EVENTS, queue.ANAYLTICS_CACHE_FREQUENCY = 1, sys.maxsize
        # It would wake a thousand times a second, and take the interpreter from the model.
        queue.sleep_when_free = _POLL_S

    def __enter__(self) -> Self:
        """Every page starts with the notice that speaks up when its server cannot be reached."""
        super().__enter__()
        gr.HTML(js_on_load=_CONNECTION, elem_id="connection")
        return self
