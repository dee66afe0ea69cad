"""An LSTM on the changes in 17 keypoints, alone and with the stroke's faults as further tasks."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from cricshot.models.architecture import Published
from cricshot.models.papers.network import UNKNOWN, Inputs, Network, Tap, Truths, glorot
from cricshot.models.papers.sampling import Sampling
from cricshot.models.recipe import PaperRecipe
from cricshot.shots import TECHNIQUE_FAULTS
from cricshot.vision.pose import JOINTS


class PoseLstm(Network):
    def __init__(self, classes: int, recipe: PaperRecipe) -> None:
        super().__init__()
        assert recipe.hidden and recipe.layers
        self.tap = Tap("moves")
        self.lstm = glorot(nn.LSTM(2 * len(JOINTS), recipe.hidden, recipe.layers, batch_first=True))
        self.drop = nn.Dropout(recipe.dropout or 0)
        self.shot = nn.Linear(recipe.hidden, classes)

    def state(self, inputs: Inputs) -> Tensor:
        state: Tensor = self.drop(self.lstm(self.tap(inputs["moves"]))[0][:, -1])
        return state

    def forward(self, inputs: Inputs) -> Tensor:
        logits: Tensor = self.shot(self.state(inputs))
        return logits


class MultitaskPoseLstm(PoseLstm):
    def __init__(self, classes: int, recipe: PaperRecipe) -> None:
        super().__init__(classes, recipe)
        self.correctness = nn.Linear(self.lstm.hidden_size, 2)
        self.fault = nn.Linear(self.lstm.hidden_size, 1 + len(TECHNIQUE_FAULTS))

    def side_tasks(self, state: Tensor, faults: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """Each one's logits and right answers, which are `UNKNOWN` where the fault is."""
        return {
            "correctness": (self.correctness(state), faults.clamp(max=1)),
            "fault": (self.fault(state), faults),
        }

    def loss(self, inputs: Inputs, truths: Truths) -> Tensor:
        state = self.state(inputs)
        loss = F.cross_entropy(self.shot(state), truths.labels)
        for pair in self.side_tasks(state, truths.faults).values():
            loss = loss + F.cross_entropy(*pair, ignore_index=UNKNOWN, reduction="none").mean()
        return loss


_model = partial(
    Published,
    paper="the pose paper",
    claim="none given",
    departures=("keypoints from the striker's crop, in units of its size",),
    sampling=Sampling(frames=50, pick="last", size=None),
    recipe=PaperRecipe(
        learning_rate=1e-3,
        batch=16,
        epochs=40,
        patience=40,
        hidden=128,
        layers=1,
        dropout=0.3,
        cropper="striker",
    ),
)

MODELS = (
    _model(name="pose-lstm", summary="an LSTM on the changes in 17 keypoints", build=PoseLstm),
    _model(
        name="pose-lstm-multitask",
        summary="the pose LSTM, which also learns correctness and fault",
        build=MultitaskPoseLstm,
    ),
)
