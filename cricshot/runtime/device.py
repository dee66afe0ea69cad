"""The choice between a GPU and the CPU. It imports torch only where a GPU's driver is installed."""

import ctypes
import logging
import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from cricshot.errors import CricShotError
from cricshot.extras import require

SETTING = "CRICSHOT_DEVICE"
CPU = "cpu"


def best_device() -> str:
    """``cpu`` or ``cuda:N``: what `CRICSHOT_DEVICE` names, or else a GPU that works."""
    return _chosen(requested_device())


def requested_device() -> str:
    """The value of `CRICSHOT_DEVICE`: ``auto``, ``cpu`` or ``cuda``."""
    name = os.environ.get(SETTING, "").strip().lower() or "auto"
    if name not in ("auto", CPU, "cuda"):
        raise CricShotError(
            f"{SETTING} is {name!r}. Set it to auto, cpu or cuda, and choose among several GPUs "
            "with CUDA_VISIBLE_DEVICES."
        )
    return name


def request_device(name: str) -> None:
    """Set `CRICSHOT_DEVICE` for this process and its children, if that device works."""
    _chosen(name)
    os.environ[SETTING] = name


def gpu_count() -> int:
    """How many GPUs the work may use: none when it goes to the CPU."""
    if best_device() == CPU:
        return 0
    from cricshot.runtime import gpu

    return gpu.card_count()


def gpu_name() -> str:
    """The name of the GPU in use."""
    from cricshot.runtime import gpu

    return gpu.card_name()


def has_gpu_driver() -> bool:
    """Whether NVIDIA's driver is installed, or AMD's, whose cards torch also calls ``cuda``."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True


def is_zero_gpu() -> bool:
    """Whether this is a ZeroGPU Space, where torch lists a card that is lent only call by call."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


@cache
def _chosen(name: str) -> str:
    if is_zero_gpu():
        if name == "cuda":
            raise CricShotError("On ZeroGPU, CricShot uses the CPU. Choose cpu or auto.")
        return CPU
    if name == CPU or (name == "auto" and not (has_gpu_driver() and find_spec("torch"))):
        return CPU
    require("train", "A GPU")
    from cricshot.runtime import gpu

    try:
        return gpu.working_gpu() if name == "cuda" or gpu.is_listed() else CPU
    except Exception as error:  # torch raises AssertionError and plain exceptions too.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        failure = f"PyTorch cannot use the GPU ({cause})"
        if name == "cuda":
            raise CricShotError(f"{failure}. Choose cpu or auto in place of cuda.") from error
        logging.getLogger(__name__).warning("%s, so the CPU is used.", failure)
        return CPU
