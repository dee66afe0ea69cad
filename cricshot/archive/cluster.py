"""Starts a Ray of our own or joins a running one, and says which workers fit on it."""

import logging
import math
import os
import secrets
import signal
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from tempfile import TemporaryDirectory, gettempdir
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from cricshot.errors import CricShotError, ServiceError

CLUSTER_THREADS = 2
WORKERS_A_GPU = 4
"""Decoding and pose run on the CPU, so one worker would leave a GPU idle most of the time."""
_CONNECT_S, _STOP_S = 10, 5
_OBJECT_STORE_BYTES = 256 * 2**20
"""Only the model and answers pass through it. Ray would take 30% of the memory."""
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_LOCAL_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray on loopback on every system. An address of 127.0.0.1 does
    # not: Ray swaps it for the machine's own.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Without a token, any user of this machine could run code through Ray's ports.
    "RAY_AUTH_MODE": "token",
}


@dataclass(frozen=True)
class Seat:
    """What one worker reserves."""

    threads: int
    gpus: float = 0


def check_installed() -> None:
    if not find_spec("ray"):
        raise CricShotError('--workers and --ray need Ray. In the checkout: pip install ".[ray]"')


@contextmanager
def local_ray(workers: int, threads: int) -> Iterator[list[Seat]]:
    """The workers share out `threads`."""
    from cricshot.runtime.device import gpu_count

    each, gpus, before = max(1, threads // workers), gpu_count(), _descendants()
    # Ray's sockets go in here, and a socket's path may have only about 100 characters.
    parent = "/tmp" if len(gettempdir()) > 20 and os.name == "posix" else None
    with TemporaryDirectory(prefix="cricshot-", dir=parent, ignore_cleanup_errors=True) as folder:
        secret = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
        # What a killed worker leaves in its temporary folder goes with Ray's.
        with patch.dict(os.environ, _LOCAL_SETTINGS | secret | {"TMPDIR": folder}):
            import ray

            try:
                _start(workers * each, gpus, folder)
            except BaseException:
                _end(_frozen(before))
                raise
            try:
                with _stopping_on_sigterm():
                    yield seats([ray.cluster_resources()], workers, each)
            finally:
                started = _descendants() - before
                ray.shutdown()
                _end(started)


def _start(cpus: int, gpus: int, folder: str) -> None:
    import ray

    with (
        _failing_as("Ray could not be started"),
        # With the dashboard and the statistics both off, Ray still starts the dashboard's process,
        # which asks three clouds' metadata addresses where it is. It has no switch for that.
        patch("ray._private.node.Node.start_api_server"),
        # Ray read its setting for loopback on import, and another library may have imported it.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=gpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _temp_dir=folder,
            **_QUIET,
        )


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def _frozen(before: set[psutil.Process]) -> set[psutil.Process]:
    """A Ray that is half started is still starting processes, which would outlive it."""
    frozen: set[psutil.Process] = set()
    while running := _descendants() - before - frozen:
        for process in running:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen |= running
    return frozen


def _end(processes: set[psutil.Process]) -> None:
    """Ray's agents and workers would notice only after some seconds that it has gone."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, _STOP_S)


@contextmanager
def joined_ray(address: str, workers: int | None) -> Iterator[list[Seat]]:
    """Leaving ends our workers, and nothing else on the cluster."""
    import ray

    from cricshot.runtime.device import requested_device

    unwanted = {"GPU": 0} if requested_device() == "cpu" else {}
    try:
        with _failing_as(f"The Ray cluster at {address} could not be joined"):
            if address != "auto":
                _knock(address)
            ray.init(address, **_QUIET)
        nodes = [node["Resources"] | unwanted for node in ray.nodes() if node["Alive"]]
        with _stopping_on_sigterm():
            yield seats(nodes, workers, CLUSTER_THREADS)
    finally:
        ray.shutdown()


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """As on Ctrl-C. Ray's own handler prints a stack trace, as if it had crashed."""
    rays = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, rays)


def _knock(address: str) -> None:
    """Ray itself would keep trying a wrong address for many minutes."""
    place = urlsplit(f"//{address}")
    if place.path or not (place.hostname and place.port):
        raise ValueError("give its head as HOST:PORT, or auto")
    socket.create_connection((place.hostname, place.port), _CONNECT_S).close()


@contextmanager
def _failing_as(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Ray raises plain ones too.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise ServiceError(f"{failure} ({cause.rstrip('.')}).") from error


def seats(nodes: Sequence[Mapping[str, float]], workers: int | None, threads: int) -> list[Seat]:
    """By default as many as fit. Any beyond that wait for more nodes.

    If one has a GPU they all do, since a CPU rounds the backbone and would answer differently.
    """
    found = []
    for node in [node for node in nodes if node.get("GPU", 0) >= 1] or nodes:
        cpus, gpus = int(node.get("CPU", 0)), int(node.get("GPU", 0))
        count = max(cpus // threads, min(cpus, 1))
        count = min(count, workers or gpus * WORKERS_A_GPU or count)
        # Ray never splits a share between two GPUs, and counts in ten-thousandths.
        share = 10_000 // math.ceil(count / gpus) / 10_000 if gpus and count else 0
        found += [Seat(min(threads, cpus), share)] * count
    wanted = workers or max(len(found), 1)
    return (found + [Seat(threads, found[0].gpus if found else 0)] * wanted)[:wanted]
