"""The one model of a run: loaded here, or packed for workers that share no disk with us."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import torch

from cricshot.archive.crew import Alone, ModelFacts
from cricshot.classifier import Classifier, load_classifier, stroke_finder
from cricshot.errors import ModelError
from cricshot.files import content_id
from cricshot.hub import CONFIG, WEIGHTS, cached_first
from cricshot.models.bundle import ModelSource, find_bundle
from cricshot.models.papers.bundle import read_any_config
from cricshot.pipeline import Pipeline
from cricshot.runtime.device import best_device
from cricshot.vision.pose import model_file

_FILES = (CONFIG, WEIGHTS)


def load_here(model: ModelSource | None) -> Alone:
    folder = find_bundle(model)
    classifier = load_classifier(folder)
    fingerprint = hashlib.sha256("\n".join(_inputs(classifier, folder)).encode()).hexdigest()
    facts = ModelFacts(classifier.name, classifier.labels, fingerprint)
    try:
        return Alone(classifier, replace(facts, scan_id=stroke_finder(classifier).id))
    except ModelError as error:
        return Alone(classifier, replace(facts, why_no_scan=str(error)))


@dataclass(frozen=True)
class PackedModel:
    """Read once, so that a worker which starts late has it though another model has gone live."""

    folder: Path
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, model: ModelSource | None) -> Self:
        folder = find_bundle(model)
        read_any_config(folder)
        try:
            return cls(folder, {name: (folder / name).read_bytes() for name in _FILES})
        except OSError as error:
            raise ModelError(f"{error.filename} is missing or damaged.") from error

    def __call__(self, threads: int) -> Alone:
        torch.set_num_threads(threads)
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            for name, content in self.files.items():
                Path(scratch, name).write_bytes(content)
            try:
                return load_here(Path(scratch))
            except ModelError as error:
                raise ModelError(str(error).replace(scratch, str(self.folder))) from None


def _inputs(classifier: Classifier, folder: Path) -> Iterator[str]:
    """The bundle, the backbone's revision, the pose model, the device and our own code."""
    yield from (content_id(folder / name) for name in _FILES)
    if isinstance(classifier, Pipeline):
        backbone: str | None = classifier.bundle.config.backbone.hub_id
        revision = classifier.bundle.config.backbone.revision
        reads_pose = classifier.senses.pose_reader is not None
    else:
        backbone = classifier.bundle.config.backbone
        revision = classifier.bundle.config.backbone_revision
        reads_pose = classifier.bundle.config.preprocessing.size is None
    if backbone:
        # The Hub's cache names a snapshot's folder for its commit.
        with suppress(ModelError):
            yield cached_first(backbone, backbone, revision).name
    yield best_device().type
    if reads_pose:
        yield content_id(model_file())
    yield from map(content_id, sorted(Path(__file__).parents[1].rglob("*.py")))
