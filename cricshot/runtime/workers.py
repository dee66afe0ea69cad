"""Threads that share out frames, one thread for each core that torch would use.

A frame's work never spans threads. That keeps small networks' cores busier than splitting each
layer would, and an answer does not depend on how many cores there are.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def workers() -> ThreadPoolExecutor:
    """A task must not wait for another: with one core, there is nobody else to do it."""
    return _pool(torch.get_num_threads(), os.getpid())


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return list(workers().map(work, items))


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so gets a pool of its own."""
    return ThreadPoolExecutor(count, "cricshot")
