"""A crowd at the real server: right answers or "busy", and whether memory and disk stay level.

python benchmarks/load.py DATA [--clients 30] [--requests 300]

In each wave every client connects anew and sends a different clip, all under one name and at
once. A last wave is half as large again as the queue, so that some are turned away.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from gradio_client import Client, handle_file

from cricshot.dataset.examples import load_corpus
from cricshot.reports.scores import markdown_table
from cricshot.web.serving.settings import CLIP_PLACES

CRICSHOT = (sys.executable, "-m", "cricshot")
OUTCOMES = ("right", "busy", "wrong", "failed")
ROUNDING = 0.002
PATIENCE_S = 600
MB = 10**6
Answer = dict[str, Any]


def copied_clips(data: Path, count: int, folder: Path) -> list[Path]:
    """Spread over the data set, so over its sources and sizes."""
    examples = [example for example in load_corpus(data) if example.has_stroke]
    paths = [folder / str(number) / "clip.mp4" for number in range(count)]
    for example, path in zip(examples[:: len(examples) // count], paths, strict=False):
        path.parent.mkdir(parents=True)
        shutil.copyfile(example.path, path)
    return paths


def answers_alone(paths: Sequence[Path]) -> dict[Path, Answer]:
    printed = subprocess.check_output([*CRICSHOT, "classify", "--json", *paths], text=True)
    return {Path(answer["file"]): answer for answer in map(json.loads, printed.splitlines())}


def outcome(answer: Answer, expected: Answer) -> str:
    if answer["status"] == "error":
        return "busy" if "busy" in answer["error"] else "failed"
    shares, wanted = answer["probabilities"], expected["probabilities"]
    same = all(answer[field] == expected[field] for field in ("status", "shot", "stroke", "hand"))
    return (
        "right" if same and all(abs(shares[s] - wanted[s]) < ROUNDING for s in wanted) else "wrong"
    )


@contextmanager
def server(temporary: Path) -> Iterator[tuple[psutil.Popen, str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    temporary.mkdir()
    settings = os.environ | {"TMPDIR": str(temporary), "GRADIO_TEMP_DIR": str(temporary)}
    command = [*CRICSHOT, "serve", "--public", "--host", "127.0.0.1", "--port", str(port)]
    process = psutil.Popen(command, env=settings, stdout=subprocess.DEVNULL)
    try:
        while not is_listening(port):
            if process.poll() is not None:
                sys.exit("The server did not start.")
            time.sleep(0.05)
        yield process, f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wave(
    process: psutil.Popen, url: str, paths: Sequence[Path], expected: Mapping[Path, Answer]
) -> tuple[list[tuple[str, float]], int]:
    """Each client's outcome and wait, and the most memory that the server held meanwhile."""
    together = threading.Barrier(len(paths))

    def visit(path: Path) -> tuple[str, float]:
        # This is plain HTTP, and loading certificates for each request would starve the server.
        client = Client(url, verbose=False, analytics_enabled=False, ssl_verify=False)
        together.wait(PATIENCE_S)
        began = time.perf_counter()
        try:
            answer = client.submit(handle_file(path), api_name="/classify").result(PATIENCE_S)
        except Exception as error:
            answer = {"status": "error", "error": repr(error)}
        client.close()
        if (found := outcome(answer, expected[path])) in ("wrong", "failed"):
            print(f"{path}: {answer}", file=sys.stderr)
        return found, time.perf_counter() - began

    with ThreadPoolExecutor(len(paths)) as pool:
        visits, peak = [pool.submit(visit, path) for path in paths], 0
        while not all(visit.done() for visit in visits):
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    return [visit.result() for visit in visits], peak


def disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main(data: Path, clients: int, requests: int) -> int:
    sizes = [*[clients] * -(-requests // clients), CLIP_PLACES * 3 // 2]
    rows, totals = [], Counter[str]()
    with TemporaryDirectory() as folder:
        paths = copied_clips(data, max(sizes), Path(folder, "clips"))
        expected, temporary = answers_alone(paths), Path(folder, "server")
        began = time.perf_counter()
        with server(temporary) as (process, url):
            [(first, _)], _ = wave(process, url, paths[:1], expected)
            first_s = time.perf_counter() - began
            for size in sizes:
                results, peak = wave(process, url, paths[:size], expected)
                counts = Counter(found for found, _ in results)
                totals += counts
                waits = [seconds for found, seconds in results if found == "right"] or [0]
                memory = (process.memory_info().rss, peak)
                rows.append(
                    [
                        *map(str, (totals.total(), size, *(counts[name] for name in OUTCOMES))),
                        *(f"{seconds:.1f}" for seconds in (median(waits), max(waits))),
                        *(f"{held / MB:.0f}" for held in memory),
                        f"{disk_bytes(temporary) / MB:.2f}",
                    ]
                )
        left = len(list(temporary.glob("cricshot-*")))
    figures = ["median wait, s", "longest, s", "memory after, MB", "peak, MB", "disk after, MB"]
    print(markdown_table(["requests so far", "at once", *OUTCOMES, *figures], rows))
    print(f"\nStart to first answer: {first_s:.1f} s ({first}). Folders left at shutdown: {left}.")
    return int(bool(totals["wrong"] or totals["failed"] or left or first != "right"))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clients", type=int, default=30)
    parser.add_argument("--requests", type=int, default=300)
    sys.exit(main(**vars(parser.parse_args())))
