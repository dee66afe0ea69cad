"""Train a paper's model, on inputs that have passed once through its frozen blocks."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.optim import SGD, AdamW
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from cricshot.arrays import Arrays
from cricshot.dataset.examples import FAULTS, Example, ExampleSet
from cricshot.errors import DataError, DivergedError, VideoError
from cricshot.evaluation.cross_validation import Split, whole
from cricshot.features.cache import FeatureCache
from cricshot.files import content_id, new_folder
from cricshot.hub import WEIGHTS
from cricshot.models.bundle import find_bundle, write_files
from cricshot.models.history import DEFAULT_MODEL
from cricshot.models.papers import networks
from cricshot.models.papers.classifier import PaperClassifier, analysis_of
from cricshot.models.papers.config import PaperConfig
from cricshot.models.papers.networks import UNKNOWN, Dual, Inputs, Network, Svm, Truths
from cricshot.models.papers.sampling import Sample, Sampler, to_input
from cricshot.models.recipe import PaperRecipe, changed
from cricshot.models.registry import FoldModel
from cricshot.reports.model_card import write_paper_card
from cricshot.runtime.device import best_device
from cricshot.runtime.gpu import to_arrays
from cricshot.training.calibrate import threshold
from cricshot.training.loop import Epoch, Validation, fit
from cricshot.training.run import Run
from cricshot.video.reader import read_clip
from cricshot.vision.pose import load_pose_estimator

INPUTS_VERSION = 1
"""Raise it with any change to how clips are sampled, or to what the frozen blocks give."""
_FLAT_EPOCHS = 4
"""Epochs of the 3D CNN's 2D form, for each of its own. One costs about a tenth as much."""
_CLIPS_AT_ONCE = _FRAMES_AT_ONCE = 8
_LOGITS_PER_MARGIN = 2.0
"""The SVM's paper gives no probabilities. With this, one of ten classes gets 86% on the margin."""


class Feed:
    """Reads clips into the cache and serves them from it, so memory does not grow with them."""

    def __init__(self, config: PaperConfig) -> None:
        self._config, recipe = config, config.recipe
        parts = (
            config.preprocessing.model_dump_json(),
            f"{config.backbone} {config.backbone_revision} {recipe.thawed} {recipe.cropper}",
            content_id(find_bundle(DEFAULT_MODEL) / WEIGHTS) if recipe.cropper == "striker" else "",
            load_pose_estimator().digest if config.preprocessing.size is None else "",
        )
        self._cache = FeatureCache("inputs", INPUTS_VERSION, best_device(), *parts)
        self._keys: dict[Path, str] = {}

    def prepare(self, examples: Sequence[Example]) -> None:
        self._keys |= {e.path: content_id(e.path) for e in examples if e.path not in self._keys}
        new = [e.path for e in examples if self._keys[e.path] not in self._cache]
        missed = 0
        for path in tqdm(new, f"{self._config.name}, reading", mininterval=10, disable=not new):
            try:
                sample = self._sampler.sample(read_clip(path))
            except VideoError as error:
                raise DataError(f"{path}: {error}") from error
            self._cache[self._keys[path]] = self._through_stem(sample)
            missed += sample.missed
        if missed:
            is_ssd = self._config.recipe.cropper == "ssd"
            advice = "" if is_ssd else " For another sport, try --set cropper=ssd."
            tqdm.write(f"Nobody was found in {missed} of {len(new)} clips.{advice}", sys.stderr)

    def arrays(self, example: Example) -> Arrays:
        """A prepared clip's inputs as they are cached, each (T, ...)."""
        return self._cache[self._keys[example.path]]

    def inputs(self, batch: Inputs) -> Inputs:
        """Scale a collated batch of `arrays` for the network, on the device that it is on."""
        return {name: to_input(v, self._config.preprocessing) for name, v in batch.items()}

    def truths(self, examples: Sequence[Example]) -> Truths:
        labels = [self._config.labels.index(example.label) for example in examples]
        faults = [FAULTS.index(e.fault) if e.fault in FAULTS else UNKNOWN for e in examples]
        return Truths(torch.tensor(labels), torch.tensor(faults))

    @torch.no_grad()
    def _through_stem(self, sample: Sample) -> Arrays:
        if not len(self._stem):
            return sample.inputs()
        pixels = to_input(sample.pictures["frames"], self._config.preprocessing, best_device())
        features = torch.cat([self._stem(part) for part in pixels.split(_FRAMES_AT_ONCE)])
        return {"frames": features.half().cpu().numpy()[sample.order]}

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler.of(self._config)

    @cached_property
    def _stem(self) -> nn.Sequential:
        return networks.frozen_blocks(self._config).to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class ClipDataset(Dataset[tuple[Arrays, Truths]]):
    """Clips that a `Feed` has prepared, each as its cached inputs and its targets."""

    feed: Feed
    examples: Sequence[Example]
    one_frame: bool = False
    """Whether each clip gives one frame at random, for a 2D network."""

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[Arrays, Truths]:
        example = self.examples[index]
        arrays, (labels, faults) = self.feed.arrays(example), self.feed.truths([example])
        if self.one_frame:
            frame = int(torch.randint(min(map(len, arrays.values())), ()))
            arrays = {name: values[frame : frame + 1] for name, values in arrays.items()}
        return arrays, Truths(labels[0], faults[0])


