"""What the registry holds of each model."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from cricshot.models.papers.network import Network
from cricshot.models.papers.pretrained import Pretrained
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import PaperRecipe


@dataclass(frozen=True, kw_only=True)
class Architecture:
    name: str
    summary: str
    paper: str = ""
    claim: str = ""
    """The accuracy that its paper reports, and on what."""
    rerun: float | None = None
    """What the baseline study measured for it on CricShot10."""
    departures: tuple[str, ...] = ()
    """From the paper, in every run here."""

    def untrained(self, classes: int) -> nn.Module:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Published(Architecture):
    sampling: Sampling
    recipe: PaperRecipe
    build: Callable[[int, PaperRecipe], Network]
    """From the number of classes. The result leaves out the backbone's frozen blocks."""
    backbone: Pretrained | None = None

    def untrained(self, classes: int) -> Network:
        return self.build(classes, self.recipe)
