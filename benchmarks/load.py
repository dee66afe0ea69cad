"""A crowd at the real server: right answers, fair waits, and level memory and disk.

python benchmarks/load.py DATA [--clients 100] [--requests 300] [--flood 40] [--long-s 60]

In each wave every client connects anew and sends a different clip, all under one name, at once and
from one address. In the last wave they are the room's phones. Then a short clip is timed alone,
and beside a flood of short clips and a long clip, which are both sent again as they are answered.
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil
from gradio_client import Client, handle_file

from cricshot.dataset.examples import load_corpus
from cricshot.reports.scores import markdown_table
from cricshot.shots import title
from cricshot.video.reader import read_clip
from cricshot.video.writer import write_video
from cricshot.vision.pixels import resize
from cricshot.web.serving.settings import SPEAKER_KEY

CRICSHOT = (sys.executable, "-m", "cricshot")
OUTCOMES = ("right", "busy", "wrong", "failed")
ROUNDING = 0.002
PATIENCE_S = 600
MB = 10**6
SIZE, FPS, SHORT_S = (1280, 720), 30, 2
TRIES = 7
KEY = secrets.token_hex(16)
NEAR, FAR = "192.0.2.1", "192.0.2.2"
"""The addresses that clients claim, as a proxy on this machine would for them."""
Answer = dict[str, Any]
Result = tuple[str, float]
"""An outcome, and the wait for it in seconds."""


def copied_clips(data: Path, count: int, folder: Path) -> list[Path]:
    """Spread over the data set, so over its sources and sizes."""
    examples = [example for example in load_corpus(data) if example.has_stroke]
    paths = [folder / str(number) / "clip.mp4" for number in range(count)]
    for example, path in zip(examples[:: len(examples) // count], paths, strict=False):
        path.parent.mkdir(parents=True)
        shutil.copyfile(example.path, path)
    return paths


def footage(data: Path, seconds: int, path: Path) -> Path:
    """Untrimmed clips end to end, at 720p30."""
    clips = (read_clip(e.path) for e in cycle(load_corpus(data)) if e.source == "commentary")
    frames = (resize(clip.rgb(i), *SIZE) for clip in clips for i in range(len(clip)))
    write_video(path, islice(frames, seconds * FPS), np.arange(seconds * FPS) / FPS)
    return path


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
    settings[SPEAKER_KEY] = KEY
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


def connect(url: str, address: str = NEAR, is_speaker: bool = False) -> Client:
    """A new session. This is plain HTTP, and loading certificates would starve the server."""
    cookies = dict(browser(f"{url}/wall/?key={KEY}").cookies) if is_speaker else {}
    options = {"headers": {"X-Forwarded-For": address}, "httpx_kwargs": {"cookies": cookies}}
    return Client(url, verbose=False, analytics_enabled=False, ssl_verify=False, **options)


def browser(url: str) -> httpx.Client:
    """A client that has opened a page, and holds its cookies."""
    options: dict[str, Any] = {"timeout": PATIENCE_S, "verify": False, "follow_redirects": True}
    client = httpx.Client(headers={"X-Forwarded-For": NEAR}, **options)
    client.base_url = client.get(url).raise_for_status().url
    return client


def classify(client: Client, path: Path, expected: Answer) -> Result:
    began = time.perf_counter()
    try:
        answer = client.submit(handle_file(path), api_name="/classify").result(PATIENCE_S)
    except Exception as error:
        answer = {"status": "error", "error": repr(error)}
    if (found := outcome(answer, expected)) in ("wrong", "failed"):
        print(f"{path}: {answer}", file=sys.stderr)
    return found, time.perf_counter() - began


def film(phone: httpx.Client, path: Path, expected: Answer) -> Result:
    """Send a clip to the room, whose page gives only the shot's name."""
    began = time.perf_counter()
    if (sent := phone.post("clip", content=path.read_bytes())).is_error:
        return "busy" if "busy" in sent.text else "failed", time.perf_counter() - began
    while 'id="pending"' in (page := phone.get("state?wait").text):
        pass
    name = title(expected["shot"] or "no_shot_here") + "?" * (expected["status"] == "uncertain")
    found = "right" if f"<h2>{name}</h2>" in page else "busy" if "busy" in page else "wrong"
    return found, time.perf_counter() - began


