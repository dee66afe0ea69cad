"""A card that torch lists and cannot use. It is simulated: no real GPU is asked."""

import json
import os
import subprocess
import sys

import pytest

from cricshot.batch.executor import local_processes
from cricshot.errors import CricShotError
from cricshot.runtime import device
from cricshot.training.run import choose_run

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
_WITH_A_DEAD_CARD = f"""
import json, sys, torch

def fail():
    raise RuntimeError({NO_KERNEL!r} + "\\nCUDA kernel errors might be reported later.")

torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 1
torch.cuda.current_device, torch.cuda._lazy_init = lambda: 0, fail

from cricshot.runtime import device

device.has_gpu_driver = lambda: True
from cricshot.cli.main import main

sys.exit(sum(main(command) for command in json.loads(sys.argv[1])))
"""


@pytest.fixture(autouse=True)
def undecided(monkeypatch):
    monkeypatch.setenv("CRICSHOT_DEVICE", "")
    device._chosen.cache_clear()
    yield
    device._chosen.cache_clear()


@pytest.fixture
def cards(monkeypatch):
    """Gives the machine so many cards, whose kernels raise `error`. Returns those tried."""

    def fit(count, error=None, is_available=True):
        tried = []

        def working_gpu():
            tried.append("cuda:0")
            if error:
                raise error
            return tried[-1]

        monkeypatch.setattr("torch.cuda.is_available", lambda: is_available)
        monkeypatch.setattr("torch.cuda.device_count", lambda: count)
        monkeypatch.setattr(device, "has_gpu_driver", lambda: True)
        monkeypatch.setattr("cricshot.runtime.gpu.working_gpu", working_gpu)
        return tried

    return fit


def test_answering_and_training_go_on_without_it_and_say_why_once(pull_clip, sport, tmp_path):
    commands = [
        ["classify", "--json", str(pull_clip)],
        ["train", "--model=kumar-lrcn", f"--data={sport}", "--set=epochs=1"],
    ]
    done = subprocess.run(
        [sys.executable, "-c", _WITH_A_DEAD_CARD, json.dumps(commands)],
        env=os.environ | {"CRICSHOT_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[0])["shot"] == "pull"
    assert [line for line in done.stderr.splitlines() if "GPU" in line or "CUDA" in line] == [
        f"PyTorch cannot use the GPU ({NO_KERNEL}), so the CPU is used."
    ]


def test_a_card_that_works_is_tried_once_and_used(cards, caplog):
    tried = cards(2)
    assert device.best_device() == "cuda:0"
    assert (choose_run(devices=2).accelerator, device.gpu_count()) == ("cuda", 2)
    assert len(tried) == 1 and not caplog.messages
    with pytest.raises(CricShotError, match="has 2 GPUs, and not 3"):
        choose_run(devices=3)


def test_a_machine_without_a_card_hears_nothing(cards, caplog):
    cards(0, is_available=False)
    assert device.best_device() == "cpu" and not caplog.messages


def test_a_card_with_too_old_a_driver_is_not_counted(cards, caplog):
    cards(1, RuntimeError("The NVIDIA driver is too old. Please update it."), is_available=False)
    assert (choose_run().accelerator, device.gpu_count()) == ("cpu", 0)
    [line] = caplog.messages
    assert "(The NVIDIA driver is too old)" in line


@pytest.mark.parametrize(("setting", "option"), [("cpu", "auto"), ("", "cpu"), ("cuda", "cpu")])
def test_the_cpu_can_be_chosen_for_everything(cards, monkeypatch, setting, option):
    tried = cards(1)
    monkeypatch.setenv("CRICSHOT_DEVICE", setting)
    assert choose_run(option).accelerator == device.best_device() == "cpu"
    assert not tried


@pytest.mark.parametrize(
    ("setting", "option", "words"),
    [("cuda", "auto", NO_KERNEL), ("", "cuda", NO_KERNEL), ("gpu", "auto", "auto, cpu or cuda")],
)
def test_a_choice_that_cannot_be_met_is_an_error(cards, monkeypatch, setting, option, words):
    cards(1, RuntimeError(NO_KERNEL))
    monkeypatch.setenv("CRICSHOT_DEVICE", setting)
    with pytest.raises(CricShotError, match=words):
        choose_run(option)
    assert os.environ["CRICSHOT_DEVICE"] == setting


@pytest.mark.parametrize(("error", "visible"), [(None, "0"), (RuntimeError(NO_KERNEL), "")])
def test_workers_are_given_only_cards_that_work(cards, monkeypatch, error, visible):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    cards(1, error)
    with local_processes(1) as [launcher]:
        assert launcher.args[0]["CUDA_VISIBLE_DEVICES"] == visible
