"""Label Studio's token goes to its server, and nowhere else."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest

from annotation.cli import main
from annotation.watcher import Watcher
from tests.disks import contents

TOKEN = "0123456789abcdef"


class Quoting(BaseHTTPRequestHandler):
    """As a proxy may, it refuses a request and quotes it."""

    def do_GET(self):
        body = json.dumps({"detail": f"Bad header {self.headers['Authorization']}"}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.parametrize(("status", "words"), [(401, "refused the token"), (400, "Bad header")])
def test_a_refusal_that_quotes_it_is_shown_and_kept_without_it(
    status, words, store, monkeypatch, capsys
):
    with HTTPServer(("127.0.0.1", 0), Quoting) as server:
        server.status = status
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("LABEL_STUDIO_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", TOKEN)
        assert (main(["sync"]), main(["status", "--json"])) == (1, 0)
    printed = capsys.readouterr()
    assert words in printed.err
    assert words in printed.out
    assert TOKEN not in "".join(printed)
    assert not any(TOKEN.encode() in kept for kept in contents(store.folder.parent).values())


class BadGateway(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_error(502)


def test_the_watcher_outlives_a_proxys_page_in_place_of_a_refreshed_token(store, monkeypatch):
    personal = jwt.encode({"token_type": "refresh", "exp": 2**33}, "a key" * 8)
    said = []
    with HTTPServer(("127.0.0.1", 0), BadGateway) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("LABEL_STUDIO_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal)
        Watcher(store, every=1, say=said.append).poll()
    [message] = said
    assert "answered 502" in message
    assert message.endswith("Trying again.")
