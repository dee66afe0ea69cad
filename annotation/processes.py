"""Starts a process that outlives the one that started it."""

import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path


def spawn(
    command: Sequence[str], log: Path, environment: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """Start a detached process, which Ctrl+C does not reach. It appends to `log`, in UTF-8."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**environment, "PYTHONIOENCODING": "utf-8:backslashreplace"},
            start_new_session=True,
            creationflags=flags,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process
