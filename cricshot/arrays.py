"""Names for the kinds of array that pass between stages, and the arithmetic that all share."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

Image: TypeAlias = NDArray[np.uint8]
"""(..., H, W, 3), RGB."""

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]
"""Named arrays, such as a network's weights or an entry of the cache."""

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32) * 255


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = np.exp(-np.logaddexp(0, -logits))
    return probabilities


def softmax(logits: Floats, axis: int = -1) -> Floats:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis, keepdims=True)
    return probabilities


def normalise(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to length 1. A vector of zeros stays as it is."""
    units: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return units


def under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The arrays whose names start with `prefix` and a dot, under the rest of their names."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def prefixed(parts: Mapping[str, Arrays]) -> dict[str, NDArray[Any]]:
    """Join sets of arrays into one, from which `under` takes each again."""
    return {f"{part}.{name}": a for part, arrays in parts.items() for name, a in arrays.items()}


def serialise(arrays: Arrays, metadata: dict[str, str] | None = None) -> bytes:
    """The arrays as a safetensors file, which would scramble any that is not in C's order."""
    return save({name: np.asarray(a, order="C") for name, a in arrays.items()}, metadata)


def arrays_digest(arrays: Arrays) -> str:
    return hashlib.sha256(serialise(arrays)).hexdigest()
