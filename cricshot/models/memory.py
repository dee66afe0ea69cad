"""What a bundle remembers of its training clips: their features, and no pictures.

Fine-tuning replays these beside the user's clips, so that it needs none of the first footage.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from cricshot.arrays import Arrays, prefixed, serialise
from cricshot.errors import ModelError
from cricshot.features.custom import Tuned
from cricshot.features.extractor import Frames
from cricshot.hub import CONFIG, WEIGHTS
from cricshot.models.bundle import read_config
from cricshot.models.config import FIRST_STREAMS
from cricshot.models.head import Batch, as_viewed, join, pick
from cricshot.vision.stroke import Hand

MEMORY = "memory.safetensors"
PARENT_FILES = (CONFIG, WEIGHTS, MEMORY, "README.md")
"""The files of a bundle that fine-tuning it needs."""


class MemoryClip(BaseModel):
    """The stored record of one remembered clip."""

    model_config = ConfigDict(frozen=True)

    id: str
    """The SHA-256 of the clip's file."""
    label: str
    source: str
    fold: int
    """The one that it was held out with, which for a store's clip is its session's."""
    group: str | None = None
    model_labelled: bool = False
    marks: tuple[float | None, Hand | None] = (None, None)
    """The contact and the hand that its store gave."""
    from_front: bool = True
    """Whether it was filmed from the bowler's end."""
    store: str | None = None
    """The id of the store that it came from, which may correct or withdraw it."""
    guess: str | None = None
    """What this bundle's recipe answers when trained without the clip's fold."""


_CLIPS = TypeAdapter(tuple[MemoryClip, ...])


@dataclass(frozen=True)
class Memory:
    """Remembered clips, each with its row of features."""

    clips: tuple[MemoryClip, ...]
    batch: Batch
    """Never from a backbone that was tuned on that clip, and in its bundle's precision."""

    def __len__(self) -> int:
        return len(self.clips)

    def __add__(self, other: "Memory") -> "Memory":
        return Memory(self.clips + other.clips, join([self.batch, other.batch]))

    def with_pose(self) -> list[MemoryClip]:
        """The clips with MediaPipe's pose in any frame. Only memories of format 1 have that."""
        poses = self.batch.get("pose")
        return list(compress(self.clips, poses.found.tolist())) if poses else []

    @property
    def viewed(self) -> Batch:
        """The features as the heads take them."""
        return as_viewed(self.batch, [clip.from_front for clip in self.clips])

    def as_unseen(self, clip_id: str, batch: Batch) -> Batch:
        """A clip's batch as it is read again, with any tuned votes on it as they are remembered.

        The bundle's backbone has learnt the clips that came with it, and would flatter them.
        """
        if Tuned.name not in batch:
            return batch
        rows = [i for i, clip in enumerate(self.clips) if clip.id == clip_id and not clip.group]
        return batch | {Tuned.name: pick(self.batch, rows[:1])[Tuned.name]} if rows else batch

    def pick(self, rows: Sequence[int]) -> "Memory":
        return Memory(tuple(self.clips[row] for row in rows), pick(self.batch, rows))

    def split(self, is_first: Callable[[MemoryClip], bool]) -> tuple["Memory", "Memory"]:
        """The clips for which a test holds, and the rest."""
        rows = [[i for i, clip in enumerate(self.clips) if is_first(clip) == b] for b in (1, 0)]
        return self.pick(rows[0]), self.pick(rows[1])


def save_memory(memory: Memory, folder: Path, untuned: Arrays | None = None) -> None:
    """Write a memory beside its bundle: the frames that are present, in 8 bits about the mean.

    `untuned` is what fine-tuning keeps of the spotter and the gate as they were before it.
    """
    parts = {"untuned": untuned or {}}
    for name, (values, present) in memory.batch.items():
        mean = values[present].sum(axis=0) / max(int(present.sum()), 1)
        centred = values[present] - mean
        steps = np.abs(centred).max(axis=1, keepdims=True).clip(min=1e-6) / 127
        quantised = np.rint(centred / steps).astype(np.int8)
        parts[name] = {"present": present, "mean": mean, "steps": steps, "values": quantised}
    clips = _CLIPS.dump_json(memory.clips, exclude_defaults=True).decode()
    metadata = {"clips": clips, "streams": json.dumps(read_config(folder).streams)}
    metadata |= {"made_with": made_with} if (made_with := _made_with(folder)) else {}
    (folder / MEMORY).write_bytes(serialise(prefixed(parts), metadata))


def remembered_clips(folder: Path) -> tuple[MemoryClip, ...]:
    """The records of a bundle's memory, without their features."""
    try:
        with safe_open(folder / MEMORY, "np") as file:
            metadata = file.metadata() or {}
        clips = _CLIPS.validate_json(metadata["clips"])
        streams = json.loads(metadata["streams"]) if "streams" in metadata else FIRST_STREAMS
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise ModelError(_unusable(folder)) from error
    if (streams, metadata.get("made_with", "")) != (
        read_config(folder).streams,
        _made_with(folder),
    ):
        raise ModelError(f"{folder / MEMORY} holds features of other streams than its model reads.")
    return clips


def _made_with(folder: Path) -> str:
    """What else decides a bundle's features. It is empty for int8 and no custom backbone."""
    stated = read_config(folder).model_dump(include={"precision", "custom_backbone"})
    return json.dumps(stated) if stated else ""


def load_memory(folder: Path) -> Memory:
    clips, batch = remembered_clips(folder), Batch()
    arrays = load_file(folder / MEMORY)
    try:
        for name in read_config(folder).streams:
            present, mean, steps, quantised = (
                arrays[f"{name}.{part}"] for part in ("present", "mean", "steps", "values")
            )
            values = np.zeros((len(clips), present.shape[1], len(mean)), np.float32)
            values[present] = quantised * steps + mean
            batch[name] = Frames(values, present)
    except (KeyError, IndexError, ValueError) as error:
        raise ModelError(_unusable(folder)) from error
    return Memory(clips, batch)


def _unusable(folder: Path) -> str:
    return f"{folder / MEMORY} is missing or damaged, and fine-tuning would forget without it."
