"""Serves the annotation page: on loopback only, and on a port of its own.

So nothing that opens the demo to visitors (``--host``, a share link, a tunnel or a proxy to its
port) opens this too.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import gradio as gr
import uvicorn
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import FileResponse

from annotation.page.layout import build_page
from cricshot.dataset.store import Store, StoredClip
from cricshot.errors import CricShotError
from cricshot.video.writer import write_playable
from cricshot.web.serving.page import LAUNCH_OPTIONS, STATIC
from cricshot.web.serving.request_filter import RequestFilter

PORTS = range(7870, 7900)


@contextmanager
def serve_page(store: Store, port: int | None, hub_flavour: str | None = None) -> Iterator[str]:
    """Yields the page's address, and serves it meanwhile from another thread."""
    with _bound(port) as listener:
        port = listener.getsockname()[1]
        app = _app(store, hub_flavour)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.05)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join(5)


def _bound(port: int | None) -> socket.socket:
    for choice in PORTS if port is None else [port]:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", choice))
    raise CricShotError(f"Cannot listen on port {port or PORTS[0]}; choose another with --port.")


def _temporary_folder() -> Iterator[Path]:
    """A folder that lasts until the response has been sent."""
    with TemporaryDirectory() as folder:
        yield Path(folder)


def _app(store: Store, hub_flavour: str | None) -> FastAPI:
    page = build_page(store, hub_flavour)
    app = FastAPI(openapi_url=None, routes=page.routes, lifespan=page.lifespan)
    app.add_middleware(RequestFilter, private=True)

    @lru_cache(maxsize=2)
    def playable(clip: StoredClip) -> bytes:
        with TemporaryDirectory() as folder:
            write_playable(store.path(clip), video := Path(folder, "clip.mp4"))
            return video.read_bytes()

    @app.get("/clips/{clip_id}")
    def clip_video(
        clip_id: str, folder: Annotated[Path, Depends(_temporary_folder)]
    ) -> FileResponse:
        """Not through Gradio, whose cache the demo shares. Only a file can be sought in."""
        if not (clip := store.clip(clip_id)):
            raise HTTPException(404)
        (video := folder / "clip.mp4").write_bytes(playable(clip))
        return FileResponse(video, headers={"ETag": f'"{clip.id}"', "Cache-Control": "no-store"})

    styles = [STATIC / "style.css", Path(__file__).with_name("style.css")]
    gr.mount_gradio_app(app, page, "/", css_paths=styles, footer_links=[], **LAUNCH_OPTIONS)
    return app
