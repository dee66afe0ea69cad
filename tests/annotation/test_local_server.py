import os
import socket
import sys

import pytest
import requests

from annotation import local_server
from cricshot.errors import ServiceError


def test_label_studio_can_make_no_outside_request(store, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(os, "environ", local_server._environment())
    with socket.create_server(("127.0.0.1", 0)) as outside:
        outside.setblocking(False)
        with pytest.raises(ValueError, match="Proxy URL had unsupported scheme"):
            requests.get(f"https://127.0.0.1:{outside.getsockname()[1]}", timeout=1)
        with pytest.raises(BlockingIOError):
            outside.accept()


_PYTHON = """#!/bin/sh
PATH=/usr/bin:/bin
case "$1 $2" in
"--version ") echo "Python {version}.0" ;;
"-m pip") echo {version} >> "{installs}" ;;
"-m venv")
    for folder; do :; done
    [ "$3" = --clear ] && rm -rf "$folder"
    mkdir -p "$folder/bin"
    [ -e "$folder/bin/python" ] || cp "$0" "$folder/bin/python" ;;
esac
"""


@pytest.fixture
def machine(store, tmp_path, monkeypatch):
    """We run on 3.14. Each Python is a script that notes the installs made with it."""
    installs = tmp_path / "installs"
    installs.touch()

    class Machine:
        def add(self, path, version):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_PYTHON.format(version=version, installs=installs))
            path.chmod(0o755)
            return str(path)

        def installs(self):
            return installs.read_text().split()

    local_server.folder().mkdir()
    monkeypatch.delenv("CRICSHOT_LABEL_STUDIO_ENV", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "executable", Machine().add(tmp_path / "bin/python3", "3.14"))
    return Machine()


def test_without_a_python_that_it_starts_on_nothing_is_installed(machine):
    with pytest.raises(ServiceError, match=r"needs Python 3\.10 to 3\.13.*Install one"):
        local_server.start(18080)
    assert machine.installs() == []


@pytest.mark.parametrize("installed_on_314", [False, True])
def test_another_python_on_the_machine_is_used_once(machine, tmp_path, installed_on_314):
    (tmp_path / "bin/python3.13").write_text("#!/bin/sh\nexit 127\n")
    (tmp_path / "bin/python3.13").chmod(0o755)
    machine.add(tmp_path / "bin/python3.12", "3.12")
    if installed_on_314:
        environment = local_server.folder() / "environment"
        machine.add(environment / "bin/python", "3.14")
        (environment / "cricshot-installed").write_text(local_server.REQUIREMENT)
    for _ in range(2):
        local_server._installed(print)
    assert machine.installs() == ["3.12"]


def test_the_users_own_environment_is_never_cleared(machine, tmp_path, monkeypatch):
    machine.add(tmp_path / "bin/python3.12", "3.12")
    machine.add(tmp_path / "theirs/bin/python", "3.14")
    monkeypatch.setenv("CRICSHOT_LABEL_STUDIO_ENV", str(tmp_path / "theirs"))
    with pytest.raises(ServiceError, match="to a new folder"):
        local_server.start(18080)
    machine.add(tmp_path / "theirs/bin/python", "3.11")
    local_server._installed(print)
    assert machine.installs() == ["3.11"]
