"""The one training loop, on Lightning. Every network in CricShot is fitted by `fit`."""

import logging
import math
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import BatchSampler, DataLoader, Sampler, TensorDataset, WeightedRandomSampler
from tqdm import tqdm

from cricshot.errors import CricShotError
from cricshot.files import atomic_file, write_atomic
from cricshot.runtime.gpu import hiding_gpus
from cricshot.training.run import ALONE, Run

_CHECKPOINTS = ("last", "best", "done")
_TIE_BREAK = 1e-4

for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)


@dataclass(frozen=True)
class Validation:
    """Held-out data, which chooses the best epoch and stops training early."""

    loader: DataLoader[Any]
    predict: Callable[[Any], tuple[Tensor, Tensor]]
    """From a batch to its logits and its targets."""
    patience: int
    """Training stops after this many epochs without a better one."""


@dataclass(frozen=True)
class Epoch:
    """The figures of one pass through the training loader."""

    loss: float
    seconds: float
    held_out_loss: float = 0
    held_out_accuracy: float = 0

    @property
    def score(self) -> float:
        """Few clips are held out, so accuracy often ties. The loss then decides."""
        return self.held_out_accuracy - _TIE_BREAK * self.held_out_loss


def epochs_for(steps: int) -> int:
    """Divide a number of steps into up to 12 equal epochs, so that a checkpoint follows each."""
    return math.gcd(steps, 12)


def augmentation_rng() -> np.random.Generator:
    """A numpy generator seeded from torch's, whose state a checkpoint keeps."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def full_batch_loader(*tensors: Tensor, steps: int) -> DataLoader[Any]:
    """A loader that gives every row of the tensors at each of its steps, without copying them."""
    dataset = _UncopiedRows(*tensors)
    return DataLoader(dataset, batch_sampler=[list(range(len(dataset)))] * steps, collate_fn=tuple)


def sampled_loader(*tensors: Tensor, weights: Tensor, size: int, steps: int) -> DataLoader[Any]:
    """A loader that draws `size` rows of the tensors at each step, each by its weight."""
    batches = BatchSampler(WeightedRandomSampler(weights.tolist(), size * steps), size, False)
    return DataLoader(_UncopiedRows(*tensors), batch_sampler=batches, collate_fn=tuple)


def fit(
    model: nn.Module,
    loader: DataLoader[Any],
    loss: Callable[[Any], Tensor],
    optimiser: Optimizer,
    epochs: int = 1,
    scheduler: LRScheduler | None = None,
    *,
    max_grad_norm: float | None = None,
    validation: Validation | None = None,
    after_step: Callable[[], None] | None = None,
    run: Run = ALONE,
) -> list[Epoch]:
    """Train in place, and leave the model on the CPU with its best weights, or else its last.

    `loss` gives the mean over a batch, whose tensors are already on the device. The scheduler
    steps after every batch. Samplers and augmentation draw from torch's global generator, which the
    caller seeds. With a `run.folder`, an interrupted fit goes on from its last whole epoch, to the
    same result on a CPU.
    """
    task = _Task(model, loader, loss, optimiser, scheduler, validation, after_step, run)
    gpus = hiding_gpus() if run.accelerator == "cpu" else nullcontext()
    with TemporaryDirectory() as scratch, warnings.catch_warnings(), gpus:
        # Its advice is about loaders and folders, which users do not choose.
        warnings.filterwarnings("ignore", module="lightning")
        last, best, done = ((run.folder or Path(scratch)) / f"{name}.ckpt" for name in _CHECKPOINTS)
        if done.is_file():
            checkpoint = torch.load(done, "cpu", weights_only=True)
            task.load_state_dict(checkpoint["state_dict"])
            task.on_load_checkpoint(checkpoint)
            return task.epochs
        trainer = _trainer(run, done.parent, epochs, max_grad_norm, validation)
        _fit_or_exit(trainer, task, last if last.is_file() else None)
        if validation:
            task.load_state_dict(torch.load(best, "cpu", weights_only=True)["state_dict"])
        if run.folder:
            # This waits for every process, so that none still needs the other two.
            trainer.save_checkpoint(done, weights_only=True)
            last.unlink(missing_ok=True)
            best.unlink(missing_ok=True)
    return task.epochs


def _trainer(
    run: Run, folder: Path, epochs: int, max_grad_norm: float | None, validation: Validation | None
) -> Trainer:
    checkpoint = partial(
        ModelCheckpoint, folder, save_on_train_epoch_end=True, enable_version_counter=False
    )
    callbacks: list[Callback] = []
    if validation:
        patience = validation.patience
        callbacks += [
            EarlyStopping("score", 0, patience, mode="max", check_on_train_epoch_end=True),
            checkpoint("best", monitor="score", mode="max", save_weights_only=True),
        ]
    callbacks += [checkpoint("last")] if run.folder else []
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
        max_epochs=epochs,
        gradient_clip_val=max_grad_norm,
        callbacks=callbacks,
        plugins=[AtomicCheckpointIO(), *alone],
        enable_checkpointing=bool(callbacks),
        limit_val_batches=None if validation else 0,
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


class _UncopiedRows(TensorDataset):
    """Serves a batch in one piece, and a batch of every row as the tensors themselves."""

    def __getitems__(self, rows: list[int]) -> tuple[Tensor, ...]:
        is_whole = len(rows) == len(self) and rows == sorted({*rows})
        return self.tensors if is_whole else tuple(t[rows] for t in self.tensors)


class _ShardedBatchSampler(Sampler[list[int]]):
    """This process's share of each batch, so that the number of processes changes no gradient.

    Each epoch is drawn from a seed of its own, which every process and a resumed run agree on.
    """

    def __init__(self, batches: Any, task: "_Task") -> None:
        self._batches, self._task, self._seed = batches, task, torch.initial_seed()
        self.weights: list[float] = []
        """For each step so far in the epoch, what this process's mean loss counts for."""

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[int]]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(hash((self._seed, len(self._task.epochs))))
            batches = list(self._batches)
        rank, processes = self._task.global_rank, self._task.trainer.world_size
        self.weights = []
        for rows in batches:
            own = rows[rank::processes]
            self.weights.append(len(own) * processes / len(rows))
            yield own or rows[:1]


