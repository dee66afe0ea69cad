"""The watcher, which polls Label Studio, and the webhook with which Label Studio can wake it."""

import hmac
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from annotation import jobs
from annotation.sync import folder, sync
from cricshot.dataset.store import Store
from cricshot.errors import CricShotError, ServiceError

MAX_ATTEMPTS = 3
"""A job that keeps being killed, perhaps for memory, then waits for the user."""
HEADER = "X-CricShot-Secret"


@dataclass
class Watcher:
    """Syncs, and starts a job once enough labels are new. It keeps no state of its own."""

    store: Store
    every: int
    """So many new labels start a job."""
    hub_flavour: str | None = None
    say: Callable[[str], None] = print
    wake: threading.Event = field(default_factory=threading.Event)
    _said: dict[str, str] = field(default_factory=dict)

    def run(self, interval_s: float) -> None:
        while True:
            self.wake.clear()
            if not self.poll():
                self.wake.wait(interval_s)

    def poll(self) -> bool:
        """Sync once, start any job that is due, and return whether there is more to push.

        An outage of Label Studio does not hold up training.
        """
        more = False
        try:
            synced = sync(self.store)
            if synced.pulled or synced.pushed or synced.rescored:
                self.say(synced.summary())
            self._report("sync", "\n".join(synced.problems))
            more = bool(synced.left)
        except (CricShotError, OSError) as error:
            self._report("sync", f"{error} Trying again.")
        except Exception as error:
            # The SDK raises all kinds for an answer that it does not expect, and the next may do.
            self._report("sync", f"The sync failed ({type(error).__name__}). Trying again.")
        try:
            self._train_if_due()
        except (CricShotError, OSError) as error:
            self._report("job", str(error))
        return more

    def _train_if_due(self) -> None:
        job = jobs.latest_job()
        if job and job.state == "interrupted":
            due = job.attempts < MAX_ATTEMPTS
        else:
            due = (job is None or job.is_over) and jobs.new_labels(self.store) >= self.every
        if job and job.state != "running":
            self._report("job", job.summary())
        if due:
            started = jobs.start(self.store, self.hub_flavour)
            self._report("job", f"Job {started.number} has started.")

    def _report(self, topic: str, news: str) -> None:
        """Print a message only when it changes, since the watcher polls every few seconds."""
        if news and news != self._said.get(topic):
            self.say(news)
        self._said[topic] = news


def webhook_secret() -> str:
    """Return the secret, which is made once so that it outlasts a restart."""
    path = folder() / "webhook-secret"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    if not path.read_text(encoding="utf-8"):
        path.write_text(secrets.token_hex(20), encoding="utf-8")
    return path.read_text(encoding="utf-8").strip()


def listen(host: str, port: int, secret: str, wake: Callable[[], None]) -> ThreadingHTTPServer:
    """Call `wake` for each POST with the secret. The body is never read: the sync finds changes."""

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
