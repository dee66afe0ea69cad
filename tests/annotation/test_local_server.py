import os
import socket

import pytest
import requests

from annotation import local_server


def test_label_studio_can_make_no_outside_request(store, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(os, "environ", local_server._environment())
    with socket.create_server(("127.0.0.1", 0)) as outside:
        outside.setblocking(False)
        with pytest.raises(ValueError, match="Proxy URL had unsupported scheme"):
            requests.get(f"https://127.0.0.1:{outside.getsockname()[1]}", timeout=1)
        with pytest.raises(BlockingIOError):
            outside.accept()
