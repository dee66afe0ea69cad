"""Train one paper's model on one split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from cricshot.dataset.examples import Example
from cricshot.errors import DivergedError
from cricshot.models.bundle import as_stored
from cricshot.models.papers.bundle import PaperBundle, PaperConfig
from cricshot.models.papers.dual_3d import Dual
from cricshot.models.papers.network import Inputs, Network, Truths
from cricshot.models.recipe import PaperRecipe
from cricshot.training.calibrate import threshold
from cricshot.training.loop import Epoch, Validation, fit
from cricshot.training.papers.feed import ClipDataset, Feed
from cricshot.training.papers.svm import fit_svm
from cricshot.training.run import Run
from cricshot.training.splits import Split

_SGD_MOMENTUM = 0.9
_FLAT_EPOCHS = 4
"""Of the 3D CNN's 2D twin, for each of its own. One costs about a tenth as much."""
_CLIPS_AT_ONCE = 8


@dataclass(frozen=True)
class Trained:
    bundle: PaperBundle
    clips: int
    epochs: list[Epoch]
    """Those that were checked on the validation clips."""
    seconds: float
    validation_accuracy: float

    @property
    def best_epoch(self) -> int:
        return _best(self.epochs)


def fit_paper(config: PaperConfig, split: Split, feed: Feed, run: Run) -> Trained:
    recipe = config.recipe
    training = [e for e in split.training if recipe.deliveries or not e.model_labelled]
    feed.prepare([*training, *split.validation])
    fitter = _Fitter(config, feed)
    network, epochs = fitter.fit(training, split.validation, recipe.epochs, run)
    truths = feed.truths(split.validation).labels
    shares = outputs(network, feed, split.validation, run).softmax(dim=1)
    right = shares.argmax(dim=1) == truths
    sure_from = threshold(shares.amax(dim=1).numpy(), right.numpy())
    if recipe.refit:
        training += split.validation
        network, _ = fitter.fit(training, [], _best(epochs), run.part("refit"))
    bundle = PaperBundle(config.model_copy(update={"sure_from": sure_from}), network)
    return Trained(bundle, len(training), epochs, fitter.seconds, right.float().mean().item())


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


def _best(epochs: Sequence[Epoch]) -> int:
    """From 1."""
    return 1 + max(range(len(epochs)), key=lambda i: epochs[i].score)


class _Fitter:
    def __init__(self, config: PaperConfig, feed: Feed) -> None:
        self._config, self._recipe, self._feed = config, config.recipe, feed
        self.seconds = 0.0

    def fit(
        self, training: list[Example], validation: list[Example], epochs: int, run: Run
    ) -> tuple[Network, list[Epoch]]:
        torch.manual_seed(self._recipe.seed)
        network, backbone = self._config.network(), self._config.model.backbone
        if backbone and self._recipe.thawed:
            top = backbone.top(
                self._recipe.thawed, self._config.backbone, self._config.backbone_revision
            )
            network.get_submodule("sight").load_state_dict(top.state_dict())
        if isinstance(network, Dual):
            assert self._recipe.inflation
            flat = Dual(len(self._config.labels), self._recipe, flat=True)
            self._learn(flat, training, [], epochs * _FLAT_EPOCHS, run.part("2D"), single=True)
            network.inflate(flat, self._recipe.inflation)
        history = self._learn(network, training, validation, epochs, run)
        if isinstance(network, Dual):
            fused = outputs(as_stored(network), self._feed, training, run, network.fused)
            fit_svm(network.svm, fused, self._feed.truths(training).labels)
        return as_stored(network).eval(), history

    def _learn(
        self,
        network: Network,
        training: list[Example],
        validation: list[Example],
        epochs: int,
        run: Run,
        single: bool = False,
    ) -> list[Epoch]:
        """With `single`, each step sees one frame of its clips."""
        feed, recipe = self._feed, self._recipe

        def loss(batch: tuple[Inputs, Truths]) -> Tensor:
            return network.loss(feed.inputs(batch[0]), batch[1])

        def predict(batch: tuple[Inputs, Truths]) -> tuple[Tensor, Tensor]:
            return network(feed.inputs(batch[0])), batch[1].labels

        held_out = DataLoader(ClipDataset(feed, validation), _CLIPS_AT_ONCE)
        history = fit(
            network.train(),
            DataLoader(ClipDataset(feed, training, single), recipe.batch, shuffle=True),
            loss,
            _optimiser(network, recipe),
            epochs=epochs,
            validation=Validation(held_out, predict, recipe.patience) if validation else None,
            run=run,
        )
        self.seconds += sum(epoch.seconds for epoch in history)
        return history


def _optimiser(network: nn.Module, recipe: PaperRecipe) -> torch.optim.Optimizer:
    learnt = [values for values in network.parameters() if values.requires_grad]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(learnt, rate, momentum=_SGD_MOMENTUM, weight_decay=decay)
    return torch.optim.AdamW(learnt, rate, weight_decay=decay, fused=True)
