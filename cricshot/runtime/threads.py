"""A thread pool that shares out frames, with one thread for each core.

A frame's work never spans threads. That keeps small networks' cores busier than splitting each
layer would, and an answer does not depend on how many cores there are.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import psutil

Item = TypeVar("Item")
Result = TypeVar("Result")
_NAME = "cricshot-frames"


def thread_count() -> int:
    """``OMP_NUM_THREADS``, or else the number of physical cores that this process may use."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else _cores()


def thread_pool() -> ThreadPoolExecutor:
    return _pool(thread_count(), os.getpid())


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map on the pool. A task of the pool does it alone, as there may be no other thread."""
    is_task = threading.current_thread().name.startswith(_NAME)
    return list(map(work, items) if is_task else thread_pool().map(work, items))


def has_other_threads() -> bool:
    """Whether the program has threads beside its main one and the pool's."""
    return sum(not thread.name.startswith(_NAME) for thread in threading.enumerate()) > 1


@cache
def _cores() -> int:
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so gets a pool of its own."""
    return ThreadPoolExecutor(count, _NAME)
