"""Keeps what frozen models computed, so that only the first training run is slow.

Entries are named by a hash of their input and of the code that made them, so none goes stale.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from cricshot.arrays import Floats, Image
from cricshot.files import replacing
from cricshot.workspace import workspace_folder

if TYPE_CHECKING:
    from torch import Tensor

Arrays = Mapping[str, NDArray[Any]]


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:32]


def weights_digest(weights: Mapping[str, "Tensor"]) -> str:
    from safetensors.torch import save

    return digest(save({name: value.cpu().contiguous() for name, value in weights.items()}))


def code_digest(*patterns: str) -> str:
    """Changes whenever a module that matches, such as ``vision/*``, is edited."""
    package = Path(__file__).parents[1]
    paths = [path for pattern in patterns for path in sorted(package.glob(f"{pattern}.py"))]
    return digest(*(path.read_bytes() for path in paths))


class Shelf:
    """The results of one recipe, under CRICSHOT_HOME."""

    def __init__(self, kind: str, recipe: str) -> None:
        self._folder = workspace_folder("cache") / f"{kind}-{digest(recipe.encode())[:12]}"
        self._folder.mkdir(parents=True, exist_ok=True)

    def has(self, key: str) -> bool:
        return (self._folder / key).is_file()

    def get(self, key: str) -> Arrays | None:
        path = self._folder / key
        return load_file(path) if path.is_file() else None

    def put(self, key: str, arrays: Arrays) -> None:
        with replacing(self._folder / key) as partial:
            save_file({name: np.ascontiguousarray(a) for name, a in arrays.items()}, partial)

    def fill(
        self, keys: Sequence[str], compute: Callable[[list[int]], Iterable[Arrays]]
    ) -> list[Arrays]:
        """An entry for each key. `compute` gets the places of the new keys, each key once."""
        known = {key: arrays for key in keys if (arrays := self.get(key))}
        if new := {key: i for i, key in enumerate(keys) if key not in known}:
            for key, arrays in zip(new, compute(list(new.values())), strict=True):
                self.put(key, arrays)
                known[key] = arrays
        return [known[key] for key in keys]


class CachedReader:
    """Stands in for an encoder or a pose reader, and gives it only the crops that are new."""

    def __init__(self, read: Callable[[Image], Floats], shelf: Shelf) -> None:
        self._read, self._shelf = read, shelf

    def read(self, crops: Image) -> Floats:
        keys = [digest(crop.tobytes()) for crop in crops]
        entries = self._shelf.fill(keys, lambda new: [{"value": v} for v in self._read(crops[new])])
        return np.stack([entry["value"] for entry in entries])
