"""The one training loop, on Lightning. Every network in CricShot is fitted by `fit`."""

import logging
import signal
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from cricshot.runtime.device import hiding_gpus
from cricshot.training.hooks import Bar, SharedFolder, WholeFiles
from cricshot.training.run import ALONE, Run

Row = TypeVar("Row")
Rows = list[int]
Plan = Sequence[Sequence[Rows]]
"""For each epoch, for each step, the rows of the data that it learns from."""

_LAST, _BEST, _DONE = "last.ckpt", "best.ckpt", "done.ckpt"
_TIE_BREAK = 1e-4

for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)


@dataclass(frozen=True)
class Check:
    """Rows that are held out, to keep the best epoch and to stop when none is better."""

    batches: Sequence[Rows]
    answer: Callable[[Rows, torch.device], tuple[Tensor, Tensor]]
    """Logits, and the right answers."""
    patience: int


@dataclass(frozen=True)
class Course:
    plan: Plan
    loss: Callable[[Rows, torch.device], Tensor]
    """The mean over the rows."""
    optimiser: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None
    largest_gradient: float | None = None
    check: Check | None = None
    after_step: Callable[[], None] | None = None


@dataclass(frozen=True)
class Epoch:
    loss: float
    seconds: float
    held_out_loss: float = 0
    held_out_accuracy: float = 0

    @property
    def score(self) -> float:
        """Few clips are held out, so accuracy often ties. The loss then decides."""
        return self.held_out_accuracy - _TIE_BREAK * self.held_out_loss


def shuffled(rows: Sequence[int], batch: int, epochs: int, seed: int) -> Plan:
    rng = np.random.default_rng(seed)
    return [in_batches(rng.permutation(rows).tolist(), batch) for _ in range(epochs)]


def in_batches(rows: Sequence[Row], batch: int) -> list[list[Row]]:
    return [list(rows[start : start + batch]) for start in range(0, len(rows), batch)]


def in_rounds(steps: Sequence[Rows]) -> Plan:
    """Steps that form no epochs, in up to 12 equal rounds, so that a checkpoint follows each."""
    length = len(steps) // int(np.gcd(len(steps), 12))
    return [steps[start : start + length] for start in range(0, len(steps), length)]


def fit(model: nn.Module, course: Course, run: Run = ALONE) -> list[Epoch]:
    """Train in place, and leave the model on the CPU with its best weights, or else its last.

    With a `run.folder`, work that was interrupted goes on from its last whole epoch.
    """
    task = _Task(model, course)
    if run.folder and (run.folder / _DONE).is_file():
        task.restore(run.folder / _DONE)
        return task.epochs
    gpus = hiding_gpus() if run.accelerator == "cpu" else nullcontext()
    with TemporaryDirectory() as scratch, warnings.catch_warnings(), gpus:
        # Its advice is about loaders and folders, which users do not choose.
        warnings.filterwarnings("ignore", module="lightning")
        trainer = _trainer(course, run, run.folder or Path(scratch))
        last = run.folder / _LAST if run.folder and (run.folder / _LAST).is_file() else None
        _fit_or_exit(trainer, task, last)
        if course.check:
            best = torch.load((run.folder or Path(scratch)) / _BEST, "cpu", weights_only=True)
            task.load_state_dict(best["state_dict"])
    trainer.strategy.barrier()
    if run.folder and run.leads:
        task.save(run.folder / _DONE)
        for name in (_LAST, _BEST):
            (run.folder / name).unlink(missing_ok=True)
    return task.epochs


