"""Grad-CAM over the model's two feature maps, patch tokens and motion, for every shot at once.

The gradient is multiplied by the activation place by place, and not averaged over the picture
first (the HiResCAM form). The model weighs each place differently: a bat above the head is not a
bat by the knees, and an averaged gradient would lose that.
"""

import torch
from scipy.ndimage import gaussian_filter
from torch.nn import functional as F

from cricshot.arrays import Floats
from cricshot.models.config import Fusion
from cricshot.models.glimpse import Glimpse
from cricshot.models.shot_model import ShotModel, picture_inputs

_BLUR_PATCHES = 0.7
"""A transformer parks some of what it sees in lone background patches; this evens them out."""


@torch.enable_grad()
def grad_cam(model: ShotModel, glimpse: Glimpse, fusion: Fusion) -> Floats:
    """(classes, N, rows, columns), from 0 to 1: where each shot finds more than the others do."""
    # The model reads only the tokens' main components, so the rest would get no gradient.
    tokens = (torch.from_numpy(glimpse.tokens).float() @ model.components).requires_grad_()
    motion = torch.tensor(glimpse.motion).float().requires_grad_()
    logits = torch.zeros(1)
    for name, (frames, present) in picture_inputs(
        tokens, motion, glimpse.slots, model.slots
    ).items():
        features = frames.flatten(1) if name == "appearance" else model.features(name, frames)
        votes = model.stream(name).logits(features[None], present[None])[0]
        logits = logits + fusion.weights.get(name, 0) * votes
    # Tokens have no natural zero, so activation is measured from the crop's sides: the ground.
    ground = torch.cat([tokens[:, :, 0], tokens[:, :, -1]], dim=1).mean(dim=1)[:, None, None]
    maps = []
    for margin in logits - logits.mean():
        by_token, by_motion = torch.autograd.grad(margin, (tokens, motion), retain_graph=True)
        looks, moves = (by_token * (tokens - ground)).sum(dim=-1), (by_motion * motion).sum(dim=1)
        cells_per_patch = moves.numel() / looks.numel()
        maps.append(looks + F.adaptive_avg_pool2d(moves, looks.shape[-1]) * cells_per_patch)
    sharp = torch.stack(maps).detach().numpy()
    heat = gaussian_filter(sharp, _BLUR_PATCHES, mode="mirror", radius=1, axes=(2, 3)).clip(min=0)
    scaled: Floats = heat / heat.max(axis=(1, 2, 3), keepdims=True).clip(min=1e-12)
    return scaled
