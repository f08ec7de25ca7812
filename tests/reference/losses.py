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
        y = wave(5, 4, key=9)
        p = y.softmax(1)
        losses = {
            "soft": functional.cross_entropy(
                x, p, weight, reduction=reduction, label_smoothing=0.2
            ),
            "mse": functional.mse_loss(x, y, reduction=reduction),
            "l1": functional.l1_loss(x, y, reduction=reduction),
            "huber": functional.huber_loss(x, y, reduction, 0.6),
            "bce": functional.binary_cross_entropy_with_logits(
                30 * x, p, weight, reduction=reduction, pos_weight=weight
            ),
            "kl": functional.kl_div(x, p, reduction=reduction, log_target=bool(weighted)),
            "ctc": functional.ctc_loss(
                x[:, None].expand(5, 3, 4).log_softmax(2),
                torch.tensor([[2, 2, 3], [3, 0, 0], [0, 0, 0]]),
                [5, 3, 2],
                [3, 1, 0],
                weighted,
                reduction,
            ),
            "nll": functional.nll_loss(x, targets, weight, reduction=reduction),
            "hard": functional.cross_entropy(x, targets, weight, reduction=reduction),
            "smoothed": functional.cross_entropy(
                x, targets, weight, reduction=reduction, label_smoothing=0.2
            ),
        }
        for name, loss in losses.items():
            found[f"{name} {reduction} {weighted}"] = values_and_gradients([loss], [x])
    found["kl batchmean"] = functional.kl_div(wave(5, 4), p, reduction="batchmean")
    return found
