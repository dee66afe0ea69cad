"""Damaged copies of real clips each give an answer or a named error, in time and under a cap.

python benchmarks/damage.py DATA [COUNT]

Run it from the repository's root, on Linux. One worker answers them all, as a server would.
"""

import multiprocessing
import resource
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

sys.path.insert(0, "")

import cricshot
from cricshot.dataset.examples import load_corpus
from cricshot.errors import VideoError
from cricshot.reports.scores import markdown_table
from cricshot.video.reader import read_clip
from tests.video.damage import DAMAGES, FORMS
from tests.videos import encode

PATIENCE_S, CAP_BYTES = 10, 2 * 10**9


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))


def answer(path: Path) -> str:
    try:
        return cricshot.classify(path).status
    except VideoError as error:
        return f"error: {error}"


def peak_mb() -> float:
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1.024e-3


def originals(data: Path, folder: Path) -> list[Path]:
    """Clips as they came, and one in each other container and codec."""
    examples = [e for e in load_corpus(data) if e.source in ("battingedge", "commentary")]
    paths = [example.path for example in Random(0).sample(examples, len(FORMS))]
    clip = read_clip(next(e.path for e in examples if e.source == "battingedge"))
    frames = [clip[i].rgb_at(640, 360) for i in range(len(clip))]
    return paths + [encode(folder / name, frames, **how) for name, how in FORMS.items()]


def main(data: Path, count: int) -> None:
    rng, outcomes, slowest_s = Random(0), Counter[str](), 0.0
    with (
        TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, cap_memory) as worker,
    ):
        paths, damaged = originals(data, Path(folder)), Path(folder, "damaged")
        worker.apply(answer, [paths[0]])
        for _ in range(count):
            damaged.write_bytes(rng.choice(DAMAGES)(rng.choice(paths).read_bytes(), rng))
            start = time.perf_counter()
            # A crash, a hang or any other exception ends the benchmark here.
            outcomes[worker.apply_async(answer, [damaged]).get(PATIENCE_S)] += 1
            slowest_s = max(slowest_s, time.perf_counter() - start)
        print(
            markdown_table(("outcome", "copies"), [(o, str(n)) for o, n in outcomes.most_common()])
        )
        print(f"Slowest: {slowest_s:.1f} s. Peak memory: {worker.apply(peak_mb):.0f} MB.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
