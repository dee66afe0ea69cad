"""The optional parts of an install, and the check that one is there before it is imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Literal

from cricshot.errors import MissingExtraError

Extra = Literal["train", "annotate", "ray"]

_TRAINING = ("torch", "torchvision", "timm", "transformers", "lightning", "optuna", "sklearn")
MODULES: dict[Extra, tuple[str, ...]] = {
    "train": _TRAINING,
    "annotate": (*_TRAINING, "label_studio_sdk"),
    "ray": ("ray",),
}
"""What each extra of pyproject.toml brings, by import name. Annotating ends in fine-tuning."""


def is_installed(extra: Extra) -> bool:
    """Say whether an extra's packages can be found, and import none of them."""
    return all(map(find_spec, MODULES[extra]))


def require(extra: Extra, subject: str = "This") -> None:
    """Raise `MissingExtraError` unless the extra is installed. `subject` is what needs it."""
    if not is_installed(extra):
        raise MissingExtraError(
            f"{subject} needs CricShot's {extra} extra. In a checkout, run: "
            f'pip install ".[{extra}]"'
        )


@contextmanager
def naming_a_missing_extra(subject: str) -> Iterator[None]:
    """Turn a failed import of an extra's package into the `MissingExtraError` of that extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        for extra, modules in MODULES.items():
            if (error.name or "").partition(".")[0] in modules:
                require(extra, subject)
        raise
