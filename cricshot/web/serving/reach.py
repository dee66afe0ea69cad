"""Where the page listens, and who can reach it there."""

import os


def address(host: str | None) -> str:
    """Loopback, unless the user says otherwise. A Space's proxy reaches it from outside."""
    usual = "0.0.0.0" if is_a_space() else "127.0.0.1"
    return host or os.environ.get("GRADIO_SERVER_NAME") or usual


def is_local(host: str | None) -> bool:
    """Whether, as far as can be told, only this machine will reach the demo."""
    on_loopback = address(host) in ("127.0.0.1", "localhost", "::1", "[::1]")
    return on_loopback and not is_shared() and not is_a_space()


def is_shared() -> bool:
    """Whether the user has asked for one of Gradio's share links."""
    return os.environ.get("GRADIO_SHARE", "").lower() == "true"


def is_a_space() -> bool:
    return "SPACE_ID" in os.environ