class Bench:
    """A running server, the answers that it should give, and a count of those that it has."""

    def __init__(self, process: psutil.Popen, url: str, expected: Mapping[Path, Answer]) -> None:
        self.process, self.url, self.expected = process, url, expected
        self.outcomes: list[str] = []

    def ask(self, client: Any, path: Path) -> Result:
        send = film if isinstance(client, httpx.Client) else classify
        result = send(client, path, self.expected[path])
        self.outcomes.append(result[0])
        return result

    def peak_until(self, futures: Sequence[Future[Any]]) -> int:
        """The most memory that the server holds until these are done."""
        peak = self.process.memory_info().rss
        while not all(future.done() for future in futures):
            peak = max(peak, self.process.memory_info().rss)
            time.sleep(0.02)
        return peak

    def wave(self, paths: Sequence[Path], enter: Callable[[], Any]) -> tuple[list[Result], int]:
        """Each client's result, and the server's peak memory."""
        together = threading.Barrier(len(paths))

        def visit(path: Path) -> Result:
            with closing(enter()) as client:
                together.wait(PATIENCE_S)
                return self.ask(client, path)

        with ThreadPoolExecutor(len(paths)) as pool:
            peak = self.peak_until(visits := [pool.submit(visit, path) for path in paths])
        return [visit.result() for visit in visits], peak

    def beside(
        self, others: Sequence[tuple[Any, Path]], short: Path, is_speaker: bool = False
    ) -> tuple[list[float], int]:
        """A short clip's waits while other clients keep sending theirs, and the peak memory."""
        stop = threading.Event()

        def keep_sending(client: Any, path: Path) -> None:
            while not stop.is_set():
                self.ask(client, path)

        def probe() -> list[float]:
            try:
                waits = []
                for number in range(TRIES):
                    with closing(connect(self.url, is_speaker=is_speaker)) as client:
                        time.sleep(0.7 if number else 3)
                        waits.append(self.ask(client, short)[1])
                return waits
            finally:
                stop.set()

        with ThreadPoolExecutor(len(others) + 1) as pool:
            futures = [pool.submit(keep_sending, *other) for other in others]
            peak = self.peak_until([*futures, probing := pool.submit(probe)])
        for future, (client, _) in zip(futures, others, strict=True):
            future.result()
            client.close()
        return probing.result(), peak


def open_room(url: str) -> str:
    """Open the room as a speaker who came through a proxy does. Returns the phones' address."""
    with closing(browser(f"{url}/wall/?key={KEY}")) as wall:
        wall.post("open", params={"page": str(wall.base_url)}).raise_for_status()
        [address] = re.findall(r'<a href="([^"]+)"', wall.get("state").text)
    return str(address)


def disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def crowd_table(bench: Bench, paths: Sequence[Path], waves: int, room: str, disk: Path) -> str:
    rows, ways = [], {"/classify": lambda: connect(bench.url), "the room": lambda: browser(room)}
    for way in (*["/classify"] * waves, "the room"):
        results, peak = bench.wave(paths, ways[way])
        counts = Counter(found for found, _ in results)
        waits = [seconds for found, seconds in results if found == "right"] or [0]
        rows.append(
            [
                *map(str, (way, len(paths), *(counts[name] for name in OUTCOMES))),
                *(f"{seconds:.1f}" for seconds in (median(waits), max(waits))),
                *(f"{held / MB:.0f}" for held in (bench.process.memory_info().rss, peak)),
                f"{disk_bytes(disk) / MB:.2f}",
            ]
        )
    figures = ["median wait, s", "longest, s", "memory after, MB", "peak, MB", "disk after, MB"]
    return markdown_table(["sent to", "at once", *OUTCOMES, *figures], rows)


def fairness_table(bench: Bench, short: Path, long: Path, flood: int, room: str) -> str:
    url = bench.url

    def with_long(clients: Sequence[Client]) -> tuple[list[float], int]:
        return bench.beside([(connect(url), long), *((c, short) for c in clients)], short)

    scenes = {
        "nothing": bench.beside([], short),
        "a long clip, and one session's flood": with_long([connect(url)] * flood),
        "a long clip, and another address's flood of sessions": with_long(
            [connect(url, FAR) for _ in range(flood)]
        ),
        "the room's flood, as the speaker": bench.beside(
            [(browser(room), short) for _ in range(flood)], short, is_speaker=True
        ),
    }
    own_s = median(scenes["nothing"][0])
    rows = [
        [name, f"{median(s):.2f}", f"{max(s):.2f}", f"{max(s) / own_s:.1f}", f"{peak / MB:.0f}"]
        for name, (s, peak) in scenes.items()
    ]
    figures = ["median wait, s", "longest, s", "longest / its own time", "peak, MB"]
    return markdown_table(["a short clip beside", *figures], rows)


def main(data: Path, clients: int, requests: int, flood: int, long_s: int) -> int:
    with TemporaryDirectory() as folder:
        paths, temporary = (
            copied_clips(data, clients, Path(folder, "clips")),
            Path(folder, "server"),
        )
        short, long = (footage(data, s, Path(folder, f"{s}.mp4")) for s in (SHORT_S, long_s))
        expected = answers_alone([*paths, short, long])
        began = time.perf_counter()
        with server(temporary) as (process, url):
            bench = Bench(process, url, expected)
            bench.wave(paths[:1], lambda: connect(url))
            first_s, room = time.perf_counter() - began, open_room(url)
            print(crowd_table(bench, paths, -(-requests // clients), room, temporary), flush=True)
            print(f"\n{fairness_table(bench, short, long, flood, room)}")
        left, totals = len(list(temporary.glob("cricshot-*"))), Counter(bench.outcomes)
    print(f"\nIn all: {', '.join(f'{totals[name]} {name}' for name in OUTCOMES)}.")
    print(f"Start to first answer: {first_s:.1f} s. Folders left at shutdown: {left}.")
    return int(bool(totals["wrong"] or totals["failed"] or left))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--flood", type=int, default=40, help="short clips waiting at once")
    parser.add_argument("--long-s", type=int, default=60, help="the long clip's length")
    sys.exit(main(**vars(parser.parse_args())))
