"""Lets Label Studio wake the watcher. The body is never read: the sync finds out what changed."""

import hmac
import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from annotation.sync import folder
from cricshot.errors import ServiceError

HEADER = "X-CricShot-Secret"


def webhook_secret() -> str:
    """Made once, so that the header that was typed into Label Studio outlasts a restart."""
    path = folder() / "webhook-secret"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    if not path.read_text(encoding="utf-8"):
        path.write_text(secrets.token_hex(20), encoding="utf-8")
    return path.read_text(encoding="utf-8").strip()


def listen(host: str, port: int, secret: str, wake: Callable[[], None]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_POST(self) -> None:
            allowed = hmac.compare_digest(self.headers.get(HEADER, "").encode(), secret.encode())
            if allowed:
                wake()
            self.send_response(HTTPStatus.NO_CONTENT if allowed else HTTPStatus.FORBIDDEN)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except (OSError, OverflowError) as error:
        raise ServiceError(f"Cannot listen for webhooks on {host}:{port} ({error}).") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
