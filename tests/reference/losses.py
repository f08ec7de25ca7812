"""The losses, with the classes along the last dim."""

from itertools import product

import torch
from torch.nn import functional

from common import Results, leaf, values_and_gradients, wave


def results() -> Results:
    found = {}
    targets = torch.tensor([2, -100, 0, 3, 2])
    for reduction, weighted in product(("none", "mean", "sum"), (0, 1)):
        x = leaf(5, 4)
        weight = wave(4, key=1) + 1.5 if weighted else None
        losses = {
            "nll": functional.nll_loss(x, targets, weight, reduction=reduction),
            "hard": functional.cross_entropy(x, targets, weight, reduction=reduction),
            "smoothed": functional.cross_entropy(
                x, targets, weight, reduction=reduction, label_smoothing=0.2
            ),
        }
        for name, loss in losses.items():
            found[f"{name} {reduction} {weighted}"] = values_and_gradients([loss], [x])
    return found