def _with_batches(loader: DataLoader[Any], batches: Any) -> DataLoader[Any]:
    """Copy a loader, with its own generator, so that opening it draws nothing from torch's."""
    return DataLoader(
        loader.dataset,
        batch_sampler=batches,
        collate_fn=loader.collate_fn,
        num_workers=loader.num_workers,
        persistent_workers=loader.num_workers > 0,
        pin_memory=loader.pin_memory,
        generator=torch.Generator(),
    )


class _Task(LightningModule):
    """The arguments of `fit`, as Lightning takes them."""

    def __init__(
        self,
        model: nn.Module,
        loader: DataLoader[Any],
        loss: Callable[[Any], Tensor],
        optimiser: Optimizer,
        scheduler: LRScheduler | None,
        validation: Validation | None,
        after_step: Callable[[], None] | None,
        run: Run,
    ) -> None:
        super().__init__()
        self.model, self._loader, self._loss = model, loader, loss
        self._optimiser, self._scheduler = optimiser, scheduler
        self._validation, self._after_step, self._run = validation, after_step, run
        self._shards = _ShardedBatchSampler(loader.batch_sampler, self)
        self.epochs: list[Epoch] = []

    def configure_optimizers(self) -> Any:
        each_step = {"scheduler": self._scheduler, "interval": "step"}
        return [self._optimiser], [each_step] if self._scheduler else []

    def train_dataloader(self) -> DataLoader[Any]:
        return _with_batches(self._loader, self._shards)

    def val_dataloader(self) -> DataLoader[Any]:
        assert self._validation
        return _with_batches(self._validation.loader, self._validation.loader.batch_sampler)

    def on_fit_start(self) -> None:
        """Check that the nodes share a folder: the leader writes checkpoints, and all read them."""
        if self._run.nodes > 1:
            marker, strategy = Path(self.trainer.default_root_dir, "leader"), self.trainer.strategy
            if self._run.leads:
                write_atomic(marker, "")
            strategy.barrier()
            if not strategy.reduce_boolean_decision(marker.is_file()):
                raise CricShotError("Every node needs the same CRICSHOT_HOME, on a shared disk.")

    def on_train_start(self) -> None:
        """Open one bar for the whole fit, on standard error. Lightning's own is on the output."""
        total, done = self.trainer.estimated_stepping_batches, self.trainer.global_step
        title = self._run.title + " (resumed)" * bool(done)
        quiet = not (self._run.title and self._run.leads)
        self._bar = tqdm(desc=title, total=total, initial=done, mininterval=5, disable=quiet)

    def on_train_end(self) -> None:
        self._bar.close()

    def on_train_epoch_start(self) -> None:
        self._started = time.monotonic()
        self._losses: list[Tensor] = []
        self._answers: list[tuple[Tensor, Tensor]] = []

    def training_step(self, batch: Any, step: int) -> Tensor:
        loss = self._loss(batch)
        self._losses.append(loss.detach())
        return loss * self._shards.weights[step]

    def on_train_batch_end(self, *_: Any) -> None:
        self._bar.update()
        if self._after_step:
            self._after_step()

    def validation_step(self, batch: Any) -> None:
        assert self._validation
        self._answers.append(self._validation.predict(batch))

    def on_train_epoch_end(self) -> None:
        figures = [torch.stack(self._losses).mean().item(), time.monotonic() - self._started]
        if self._answers:
            logits, truths = (torch.cat(part) for part in zip(*self._answers, strict=True))
            right = logits.argmax(dim=1) == truths
            figures += [F.cross_entropy(logits.float(), truths).item(), right.float().mean().item()]
        # The leader's figures hold for all, so that all stop together.
        self.epochs.append(Epoch(*self.trainer.strategy.broadcast(figures)))
        news = f"epoch {len(self.epochs)}, loss {self.epochs[-1].loss:.3f}"
        if self._answers:
            self.log("score", self.epochs[-1].score)
            news += f", best {max(e.held_out_accuracy for e in self.epochs):.0%} in validation"
        self._bar.set_postfix_str(news, refresh=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["epochs"] = [vars(epoch) for epoch in self.epochs]
        checkpoint["random"] = torch.get_rng_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.epochs = [Epoch(**fields) for fields in checkpoint["epochs"]]
        torch.set_rng_state(checkpoint["random"])


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes a checkpoint whole or not at all, so that a full disk keeps the last one."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with atomic_file(Path(path)) as unfinished, unfinished.open("wb") as file:
            torch.save(checkpoint, file)