@dataclass(frozen=True)
class Trained:
    """A paper's network after training on one split."""

    config: PaperConfig
    network: Network
    clips: int
    epochs: int
    """How many were checked on the validation clips. `best_epoch` counts from 1."""
    best_epoch: int
    seconds: float
    validation_accuracy: float


def train_paper(config: PaperConfig, clips: ExampleSet, out: Path, run: Run) -> str:
    """Train on all the clips and write a bundle. Returns a few words on how it went."""
    split, identity = whole(clips), (clips.id, config.model_dump_json(), str(config.model.version))
    with run.resumable(config.architecture, *identity) as run:
        config = config.model_copy(update={"name": out.resolve().name})
        trained = fit_paper(config, split, Feed(config), run)
        summary = (
            f"It learnt from {trained.clips} clips, and the best epoch was {trained.best_epoch} of "
            f"{trained.epochs}. It was chosen on {len(split.validation)} "
            f"validation clips, of which {trained.validation_accuracy:.0%} were right."
        )
        if run.leads:
            with new_folder(out) as folder:
                write_files(folder, trained.config, to_arrays(trained.network))
                write_paper_card(folder, trained.config, summary, clips.public)
    return summary


def fit_split(config: PaperConfig, split: Split, run: Run) -> FoldModel:
    """Train on one split, and answer its test clips from their cached inputs."""
    feed = Feed(config)
    feed.prepare(split.test)
    trained = fit_paper(config, split, feed, run)
    pairs = zip(outputs(trained.network, feed, split.test, run), split.test, strict=True)
    return FoldModel(
        {example: analysis_of(trained.config, logits, example.id) for logits, example in pairs},
        partial(PaperClassifier.of, trained.config, trained.network),
        "{} epochs (best: {}) on {} clips",
        (trained.epochs, trained.best_epoch, trained.clips),
        trained.seconds,
        _side_tasks(trained.network, feed, split, run),
    )


def fit_paper(config: PaperConfig, split: Split, feed: Feed, run: Run) -> Trained:
    """Train on a split's training clips. Its validation clips choose the epoch and threshold."""
    recipe, validation = config.recipe, split.validation
    training = [e for e in split.training if recipe.deliveries or not e.model_labelled]
    feed.prepare([*training, *validation])
    network, epochs, seconds = _fit_network(config, ClipDataset(feed, training), validation, run)
    best = 1 + max(range(len(epochs)), key=lambda i: epochs[i].score)
    confidences, guesses = outputs(network, feed, validation, run).softmax(dim=1).max(dim=1)
    right = (guesses == feed.truths(validation).labels).numpy()
    config = config.model_copy(update={"sure_from": threshold(confidences.numpy(), right)})
    if recipe.refit:
        training += validation
        shorter = config.model_copy(update={"recipe": changed(recipe, {"epochs": best})})
        network, _, more = _fit_network(shorter, ClipDataset(feed, training), [], run.part("refit"))
        seconds += more
    return Trained(config, network, len(training), len(epochs), best, seconds, float(right.mean()))


@torch.no_grad()
def outputs(
    network: nn.Module,
    feed: Feed,
    examples: Sequence[Example],
    run: Run,
    through: Callable[[Inputs], Tensor] | None = None,
) -> Tensor:
    """A row for each clip, in 32 bits as in use: its logits, or what `through` gives."""
    device = torch.device(run.accelerator)
    network.to(device).eval()
    loader = DataLoader(ClipDataset(feed, examples), _CLIPS_AT_ONCE)
    batches = ({name: v.to(device) for name, v in batch.items()} for batch, _ in loader)
    rows = torch.cat([(through or network)(feed.inputs(batch)).cpu() for batch in batches])
    network.cpu()
    if not rows.isfinite().all():
        raise DivergedError("Its training diverged. Try a lower learning_rate.")
    return rows


