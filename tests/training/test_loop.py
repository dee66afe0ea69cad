import os
import signal

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from cricshot.errors import CricShotError
from cricshot.training.loop import Validation, augmentation_rng, fit, full_batch_loader
from cricshot.training.run import Run


def learn(run=None, epochs=6, held_out=None, before_step=lambda: None):
    """The right answer is the sign of the first feature; `held_out` may say otherwise."""
    torch.manual_seed(0)
    points = torch.randn(16, 2)
    truths = (points[:, 0] > 0).long()
    model = nn.Sequential(nn.Linear(2, 8), nn.Dropout(0.3), nn.Linear(8, 2))

    def loss(batch):
        before_step()
        return F.cross_entropy(model(batch[0] * augmentation_rng().uniform(0.9, 1.1)), batch[1])

    def predict(batch):
        return model(batch[0]), held_out(batch[1])

    dataset, optimiser = TensorDataset(points, truths), torch.optim.Adam(model.parameters(), 0.05)
    return model, fit(
        model,
        DataLoader(dataset, 4, shuffle=True),
        loss,
        optimiser,
        epochs=epochs,
        scheduler=torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.9),
        validation=Validation(DataLoader(dataset, 8), predict, patience=2) if held_out else None,
        run=run or Run(),
    )


def at_step(number, action):
    steps = []

    def before_step():
        steps.append(None)
        if len(steps) == number:
            action()

    before_step.steps = steps
    return before_step


def press_control_c():
    raise KeyboardInterrupt


def test_it_stops_early_and_keeps_the_best_epoch():
    model, epochs = learn(held_out=lambda truths: 1 - truths)
    assert len(epochs) == 3
    assert epochs[-1].loss < epochs[0].loss
    torch.testing.assert_close(model.state_dict(), learn(epochs=1)[0].state_dict())


@pytest.mark.parametrize("held_out", [None, lambda truths: truths])
def test_an_interrupted_run_ends_as_a_whole_one_does(tmp_path, held_out):
    whole, epochs = learn(held_out=held_out)
    run, counter = Run(folder=tmp_path), at_step(0, None)
    with pytest.raises(KeyboardInterrupt):
        learn(run, held_out=held_out, before_step=at_step(11, press_control_c))
    for _ in ("resumed", "already done"):
        model, resumed = learn(run, held_out=held_out, before_step=counter)
        torch.testing.assert_close(model.state_dict(), whole.state_dict(), atol=0, rtol=0)
        assert [epoch.loss for epoch in resumed] == [epoch.loss for epoch in epochs]
        assert len(counter.steps) == 4 * (len(epochs) - 2)


def test_each_epoch_takes_every_row_in_a_new_order():
    model, seen = nn.Linear(1, 1), []

    def loss(batch):
        seen.append(batch.tolist())
        return model.bias.sum()

    torch.manual_seed(0)
    loader = DataLoader(range(12), 12, shuffle=True)
    fit(model, loader, loss, torch.optim.SGD(model.parameters()), epochs=3)
    assert [sorted(rows) for rows in seen] == [list(range(12))] * 3
    assert len({tuple(rows) for rows in seen}) == 3


def test_a_full_batch_is_not_copied():
    model, rows, places = nn.Linear(1, 1), torch.ones(5, 1), []

    def loss(batch):
        places.append(batch[0].data_ptr())
        return model(batch[0]).mean()

    fit(model, full_batch_loader(rows, steps=3), loss, torch.optim.SGD(model.parameters()))
    assert places == [rows.data_ptr()] * 3


def test_being_told_to_end_is_not_a_success():
    with pytest.raises(SystemExit) as ended:
        learn(before_step=at_step(2, lambda: os.kill(os.getpid(), signal.SIGTERM)))
    assert ended.value.code == 143


def test_a_runs_folder_is_kept_until_it_is_done_and_is_not_shared():
    with pytest.raises(KeyboardInterrupt), Run().resumable("toy", "one") as first:
        press_control_c()
    assert first.folder.is_dir()
    with Run().resumable("toy", "one") as again, Run().resumable("toy", "two") as other:
        assert again.folder == first.folder != other.folder
        with pytest.raises(CricShotError, match="already going on"), Run().resumable("toy", "one"):
            pass
    assert first.folder.is_dir()
    again.tidy()
    assert not first.folder.exists()
