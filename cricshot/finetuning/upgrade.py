"""Gives a model that was built on release 0.1.0 the stroke finding that ships now."""

from dataclasses import replace
from pathlib import Path

from cricshot.arrays import arrays_digest, under
from cricshot.models.bundle import Bundle, find_bundle, load_bundle, read_config, reading_weights
from cricshot.models.history import DEFAULT_MODEL

_RELEASED = {
    "finder": "d9219b1d4a79acd4",
    "spotter": "9f291b7c66dcae94",
    "gate": "05d9ec244bf3578d",
}
"""The start of the digest of each stage's weights in release 0.1.0."""


def has_released_stages(folder: Path) -> bool:
    """Whether a bundle has 0.1.0's finder and spotter, and not ones that its owner trained."""
    return {"finder", "spotter"} <= _released_stages(folder)


def load_parent(folder: Path) -> tuple[Bundle, str]:
    """A bundle with the shipped stages in place of 0.1.0's, and a sentence if that changed it."""
    parent = load_bundle(folder)
    if not has_released_stages(folder) or has_released_stages(now := find_bundle(DEFAULT_MODEL)):
        return parent, ""
    shipped = load_bundle(now)
    parent = replace(parent, finder=shipped.finder, spotter=shipped.spotter)
    names = "finder and spotter"
    # The gate reads the backbone's tokens.
    ours, theirs = (
        (b.config.backbone, b.config.preprocessing.crop_size) for b in (parent, shipped)
    )
    if "gate" in _released_stages(folder) and ours == theirs and not parent.tuned:
        parent, names = replace(parent, gate=shipped.gate), "finder, spotter and gate"
    return parent, f"It takes the {names} that ship now, in place of those of CricShot 0.1.0."


def _released_stages(folder: Path) -> set[str]:
    if read_config(folder).format_version != 1:
        return set()
    with reading_weights(folder) as weights:
        return {
            n
            for n, start in _RELEASED.items()
            if arrays_digest(under(n, weights)).startswith(start)
        }
