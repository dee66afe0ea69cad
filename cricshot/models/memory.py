"""What a bundle remembers of its training clips: their features, and no pictures.

Fine-tuning rehearses these beside the user's clips, so that it needs none of the first footage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import torch
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from cricshot.errors import ModelError
from cricshot.models.config import STREAMS
from cricshot.models.shot_model import Batch, join, pick

MEMORY = "memory.safetensors"


class Remembered(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    """The SHA-256 of the clip's file."""
    label: str
    source: str
    fold: int
    """The one that it was held out with, which for a store's clip is its session's."""
    group: str | None = None
    model_labelled: bool = False
    marks: tuple[float | None, str | None] = (None, None)
    """The contact and the hand that its store gave."""
    store: str | None = None
    """The id of the store that it came from, which may correct or withdraw it."""
    guess: str | None = None
    """What this bundle's recipe answers when trained without the clip's fold."""


_CLIPS = TypeAdapter(tuple[Remembered, ...])


@dataclass(frozen=True)
class Memory:
    clips: tuple[Remembered, ...]
    batch: Batch
    """Always from the pretrained backbone, also in a bundle that has tuned it."""

    def __len__(self) -> int:
        return len(self.clips)

    def __add__(self, other: "Memory") -> "Memory":
        return Memory(self.clips + other.clips, join([self.batch, other.batch]))

    def with_pose(self) -> list[Remembered]:
        """The clips with a pose in any frame."""
        return list(compress(self.clips, self.batch["pose"][1].any(dim=1).tolist()))

    def pick(self, rows: Sequence[int]) -> "Memory":
        return Memory(tuple(self.clips[row] for row in rows), pick(self.batch, rows))


def save_memory(memory: Memory, folder: Path) -> None:
    """Only the frames that are present, each in 8 bits about the mean."""
    tensors: dict[str, torch.Tensor] = {}
    for name, (features, present) in memory.batch.items():
        mean = features[present].mean(dim=0).nan_to_num()
        centred = features[present] - mean
        steps = centred.abs().amax(dim=1, keepdim=True).clamp(min=1e-6) / 127
        parts = {"present": present, "mean": mean, "steps": steps}
        parts["values"] = (centred / steps).round().to(torch.int8)
        tensors |= {f"{name}.{part}": value.contiguous() for part, value in parts.items()}
    clips = _CLIPS.dump_json(memory.clips, exclude_defaults=True).decode()
    (folder / MEMORY).write_bytes(save(tensors, {"clips": clips}))


def remembered_clips(folder: Path) -> tuple[Remembered, ...]:
    try:
        with safe_open(folder / MEMORY, "pt") as file:
            return _CLIPS.validate_json((file.metadata() or {})["clips"])
    except (OSError, SafetensorError, KeyError, ValidationError) as error:
        raise ModelError(_unusable(folder)) from error


def load_memory(folder: Path) -> Memory:
    clips, batch = remembered_clips(folder), Batch()
    tensors = load_file(folder / MEMORY)
    try:
        for name in STREAMS:
            present, mean, steps, values = (
                tensors[f"{name}.{part}"] for part in ("present", "mean", "steps", "values")
            )
            features = torch.zeros(len(clips), present.shape[1], len(mean))
            features[present] = values * steps + mean
            batch[name] = features, present
    except (KeyError, IndexError, RuntimeError) as error:
        raise ModelError(_unusable(folder)) from error
    return Memory(clips, batch)


def _unusable(folder: Path) -> str:
    return f"{folder / MEMORY} is missing or damaged, and fine-tuning would forget without it."
