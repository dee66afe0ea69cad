"""Grad-CAM on the backbone's last patch tokens, for every shot at once.

The gradient is multiplied by the activation patch by patch, and not averaged over the picture
first (the HiResCAM form). The model weighs each place differently: a bat above the head is not a
bat by the knees, and an averaged gradient would lose that.
"""

import numpy as np
import torch

from cricshot.arrays import Floats
from cricshot.models.glimpse import Glimpse
from cricshot.models.shot_model import ShotModel, in_slots, pool_tokens


def grad_cam(model: ShotModel, glimpse: Glimpse) -> Floats:
    """(classes, N, rows, columns), from 0 to 1: where each shot finds more than the others do."""
    tokens = torch.from_numpy(glimpse.tokens).float().requires_grad_()
    with torch.enable_grad():
        frames, present = in_slots(
            pool_tokens(tokens), glimpse, np.ones(len(tokens), bool), model.slots
        )
        logits = model.vote("appearance", frames[None], present[None])[0][0]
        gradients = [
            torch.autograd.grad(logit - logits.mean(), tokens, retain_graph=True)[0]
            for logit in logits
        ]
    # Tokens have no natural zero, so activation is measured from the crop's border: the ground.
    grid = tokens.detach()
    ground = torch.cat([grid[:, :, 0], grid[:, :, -1]], dim=1).mean(dim=1)
    activation = grid - ground[:, None, None]
    maps = torch.stack([(gradient * activation).sum(dim=-1) for gradient in gradients]).relu()
    return (maps / maps.amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12)).numpy()
