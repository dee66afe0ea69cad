"""The optional parts of an install, and the check that one is there before it is imported."""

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
