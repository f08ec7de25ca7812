"""Where each optimizer leaves a parameter after six clipped steps on a cosine schedule."""

from functools import partial
from typing import Any

from torch import Tensor, nn, optim

from common import Results, flat, leaf, wave

OPTIMIZERS: dict[str, Any] = {
    "sgd": partial(optim.SGD, lr=0.1),
    "momentum": partial(optim.SGD, lr=0.1, momentum=0.9, dampening=0.2, weight_decay=0.1),
    "nesterov": partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True),
    "adam": optim.Adam,
    "amsgrad": partial(optim.Adam, lr=0.1, betas=(0.8, 0.5), weight_decay=0.1, amsgrad=True),
    "adamw": partial(optim.AdamW, lr=0.1),
}


def run(name: str) -> Tensor:
    w = leaf(19)
    optimizer = OPTIMIZERS[name]([w])
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 8, eta_min=1e-4)
    for step in range(6):
        optimizer.zero_grad()
        (w * w * wave(19, key=step)).sum().backward()
        nn.utils.clip_grad_norm_([w], 4.0)
        optimizer.step()
        schedule.step()
    return flat([w])


def results() -> Results:
    return {name: run(name) for name in OPTIMIZERS}
