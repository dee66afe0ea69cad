"""Where training happens: on which devices, and where it keeps its checkpoints."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, Timeout

from cricshot.errors import CricShotError
from cricshot.files import digest
from cricshot.runtime.device import CPU, best_device, gpu_count, gpu_name, request_device
from cricshot.runtime.threads import thread_count
from cricshot.wording import counted
from cricshot.workspace import workspace_folder

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
_RANKS = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
_MOST_WORKERS = 8


@dataclass(frozen=True)
class Run:
    """Where training happens. The default is one quiet process on the CPU that keeps nothing."""

    accelerator: str = "cpu"
    devices: int = 1
    """GPUs, or processes on the CPU, on each node."""
    nodes: int = 1
    precision: Precision = "32-true"
    folder: Path | None = None
    title: str = ""
    """The progress bar's title. Without one there is no bar."""
    opened: list[Path] = field(default_factory=list)
    """The folders of a command's runs, which all its parts share."""

    @property
    def processes(self) -> int:
        return self.devices * self.nodes

    @property
    def leads(self) -> bool:
        """Under DDP every process runs the whole command, and only this one writes or prints."""
        return self.processes == 1 or all(os.environ.get(name, "0") == "0" for name in _RANKS)

    @property
    def workers(self) -> int:
        """How many processes load pictures for each one that trains. A CPU needs its cores."""
        spare = max(thread_count() // self.devices - 1, 1)
        return 0 if self.accelerator == CPU else min(spare, _MOST_WORKERS)

    def mixed(self) -> Self:
        """The run in mixed precision if it is on a GPU: in bf16, where the card has that."""
        if self.accelerator == CPU or self.precision != "32-true":
            return self
        from cricshot.runtime.gpu import gpu_has_bf16

        return replace(self, precision="bf16-mixed" if gpu_has_bf16() else "16-mixed")

    def part(self, name: str) -> Self:
        title = self.title and f"{self.title}, {name}"
        return replace(self, folder=self.folder and self.folder / name, title=title)

    @contextmanager
    def resumable(self, title: str, *identity: str) -> Iterator[Self]:
        """Give the run a folder for checkpoints, which the same work finds again.

        Work that began on a CPU does not go on on a GPU, whose features are others.
        """
        where = [self.accelerator] * (self.accelerator != CPU)
        key = digest(*identity, self.precision, *where)[:16]
        run = replace(self, folder=workspace_folder("runs") / key, title=title)
        assert run.folder
        if not run.leads:
            yield run
            return
        run.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(run.folder.with_suffix(".lock")).acquire(timeout=0)
        except Timeout as error:
            raise CricShotError(f"The same run of {title} is already going on.") from error
        with lock:
            yield run
        run.opened.append(run.folder)

    def tidy(self) -> None:
        """Delete the checkpoints, once the command has written all that it made."""
        while self.opened:
            shutil.rmtree(self.opened.pop(), ignore_errors=True)

    def hardware(self) -> str:
        """What it trains on, in words."""
        import torch  # Scoring our own model has a `Run` too, and needs no torch.

        threads = counted(self.processes * torch.get_num_threads(), "CPU thread")
        where = f"{self.processes} x {gpu_name()}" if self.accelerator == "cuda" else threads
        return where + f", {self.precision}" * (self.precision != "32-true")


ALONE = Run()


def choose_run(
    accelerator: str = "auto", devices: int = 1, nodes: int = 1, precision: Precision = "32-true"
) -> Run:
    """Check the training options. An `accelerator` that is named runs the frozen networks too."""
    if accelerator != "auto":
        request_device(accelerator)
    accelerator = CPU if best_device() == CPU else "cuda"
    if accelerator == "cuda" and devices > (gpus := gpu_count()):
        raise CricShotError(f"This machine has {counted(gpus, 'GPU')}, and not {devices}.")
    if accelerator == "cpu" and precision == "16-mixed":
        raise CricShotError("16-mixed needs a GPU; on a CPU, use bf16-mixed.")
    return Run(accelerator, devices, nodes, precision)
