"""A Label Studio of the user's own: in its own environment, on loopback, and closed to sign-up."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock
from pydantic import BaseModel, Field

from annotation.processes import spawn
from cricshot.errors import ServiceError
from cricshot.files import write_atomic
from cricshot.workspace import workspace_folder

REQUIREMENT = "label-studio==1.23.2"
# On 3.14 its django-environ cannot be imported, and its NumPy has no wheel.
_PYTHONS = ("3.13", "3.12", "3.11", "3.10")
_NEEDS = f"Label Studio needs Python {_PYTHONS[-1]} to {_PYTHONS[0]}"
_START_S, _STOP_S = 300, 15
# Label Studio reads each of these with or without the prefix, and the prefixed one first.
_PREFIX = "LABEL_STUDIO_"
_SETTINGS = {
    "ALLOWED_HOSTS": "127.0.0.1,localhost",
    "COLLECT_ANALYTICS": "false",
    "DEBUG": "false",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "DJANGO_DB": "sqlite",
    "FRONTEND_SENTRY_DSN": "",
    "HOST": "",
    "LATEST_VERSION_CHECK": "false",
    "LOCAL_FILES_SERVING_ENABLED": "false",
    "SENTRY_DSN": "",
    "SSRF_PROTECTION_ENABLED": "true",
}
# Its server fetches tips from GitHub for each page, and has no switch for that. With a proxy of a
# kind that does not exist, a request fails before it has looked up a name or opened a connection.
_NO_WAY_OUT = {"https_proxy": "closed://nowhere"}


class Credentials(BaseModel):
    """The local server's one login, and its API token."""

    email: str = "annotator@cricshot.invalid"
    password: str = Field(default_factory=lambda: secrets.token_hex(10), repr=False)
    token: str = Field(default_factory=lambda: secrets.token_hex(20), repr=False)


def folder() -> Path:
    return workspace_folder("label-studio")


def credentials() -> Credentials:
    """Return the login, which is made once and kept where only this user can read it."""
    path = folder() / "credentials.json"
    if not path.is_file():
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomic(path, Credentials().model_dump_json(indent=1) + "\n")
        path.chmod(0o600)
    return Credentials.model_validate_json(path.read_bytes())


def address() -> str | None:
    """Return the running server's address, or None.

    It is read off our own process, so that the token never goes to whatever else has the port.
    """
    for process in _processes():
        with suppress(psutil.Error):
            for connection in process.net_connections("tcp"):
                if connection.status == psutil.CONN_LISTEN:
                    return f"http://127.0.0.1:{connection.laddr.port}"
    return None


def start(port: int, say: Callable[[str], None] = print) -> str:
    """Install and start the server as needed, and return its address, on the next free port."""
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    log = folder() / "server.log"
    with FileLock(folder() / "starting.lock"):
        if not _processes():
            program = _installed(say)
            say("Starting Label Studio. The first time takes about a minute.")
            options = ["--internal-host", "127.0.0.1", "--port", str(port), "--data-dir", _data()]
            flags = ["--no-browser", "--enable-legacy-api-token"]
            spawn([str(program), "start", *options, *flags], log, _environment())
        deadline = time.monotonic() + _START_S
        while not (url := address()):
            time.sleep(0.5)
            if not _processes() or time.monotonic() > deadline:
                raise ServiceError(f"Label Studio did not start. Its log is {log}.")
        return url


def stop() -> bool:
    """Stop the server, and return whether it was running."""
    running = _processes()
    for process in running:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    for process in psutil.wait_procs(running, _STOP_S)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return bool(running)


def _data() -> str:
    return str((folder() / "data").resolve())


def _processes() -> list[psutil.Process]:
    """Find the processes that were started on our data folder."""
    mark = ["--data-dir", _data()]
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if (words := process.info["cmdline"] or [])
        and any(words[i : i + 2] == mark for i in range(len(words)))
    ]


def _installed(say: Callable[[str], None]) -> Path:
    """The server pins an older SDK than ours, so it cannot share our environment."""
    chosen = os.environ.get("CRICSHOT_LABEL_STUDIO_ENV")
    environment = Path(chosen).expanduser().absolute() if chosen else folder() / "environment"
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    stamp, log = environment / "cricshot-installed", folder() / "install.log"
    python = [str(programs / "python")]
    is_suitable = _is_suitable(python)
    if is_suitable and stamp.is_file() and stamp.read_text(encoding="utf-8") == REQUIREMENT:
        return programs / "label-studio"
    if not chosen:
        prepare = [*_suitable_python(), "-m", "venv", "--clear", str(environment)]
    elif not programs.exists():
        prepare = [*_suitable_python(), "-m", "venv", str(environment)]
    elif is_suitable:
        prepare = [*python, "-m", "ensurepip"]
    else:
        raise ServiceError(
            f"{_NEEDS}, and the environment in {environment} has another. Set "
            "CRICSHOT_LABEL_STUDIO_ENV to a new folder."
        )
    say(f"Installing {REQUIREMENT} in {environment} (1 GB, a few minutes).")
    with log.open("wb") as output:
        for command in (prepare, [*python, "-m", "pip", "install", REQUIREMENT]):
            if subprocess.call(command, stdout=output, stderr=output, env=_inherited()):
                raise ServiceError(f"Label Studio could not be installed. See {log}.")
    write_atomic(stamp, REQUIREMENT)
    return programs / "label-studio"


def _suitable_python() -> list[str]:
    """The command for our own Python, or else for another on this machine that the server takes."""
    commands = [
        [sys.executable],
        *([f"python{version}"] for version in _PYTHONS),
        *(["py", f"-{version}"] for version in _PYTHONS if os.name == "nt"),
    ]
    if found := next(filter(_is_suitable, commands), None):
        return found
    raise ServiceError(
        f"{_NEEDS}, and none was found. Install one beside your own, so that `python{_PYTHONS[0]}` "
        f"or `py -{_PYTHONS[0]}` starts it, and try again."
    )


def _is_suitable(python: list[str]) -> bool:
    """Asks it, since a name on the PATH may be a version manager's stub that starts nothing."""
    try:
        answer = subprocess.run([*python, "--version"], capture_output=True, check=False).stdout
    except OSError:
        return False
    return any(answer.startswith(f"Python {version}.".encode()) for version in _PYTHONS)


def _inherited() -> dict[str, str]:
    theirs = (_PREFIX, "HEARTEX_", "DJANGO_", "PYTHONPATH")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)}


def _environment() -> dict[str, str]:
    """The secrets go here and not on the command line, which any user can read."""
    login = credentials()
    settings = _SETTINGS | {
        "USERNAME": login.email,
        "PASSWORD": login.password,
        "USER_TOKEN": login.token,
    }
    direct = {n: value for n, value in _inherited().items() if not n.lower().endswith("_proxy")}
    return direct | _NO_WAY_OUT | {_PREFIX + name: value for name, value in settings.items()}