def _trainer(course: Course, run: Run, folder: Path) -> Trainer:
    def keeper(name: str, **options: Any) -> Callback:
        options |= {"save_on_train_epoch_end": True, "enable_version_counter": False}
        return ModelCheckpoint(folder, Path(name).stem, **options)

    callbacks: list[Callback] = [Bar(run.title)] if run.title and run.leads else []
    callbacks += [SharedFolder(folder, run.leads)] if run.nodes > 1 else []
    if check := course.check:
        callbacks += [
            EarlyStopping("score", 0, check.patience, mode="max", check_on_train_epoch_end=True),
            keeper(_BEST, monitor="score", mode="max", save_weights_only=True),
        ]
    callbacks += [keeper(_LAST)] if run.folder else []
    # Inside a cluster's job, one process would otherwise take itself for a rank of that job.
    alone = [LightningEnvironment()] if run.processes == 1 else []
    return Trainer(
        # Under SLURM, Lightning resumes from any checkpoint of a requeued job that it finds here.
        default_root_dir=folder,
        accelerator=run.accelerator,
        strategy="auto" if alone else "ddp",
        devices=run.devices,
        num_nodes=run.nodes,
        precision=run.precision,
        max_epochs=len(course.plan),
        gradient_clip_val=course.largest_gradient,
        callbacks=callbacks,
        plugins=[WholeFiles(), *alone],
        enable_checkpointing=bool(check or run.folder),
        limit_val_batches=None if check else 0,
        num_sanity_val_steps=0,
        use_distributed_sampler=False,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _fit_or_exit(trainer: Trainer, task: "_Task", checkpoint: Path | None) -> None:
    """Lightning would turn SIGTERM into the status of success, and Ctrl-C into that of an error."""
    try:
        trainer.fit(task, ckpt_path=checkpoint, weights_only=True)
    except SystemExit:
        if not trainer.received_sigterm:
            raise KeyboardInterrupt from None
    if trainer.received_sigterm:
        raise SystemExit(128 + signal.SIGTERM)


class _Task(LightningModule):
    def __init__(self, model: nn.Module, course: Course) -> None:
        super().__init__()
        self.model, self._course = model, course
        self.epochs: list[Epoch] = []

    def configure_optimizers(self) -> Any:
        optimiser, schedule = self._course.optimiser, self._course.schedule
        return [optimiser], [{"scheduler": schedule, "interval": "step"}] if schedule else []

    def train_dataloader(self) -> DataLoader[Any]:
        return _counter(len(self._course.plan[0]))

    def val_dataloader(self) -> DataLoader[Any]:
        return _counter(len(self._course.check.batches) if self._course.check else 0)

    def on_train_epoch_start(self) -> None:
        self._started = time.monotonic()
        self._losses: list[Tensor] = []
        self._answers: list[tuple[Tensor, Tensor]] = []

    def training_step(self, step: int) -> Tensor:
        """The processes share out a step's rows, so their number does not change the gradient."""
        rows, processes = self._course.plan[self.current_epoch][step], self.trainer.world_size
        own = rows[self.global_rank :: processes]
        loss = self._course.loss(own or rows[:1], self.device)
        self._losses.append(loss.detach())
        return loss * (len(own) * processes / len(rows))

    def on_train_batch_end(self, *_: Any) -> None:
        if self._course.after_step:
            self._course.after_step()

    def validation_step(self, step: int) -> None:
        check = self._course.check
        assert check
        self._answers.append(check.answer(check.batches[step], self.device))

    def on_train_epoch_end(self) -> None:
        figures = [torch.stack(self._losses).mean().item(), time.monotonic() - self._started]
        if self._answers:
            logits, truths = (torch.cat(part) for part in zip(*self._answers, strict=True))
            right = logits.argmax(dim=1) == truths
            figures += [F.cross_entropy(logits.float(), truths).item(), right.float().mean().item()]
        # The leader's figures hold for all, so that all stop together.
        self.epochs.append(Epoch(*self.trainer.strategy.broadcast(figures)))
        if self._answers:
            self.log("score", self.epochs[-1].score)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["epochs"] = [vars(epoch) for epoch in self.epochs]
        checkpoint["random"] = torch.get_rng_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.epochs = [Epoch(**fields) for fields in checkpoint["epochs"]]
        torch.set_rng_state(checkpoint["random"])

    def save(self, path: Path) -> None:
        checkpoint = {"state_dict": self.state_dict()}
        self.on_save_checkpoint(checkpoint)
        WholeFiles().save_checkpoint(checkpoint, path)

    def restore(self, path: Path) -> None:
        checkpoint = torch.load(path, "cpu", weights_only=True)
        self.load_state_dict(checkpoint["state_dict"])
        self.on_load_checkpoint(checkpoint)


def _counter(steps: int) -> DataLoader[Any]:
    """With a generator of its own, so that it draws nothing from the seeded one."""
    numbers: Any = range(steps)
    return DataLoader(numbers, batch_size=None, generator=torch.Generator())
