"""The choice between a GPU and the CPU. No other module asks `torch.cuda`."""

import logging
import os
import warnings
from contextlib import AbstractContextManager
from functools import cache
from unittest.mock import patch

import torch
from torch.nn import functional as F

from cricshot.errors import CricShotError

SETTING = "CRICSHOT_DEVICE"
_CPU = torch.device("cpu")


def best_device() -> torch.device:
    """The device that `CRICSHOT_DEVICE` names, or else a GPU that works, or else the CPU."""
    return _chosen(requested_device())


def requested_device() -> str:
    """``auto``, ``cpu`` or ``cuda``."""
    name = os.environ.get(SETTING, "").strip().lower() or "auto"
    if name not in ("auto", "cpu", "cuda"):
        raise CricShotError(
            f"{SETTING} is {name!r}. Set it to auto, cpu or cuda, and choose among several GPUs "
            "with CUDA_VISIBLE_DEVICES."
        )
    return name


def request_device(name: str) -> None:
    """Sets `CRICSHOT_DEVICE` for this process and its children, if that device works."""
    _chosen(name)
    os.environ[SETTING] = name


def gpu_count() -> int:
    """Zero when the work goes to the CPU."""
    return torch.cuda.device_count() if best_device().type == "cuda" else 0


def gpu_name() -> str:
    return torch.cuda.get_device_name(best_device())


def gpu_has_bf16() -> bool:
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def hiding_gpus() -> AbstractContextManager[object]:
    """For training on the CPU, where Lightning and Adam would still open any card they see."""
    return patch.object(torch.cuda, "is_available", lambda: False)


@cache
def _chosen(name: str) -> torch.device:
    if name == "cpu":
        return _CPU
    # torch warns at length of a card that it cannot use, and our one line gives the cause.
    with warnings.catch_warnings(action="ignore"):
        if name == "auto" and not (torch.cuda.is_available() or torch.cuda.device_count()):
            return _CPU
        try:
            # By its number, since distributed training later makes another GPU the current one.
            device = torch.device("cuda", torch.cuda.current_device())
            _try_kernels(device)
        except Exception as error:  # torch raises AssertionError and plain exceptions too.
            cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            failure = f"PyTorch cannot use the GPU ({cause})"
            if name == "cuda":
                raise CricShotError(f"{failure}. Choose cpu or auto in place of cuda.") from error
            logging.getLogger(__name__).warning("%s, so the CPU is used.", failure)
            return _CPU
    return device


def _try_kernels(device: torch.device) -> None:
    """Runs torch's own kernels, cuDNN's and cuBLAS's. An old card fails only at this point."""
    maps = F.conv2d(torch.ones(1, 3, 8, 8, device=device), torch.ones(4, 3, 3, 3, device=device))
    (maps @ maps).sum().item()
