"""Time the whole `cricshot classify` command, and take its peak memory, beside another checkout's.

python benchmarks/startup.py CLIP OTHER_CHECKOUT

The two take turns, each in a new process and a new CRICSHOT_HOME. It needs Linux.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

RUNS = 7


def run(checkout: Path, clip: Path) -> tuple[float, float, float]:
    """One command's seconds, CPU seconds and peak megabytes."""
    with TemporaryDirectory() as home:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "cricshot", "classify", clip],
            cwd=checkout,
            env=os.environ | {"CRICSHOT_HOME": home},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"The command failed in {checkout}.")
        seconds = time.perf_counter() - started
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    clip, other = (Path(argument).resolve() for argument in sys.argv[1:])
    checkouts = Path(__file__).resolve().parents[1], other
    # The first round fills the disk's cache and Python's.
    rounds = [[run(checkout, clip) for checkout in checkouts] for _ in range(1 + RUNS)][1:]
    ours, theirs = np.median(rounds, axis=0)
    for name, a, b in zip(("seconds", "CPU seconds", "MB"), ours, theirs, strict=True):
        print(f"{name}: {a:.2f} against {b:.2f}, a ratio of {a / b:.2f}")
