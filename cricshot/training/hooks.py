"""What the training loop adds to Lightning: whole files, a check on nodes, and its bar."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from cricshot.errors import CricShotError
from cricshot.files import replacing, write_whole


class WholeFiles(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)


class SharedFolder(Callback):
    """Only the leader writes checkpoints, and every process reads them."""

    def __init__(self, folder: Path, leads: bool) -> None:
        self._marker, self._leads = folder / "leader", leads

    def on_fit_start(self, trainer: Trainer, task: LightningModule) -> None:
        if self._leads:
            write_whole(self._marker, "")
        trainer.strategy.barrier()
        if not trainer.strategy.reduce_boolean_decision(self._marker.is_file()):
            raise CricShotError("Every node needs the same CRICSHOT_HOME, on a shared disk.")


class Bar(Callback):
    """One bar for the whole fit, on standard error. Lightning's own writes to standard output."""

    def __init__(self, title: str) -> None:
        self._title = title

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        total, done = trainer.estimated_stepping_batches, trainer.global_step
        title = self._title + " (resumed)" * bool(done)
        self._bar = tqdm(desc=title, total=total, initial=done, mininterval=5)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_train_epoch_start(self, trainer: Trainer, task: Any) -> None:
        if task.epochs:
            best = max(epoch.held_out_accuracy for epoch in task.epochs)
            checked = f", best {best:.0%} in validation" if trainer.enable_validation else ""
            last = f"epoch {len(task.epochs)}, loss {task.epochs[-1].loss:.3f}"
            self._bar.set_postfix_str(last + checked, refresh=False)

    def on_train_end(self, trainer: Trainer, task: LightningModule) -> None:
        self.on_train_epoch_start(trainer, task)
        self._bar.close()