@torch.no_grad()
def _side_tasks(
    network: Network, feed: Feed, split: Split, run: Run
) -> dict[str, list[tuple[bool, bool]]]:
    """Mark a multitask network's further answers, as `FoldModel.side_tasks` holds them."""
    if not isinstance(network, networks.MultitaskPoseLstm):
        return {}
    state, marks = outputs(network, feed, split.test, run, network.state), {}
    taught, asked = (
        network.side_tasks(state, feed.truths(part).faults) for part in (split.training, split.test)
    )
    for task, (logits, truths) in asked.items():
        known = taught[task][1]
        commonest = int(known[known != UNKNOWN].bincount(minlength=1).argmax())
        pairs = zip(logits.argmax(dim=1).tolist(), truths.tolist(), strict=True)
        marks[task] = [(guess == t, commonest == t) for guess, t in pairs if t != UNKNOWN]
    return marks


def _fit_network(
    config: PaperConfig, training: ClipDataset, validation: list[Example], run: Run
) -> tuple[Network, list[Epoch], float]:
    """A new network after training, its epochs, and the seconds that all its stages took."""
    recipe, feed, flat_epochs = config.recipe, training.feed, []
    torch.manual_seed(recipe.seed)
    network = networks.build_network(config, pretrained=True)
    if isinstance(network, Dual):
        assert recipe.inflation
        flat, frames = Dual(config, flat=True), replace(training, one_frame=True)
        longer = recipe.model_copy(update={"epochs": recipe.epochs * _FLAT_EPOCHS})
        flat_epochs = _learn(flat, longer, frames, [], run.part("2D"))
        network.inflate(flat, recipe.inflation)
    epochs = _learn(network, recipe, training, validation, run)
    if isinstance(network, Dual):
        fused = outputs(network.half().float(), feed, training.examples, run, network.fused)
        fit_svm(network.svm, fused, feed.truths(training.examples).labels)
    # Rounded as saving will round it.
    return network.half().float().eval(), epochs, sum(e.seconds for e in flat_epochs + epochs)


def _learn(
    network: Network, recipe: PaperRecipe, clips: ClipDataset, validation: list[Example], run: Run
) -> list[Epoch]:
    def loss(batch: tuple[Inputs, Truths]) -> Tensor:
        return network.loss(clips.feed.inputs(batch[0]), batch[1])

    def predict(batch: tuple[Inputs, Truths]) -> tuple[Tensor, Tensor]:
        return network(clips.feed.inputs(batch[0])), batch[1].labels

    learnt = [values for values in network.train().parameters() if values.requires_grad]
    kind = partial(SGD, momentum=0.9) if recipe.optimiser == "sgd" else partial(AdamW, fused=True)
    optimiser = kind(learnt, recipe.learning_rate, weight_decay=recipe.weight_decay)
    loader = DataLoader(clips, recipe.batch, shuffle=True)
    held_out = DataLoader(ClipDataset(clips.feed, validation), _CLIPS_AT_ONCE)
    check = Validation(held_out, predict, recipe.patience) if validation else None
    return fit(network, loader, loss, optimiser, epochs=recipe.epochs, validation=check, run=run)


def fit_svm(svm: Svm, features: Tensor, labels: Tensor) -> None:
    """Fit by scikit-learn's defaults: C of 1, and a kernel as wide as the features' spread."""
    scale = (features.var(dim=0, correction=0).sum().clamp(min=1e-6) ** -0.5).half().float()
    points = features * scale
    weights, bias = torch.zeros(len(points), len(svm.bias)), -torch.ones(len(svm.bias))
    for label in labels.unique().tolist():
        if (labels != label).any():
            machine = SVC(gamma=1).fit(points.numpy(), (labels == label).numpy())
            weights[machine.support_, label] = torch.tensor(machine.dual_coef_[0]).float()
            bias[label] = float(machine.intercept_[0])
    used = weights.any(dim=1)
    svm.support, svm.scale = points[used], scale
    svm.weights, svm.bias = weights[used] * _LOGITS_PER_MARGIN, bias * _LOGITS_PER_MARGIN
