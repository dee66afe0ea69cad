"""Fit the 3D CNN's support vector machine with scikit-learn, and keep it as tensors."""

import torch
from sklearn.svm import SVC
from torch import Tensor

from cricshot.models.papers.dual_3d import Svm

_LOGITS_PER_MARGIN = 2.0
"""The paper gives no probabilities. With this, one of ten classes gets 86% on the margin."""


def fit_svm(svm: Svm, features: Tensor, labels: Tensor) -> None:
    """With scikit-learn's defaults: C of 1, and a kernel as wide as the features' spread."""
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
