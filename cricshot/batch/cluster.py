"""Joins a Ray cluster that the user runs, and places workers on it. It needs the ``ray`` extra."""

import logging
import math
import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayTaskError

from cricshot.batch.worker import Process, Result
from cricshot.errors import ServiceError
from cricshot.runtime.device import requested_device

THREADS_A_WORKER = 2
WORKERS_A_GPU = 4
"""Decoding and pose run on the CPU, so one worker would leave a GPU idle most of the time."""
_CONNECT_S = 10


@dataclass(frozen=True)
class Resources:
    """What one worker reserves on the cluster."""

    threads: int
    gpus: float = 0


@contextmanager
def ray_processes(address: str, workers: int | None) -> Iterator[list[Callable[[], Process]]]:
    """Join the cluster, and give a launcher for each worker. Leaving ends only our workers."""
    unwanted = {"GPU": 0} if requested_device() == "cpu" else {}
    try:
        _join(address)
        nodes = [node["Resources"] | unwanted for node in ray.nodes() if node["Alive"]]
        yield [partial(_RayProcess, resources) for resources in share_out(nodes, workers)]
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    try:
        if address != "auto":
            # Ray would try a wrong address for many minutes, and start a cluster for "local".
            place = urlsplit(f"//{address}")
            if place.path or not (place.hostname and place.port):
                raise ValueError("give its head as HOST:PORT, or auto")
            socket.create_connection((place.hostname, place.port), _CONNECT_S).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # Ray raises plain ones too.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")
        failure = f"The Ray cluster at {address} could not be joined ({cause})."
        raise ServiceError(failure) from error


def share_out(nodes: Sequence[Mapping[str, float]], workers: int | None) -> list[Resources]:
    """Divide the nodes among workers: by default as many as fit. Any others wait for more nodes.

    If one worker has a GPU they all do, since a CPU runs the backbone in int8 and answers
    a little differently.
    """
    found, threads = [], THREADS_A_WORKER
    for node in [node for node in nodes if node.get("GPU", 0) >= 1] or nodes:
        cpus, gpus = int(node.get("CPU", 0)), int(node.get("GPU", 0))
        count = max(cpus // threads, min(cpus, 1))
        count = min(count, workers or gpus * WORKERS_A_GPU or count)
        # Ray never splits a share between two GPUs, and counts in ten-thousandths.
        share = 10_000 // math.ceil(count / gpus) / 10_000 if gpus and count else 0
        found += [Resources(min(threads, cpus), share)] * count
    wanted = workers or max(len(found), 1)
    return (found + [Resources(threads, found[0].gpus if found else 0)] * wanted)[:wanted]


class _Actor:
    def __init__(self, resources: Resources) -> None:
        os.environ["OMP_NUM_THREADS"] = str(resources.threads)
        if not resources.gpus:
            # The machine's GPUs, if it has any, are reserved by others.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(*arguments)


class _RayProcess:
    def __init__(self, resources: Resources) -> None:
        actor: Any = ray.remote(num_cpus=resources.threads, num_gpus=resources.gpus)(_Actor)
        self._actor = actor.remote(resources)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            result: Result = ray.get(self._actor.call.remote(function, *arguments))
        except RayTaskError as error:
            raise error.cause from None
        return result

    def stop(self) -> None:
        ray.kill(self._actor)
