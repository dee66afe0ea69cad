"""The interface of a stream, which is one kind of evidence about a stroke, and their registry."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import ClassVar, TypeVar

from cricshot.arrays import Arrays, Floats
from cricshot.errors import ModelError
from cricshot.video.clip import Clip
from cricshot.vision.backbone import Backbone, CustomBackbone
from cricshot.vision.stroke import Window

_MODULES = ("appearance", "custom", "keypoints", "motion", "parts", "pose")
"""The built-in streams' modules in this package. Each registers its stream as it is imported."""


@dataclass(frozen=True)
class StreamSetup:
    """What a bundle tells each of its streams."""

    crop_size: int
    backbone: Backbone
    tuned: Arrays = field(default_factory=dict)
    """The backbone's weights that fine-tuning changed."""
    exact: bool = False
    """Whether the backbone runs in float32, and not in int8."""
    custom_backbone: CustomBackbone | None = None
    custom: Arrays = field(default_factory=dict)
    """The custom backbone's exported network."""


class Stream(ABC):
    """Base class to inherit from to give the shot model another kind of evidence.

    Set `name`, `version` and `size`, write `extract`, and decorate the class with
    `register_stream`. Training then fits a head for it, and fuses that with the others.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    """Raise it with any change to the values. Bundles and memories name the version that they
    were trained on, so a released version stays registered."""
    size: ClassVar[int]
    """How many features a frame has, as the head gets them."""
    optional: ClassVar[bool] = False
    """Whether a model answers without it where its constructor raises ModelError."""
    mixed_units: ClassVar[bool] = False
    """Whether each feature is standardised by its own spread, and not all by one."""
    one_core: ClassVar[bool] = False
    """Whether `extract` keeps to one core, and so runs beside the other streams."""
    on_request: ClassVar[bool] = False
    """Whether a new model has it only if its recipe asks, which none does for a retired one."""

    def __init__(self, setup: StreamSetup) -> None:
        self.setup = setup

    @property
    def depends_on(self) -> str:
        """Names whatever else changes its values, such as a frozen model, for the cache's key."""
        return str(self.setup.crop_size)

    @abstractmethod
    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """The stream's maps of the stroke's N frames, (N, ...), with NaN for a frame without."""

    @staticmethod
    def pool(maps: Floats) -> Floats:
        """From what `extract` gave to the features that are trained on and remembered."""
        return maps.reshape(len(maps), -1)

    @staticmethod
    def attribute(maps: Floats, gradients: Floats, usual: Floats) -> Floats | None:
        """Grad-CAM's gradient times activation over the crop, as (classes, N, rows, columns).

        `gradients` is (classes, N, ...), with respect to what `pool` gives, and `usual` is the mean
        of the head's training inputs. A stream that is not laid out over the crop returns None.
        """
        return None


class DerivedStream(Stream):
    """Base class for a stream that is computed from other streams' maps, and not from pixels."""

    sources: ClassVar[tuple[type[Stream], ...]]

    @abstractmethod
    def derive(self, maps: Mapping[str, Floats]) -> Floats:
        """What `extract` gives, from the maps of the `sources` by name."""

    def extract(self, clip: Clip, stroke: Window) -> Floats:
        """This loads its sources anew. A `FeatureExtractor` has their maps, and calls `derive`."""
        return self.derive({s.name: s(self.setup).extract(clip, stroke) for s in self.sources})


AnyStream = TypeVar("AnyStream", bound=type[Stream])
_REGISTRY: dict[tuple[str, int], type[Stream]] = {}


def register_stream(stream: AnyStream) -> AnyStream:
    """Make a stream known to training and to bundles, by its name and version."""
    _REGISTRY[stream.name, stream.version] = stream
    return stream


def newest_streams() -> dict[str, int]:
    """Each registered stream's name and newest version, which a new model is trained on."""
    streams = sorted(_registry().items())
    return dict(key for key, stream in streams if not stream.on_request)


def find_stream(name: str, version: int) -> type[Stream]:
    """A registered stream. Raises ModelError, as any other would give a model wrong inputs."""
    if stream := _registry().get((name, version)):
        return stream
    raise ModelError(
        f"The model reads version {version} of the {name} stream, which this CricShot lacks."
    )


def _registry() -> dict[tuple[str, int], type[Stream]]:
    for module in _MODULES:
        import_module(f"{__package__}.{module}")
    return _REGISTRY
