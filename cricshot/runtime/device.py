"""The choice between a GPU and the CPU."""

import torch


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # By its number, since distributed training later makes another GPU the current one.
    return torch.device("cuda", torch.cuda.current_device())
