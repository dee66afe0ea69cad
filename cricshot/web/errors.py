"""Errors as a visitor may see them: with no path on the server."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import gradio as gr

from cricshot.analysis import Analysis
from cricshot.errors import CricShotError, DiskFullError

DISK_FULL = "The server's disk is full, so this could not be finished. Try again later."
NOT_HELD = "The clip is no longer held. Upload it again."
_UNEXPECTED = (
    "Something went wrong on the server, and its log says what. Try again, or reload the page."
)


def error_message(error: CricShotError | OSError) -> str:
    """The sentence that a visitor is shown. An OSError's own goes to the log."""
    if not isinstance(error, OSError):
        return str(error)
    logging.getLogger(__name__).warning("%s", error)
    if isinstance(error, DiskFullError) or error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    return f"A file could not be used ({error.strerror or 'the log says why'}). Try again."


def error_analysis(name: str, error: CricShotError | OSError, model: str = "") -> Analysis:
    """The answer for a clip that could not be analysed."""
    return Analysis(name, "error", model, error=error_message(error))


@contextmanager
def showing_errors() -> Iterator[None]:
    """Turn any error into a message on the page. Gradio takes a message for HTML."""
    try:
        yield
    except (CricShotError, OSError) as error:
        raise gr.Error(escape(error_message(error), quote=False), print_exception=False) from error
    except gr.Error:
        raise
    except Exception as error:
        raise gr.Error(_UNEXPECTED) from error
